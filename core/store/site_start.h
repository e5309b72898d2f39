/*
 * Where in a whole stack its site begins: at the first location that is no wrapper. A stripped program may
 * export its allocator and not the functions beneath that, so unnamed code is skipped too if a covering
 * wrapper of the same module called it. The view `callers` says the same in SQL.
 */
#ifndef MP_STORE_SITE_START_H
#define MP_STORE_SITE_START_H

#include <stdbool.h>
#include <stdint.h>

/* As in locations.wrapper. */
enum mp_wrapper_kind { MP_NO_WRAPPER, MP_PLAIN_WRAPPER, MP_COVERING_WRAPPER };

/* The columns of `locations` that decide it. */
struct mp_location_role {
    int64_t module_id; /* 0 outside any file */
    enum mp_wrapper_kind wrapper;
    bool named, inlined;
};

/* Begins as zeros. */
struct mp_site_start {
    uint32_t skipped; /* the answer, in locations; 0 if all are wrappers, which say more than nothing */
    uint32_t seen;
    bool is_found;
    int64_t unnamed_module_id; /* of the unnamed code since `skipped` */
};

/* Give it a stack's locations from the innermost outwards, until they end or it returns false. */
static inline bool mp_site_start_next(struct mp_site_start *start, struct mp_location_role location)
{
    if (!start->is_found && !location.wrapper) {
        start->is_found = true;
        start->skipped = start->seen;
    }
    start->seen++;
    if (location.inlined)
        return true;
    if (start->unnamed_module_id && location.module_id != start->unnamed_module_id)
        return false;
    if (!location.wrapper) {
        start->unnamed_module_id = location.module_id;
        return !location.named && location.module_id;
    }
    if (start->unnamed_module_id && location.wrapper == MP_COVERING_WRAPPER)
        *start = (struct mp_site_start){.seen = start->seen};
    return !start->is_found || start->unnamed_module_id;
}

#endif
