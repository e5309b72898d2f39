/* Private: what the shim offers the Tracy headers, beyond what memprof.h uses. */
#ifndef MEMPROF_TRACY_SHIM_H
#define MEMPROF_TRACY_SHIM_H

#include "../../memprof.h"

/* A text ends at its length or at a NUL. One that is NULL or empty is missing. */
struct memprof_tracy_location {
    const char *name, *function, *file;
    size_t name_length, function_length, file_length;
    uint32_t line, color;
};

struct memprof_tracy_api {
    /* The id of a memprof_site at that location, which takes no memory of the program's. */
    uint32_t (*site_find)(const struct memprof_tracy_location *location);
    /* Unlike memprof_zone_name, it makes the call count under that name. */
    void (*zone_rename)(memprof_zone zone, const char *name, size_t length);
    /* Ends the innermost zone if it began at that site. */
    void (*zone_end_at)(uint32_t site);

    /* Tells the running fiber, or else thread, from all others. */
    uint64_t (*fiber_key)(void);

    /* Calls `work`, and leaves what that allocates and frees out of the capture. */
    void *(*unrecorded)(void *(*work)(void *), void *argument);

    /* A section is a frame of the set that has its name. */
    uint32_t (*section_enter)(const char *name);
    void (*section_leave)(uint32_t section);

    /* GPU zones whose queue and timestamp queries the program numbers itself. `gpu` is even. */
    void (*gpu_create)(memprof_gpu gpu, const char *name, double tick_ns);
    void (*gpu_query_begin)(memprof_gpu gpu, uint32_t query, uint32_t site);
    void (*gpu_query_end)(memprof_gpu gpu, uint32_t query);
    void (*gpu_query_time)(memprof_gpu gpu, uint32_t query, uint64_t ticks);
};

#endif
