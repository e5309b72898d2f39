/* What only the Tracy headers call. */
#ifndef MP_PRELOAD_HOOKS_API_TRACY_H
#define MP_PRELOAD_HOOKS_API_TRACY_H

#include <memprof/compat/memprof_tracy_shim.h>

extern const struct memprof_tracy_api mp_api_tracy;

#endif
