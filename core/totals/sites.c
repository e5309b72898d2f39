#include "core/totals/sites.h"

#include "core/base/table.h"
#include "core/store/schema/heap.h"

struct mp_sites {
    struct mp_table by_key;
    struct mp_growth *growth;
};

struct mp_sites *mp_sites_new(struct mp_growth *growth)
{
    struct mp_sites *sites = g_new(struct mp_sites, 1);
    mp_table_init(&sites->by_key);
    sites->growth = growth;
    return sites;
}

struct mp_site *mp_sites_find(struct mp_sites *sites, struct mp_pool *pool, uint32_t stack_id, bool tracked)
{
    uint64_t key = mp_site_key(pool, stack_id, tracked);
    struct mp_slot *slot = mp_table_probe(&sites->by_key, key);
    if (slot->key)
        return slot->pointer;
    struct mp_site *site = g_aligned_alloc(1, sizeof *site, alignof(struct mp_site));
    *site = mp_site_blank(sites->by_key.count + 1, stack_id, tracked);
    site->pool = pool;
    mp_table_fill(&sites->by_key, slot, (struct mp_slot){.key = key, .pointer = site});
    mp_growth_watch(sites->growth, site->id, &site->level.held);
    return site;
}

const struct mp_site *mp_sites_lookup(const struct mp_sites *sites, uint64_t key)
{
    const struct mp_slot *slot = mp_table_probe(&sites->by_key, key);
    return slot->key ? slot->pointer : NULL;
}

void mp_site_write(const struct mp_site *site, struct mp_store *store)
{
    MP_STORE(store, site, .id = site->id, .pool_id = site->pool->id, .stack_id = site->stack_id,
             .tracked = site->tracked,
             .peak_bytes = site->peak < 0 ? -1 : MAX(site->peak, (int64_t)site->level.held),
             .streak_first_frame = site->streak_first_frame, .streak_last_frame = site->streak_last_frame,
             MP_FIGURES_VALUES(site->figures, site->level));
}
