/* The ids of the places where zones begin. */
#ifndef MP_PRELOAD_RECORDING_ZONE_SITE_H
#define MP_PRELOAD_RECORDING_ZONE_SITE_H

#include <memprof/compat/memprof_tracy_shim.h>

/* As mp_name_id. A NULL or over-long name is noted as a problem. */
uint32_t mp_zone_site_id(const struct memprof_tracy_location *location);

/* Whether `id` is that location's. It may say no for one whose texts were cut. */
int mp_zone_site_is(uint32_t id, const struct memprof_tracy_location *location);

#endif
