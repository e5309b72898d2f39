/* Sites: a pool and the first useful frames of a stack. Each sums the accounts whose names lead to it. */
#ifndef MP_TOTALS_SITES_H
#define MP_TOTALS_SITES_H

#include <stdalign.h>

#include "core/growth/growth.h"
#include "core/totals/pools.h"

struct mp_site {
    alignas(64) struct mp_pool *pool; /* an event touches this cache line alone */
    struct mp_level level;
    int64_t peak; /* but for the present level; negative if it is not known */
    int64_t streak_first_frame, streak_last_frame;

    struct mp_figures figures;
    uint32_t id, stack_id;
    bool tracked, unwritten;
};

/* `growth` is told of every new site. */
struct mp_sites *mp_sites_new(struct mp_growth *growth);

/* Adds it if it is new. */
struct mp_site *mp_sites_find(struct mp_sites *sites, struct mp_pool *pool, uint32_t stack_id, bool tracked);

/* NULL if there is none with that mp_site_key. */
const struct mp_site *mp_sites_lookup(const struct mp_sites *sites, uint64_t key);

static inline uint64_t mp_site_key(const struct mp_pool *pool, uint32_t stack_id, bool tracked)
{
    return (uint64_t)stack_id << 32 | (uint64_t)pool->id << 1 | tracked;
}

/* One that has had no block. It still needs its pool. */
static inline struct mp_site mp_site_blank(uint32_t id, uint32_t stack_id, bool tracked)
{
    return (struct mp_site){.id = id,
                            .stack_id = stack_id,
                            .tracked = tracked,
                            .streak_first_frame = -2,
                            .streak_last_frame = -2};
}

void mp_site_write(const struct mp_site *site, struct mp_store *store);

#endif
