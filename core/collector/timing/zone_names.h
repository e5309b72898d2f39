/*
 * Names that a program gives to running zones, for them to count under. Each makes a site like the one where
 * the zone began, with an id above those of the shim.
 */
#ifndef MP_TIMING_ZONE_NAMES_H
#define MP_TIMING_ZONE_NAMES_H

#include "core/collector/names.h"

enum { MP_ZONE_SITE_BITS = 24 };

struct mp_zone_names *mp_zone_names_new(struct mp_name_cache *declared);

/* Of any id. */
const struct mp_zone_site *mp_zone_names_site(const struct mp_zone_names *names, uint32_t site_id);

/* The id of that site under another name. 0 if the name is new, and the site has too many. */
uint32_t mp_zone_names_find(struct mp_zone_names *names, uint32_t site_id, const char *name);

/* The tree has a new path that leads through that site. */
void mp_zone_names_count_path(struct mp_zone_names *names, uint32_t site_id);

#endif
