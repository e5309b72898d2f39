#include "core/totals/provisional.h"

#include <string.h>

#include "core/base/disk_queue.h"
#include "core/store/schema/capture.h"
#include "core/store/schema/heap.h"
#include "core/store/schema/stacks.h"
#include "core/totals/timeline.h"

struct site_copy {
    struct mp_site site;
    const struct mp_site *real; /* NULL if its stack or its pool is provisional */
};

/* Accounts and sites are copied when they are first needed, so beginning costs little however many there are.
 */
struct mp_provisional {
    struct mp_levels *real;
    struct mp_store *store;
    struct mp_resolver *resolver;
    struct mp_site_stacks *stacks;

    struct mp_levels levels; /* its backlog has the changes that it has taken from the real one */
    struct mp_pool_table pools;
    struct mp_account_table table; /* `by_id` has NULL for an account that has no copy */
    GPtrArray *accounts;           /* the copies */
    struct mp_table sites;
};

/* New pools go into the real table first, so that the two agree on ids. */
static void copy_new_pools(struct mp_provisional *provisional)
{
    const GPtrArray *real = provisional->real->accounts->pools->pools;
    for (guint i = provisional->pools.pools->len; i < real->len; i++)
        g_ptr_array_add(provisional->pools.pools, g_memdup2(real->pdata[i], sizeof(struct mp_pool)));
}

struct mp_provisional *mp_provisional_begin(struct mp_levels *real, const struct mp_resolver *resolver,
                                            struct mp_store *store, const char *folder)
{
    struct mp_provisional *provisional = g_new(struct mp_provisional, 1);
    *provisional = (struct mp_provisional){
        .real = real,
        .store = store,
        .resolver = mp_resolver_new_provisional(resolver),
        .levels = *real,
        .pools.pools = g_ptr_array_new_with_free_func(g_free),
        .table = {.changed = g_ptr_array_new(), .pools = &provisional->pools, .unwritten = g_ptr_array_new()},
        .accounts = g_ptr_array_new_with_free_func(g_aligned_free)};
    mp_account_index_init(&provisional->table.by_id);
    provisional->stacks = mp_site_stacks_new_provisional(real->accounts->stacks, provisional->resolver);
    mp_table_init(&provisional->sites);
    copy_new_pools(provisional);

    struct mp_levels *levels = &provisional->levels;
    levels->backlog = mp_disk_queue_new(sizeof(struct mp_level_step), folder);
    levels->accounts = &provisional->table;
    levels->timeline = mp_timeline_copy(real->timeline, &levels->heap, &provisional->pools);
    levels->growth = mp_growth_new();
    real->is_held = true;
    real->direct_until_ns = 0;
    return provisional;
}

struct mp_site_stacks *mp_provisional_stacks(const struct mp_provisional *provisional)
{
    return provisional->stacks;
}

/* `pool` is a real one. */
static struct mp_site *site_of(struct mp_provisional *provisional, const struct mp_pool *pool,
                               uint32_t stack_id, bool tracked)
{
    uint64_t key = mp_site_key(pool, stack_id, tracked);
    struct mp_slot *slot = mp_table_probe(&provisional->sites, key);
    if (slot->key)
        return slot->pointer;
    struct site_copy *copy = g_aligned_alloc(1, sizeof *copy, alignof(struct site_copy));
    copy->real = mp_sites_lookup(provisional->real->accounts->sites, key);
    copy->site = copy->real
                     ? *copy->real
                     : mp_site_blank(MP_FIRST_PROVISIONAL_ID + provisional->sites.count, stack_id, tracked);
    copy_new_pools(provisional);
    copy->site.pool = mp_pool_table_get(&provisional->pools, pool->id);
    mp_table_fill(&provisional->sites, slot, (struct mp_slot){.key = key, .pointer = copy});
    return &copy->site;
}

static void join_site(struct mp_provisional *provisional, struct mp_account *copy)
{
    const struct mp_site *real = copy->site;
    if (real) {
        copy->site = site_of(provisional, real->pool, real->stack_id, real->tracked);
        return;
    }
    struct mp_site_stack stack = {0};
    const struct mp_pool *pool =
        mp_account_find_site(copy, provisional->stacks, provisional->real->accounts->pools, &stack);
    copy->exact_stack_id = stack.exact_id;
    copy->site = site_of(provisional, pool, stack.id, copy->kind == MP_ACCOUNT_TRACKED);
}

static struct mp_account *account_of(struct mp_provisional *provisional, uint32_t id)
{
    struct mp_account *copy = provisional->table.by_id.accounts[id];
    if (copy)
        return copy;
    struct mp_account *real = mp_account_table_get(provisional->real->accounts, id);
    /* That keeps it from being freed before it has a real row. */
    real->unwritten |= id >= provisional->real->accounts->written_count;
    copy = provisional->table.by_id.accounts[id] =
        g_aligned_alloc(1, sizeof *copy, alignof(struct mp_account));
    *copy = *real;
    copy->unwritten = true;
    join_site(provisional, copy);
    g_ptr_array_add(provisional->accounts, copy);
    return copy;
}

/* False if there is none. */
static bool take_step(struct mp_provisional *provisional, struct mp_level_step *step)
{
    const struct mp_level_step *oldest = mp_disk_queue_peek(provisional->real->backlog);
    if (!oldest)
        return false;
    *step = *oldest;
    mp_disk_queue_pop(provisional->real->backlog);
    *(struct mp_level_step *)mp_disk_queue_push(provisional->levels.backlog) = *step;
    return true;
}

static void apply_backlog(struct mp_provisional *provisional)
{
    for (struct mp_level_step step; take_step(provisional, &step);) {
        account_of(provisional, step.rise.account_id)->unwritten = true;
        if (step.from_account_id)
            account_of(provisional, step.from_account_id)->unwritten = true;
        mp_levels_apply(&provisional->levels, &step);
    }
}

static void copy_unwritten_accounts(struct mp_provisional *provisional)
{
    const struct mp_account_table *real = provisional->real->accounts;
    for (guint i = 0; i < real->unwritten->len; i++)
        account_of(provisional, ((struct mp_account *)real->unwritten->pdata[i])->id);
    for (guint id = real->written_count; id < real->by_id.count; id++)
        account_of(provisional, id);
}

/* Counting needs no names, so the real figures are up to date. Only their sums lack the unnamed accounts. */
static void copy_figures(struct mp_provisional *provisional)
{
    const struct mp_account_table *real = provisional->real->accounts;
    for (guint id = 1; id <= provisional->pools.pools->len; id++)
        mp_pool_table_get(&provisional->pools, id)->usage = mp_pool_table_get(real->pools, id)->usage;
    MP_TABLE_EACH (&provisional->sites, slot) {
        struct site_copy *copy = slot->pointer;
        copy->site.figures = copy->real ? copy->real->figures : (struct mp_figures){0};
    }
    for (guint i = 0; i < provisional->accounts->len; i++) {
        struct mp_account *copy = provisional->accounts->pdata[i];
        const struct mp_account *account = mp_account_table_get(real, copy->id);
        copy->unwritten |= memcmp(&copy->figures, &account->figures, sizeof copy->figures) != 0;
        copy->figures = account->figures;
        if (!account->site)
            mp_account_add_to_site(copy);
        if (copy->unwritten) {
            copy->site->unwritten = copy->site->pool->changed = true;
            g_ptr_array_add(provisional->table.unwritten, copy);
        }
    }
}

void mp_provisional_write(struct mp_provisional *provisional, uint64_t time_ns)
{
    struct mp_account_table *table = &provisional->table;
    mp_resolver_write_provisional(provisional->resolver, provisional->store);
    mp_account_table_gather(provisional->real->accounts);
    table->written_count = provisional->real->accounts->by_id.count;
    mp_account_index_extend(&table->by_id, table->written_count);
    copy_new_pools(provisional);
    apply_backlog(provisional);
    copy_unwritten_accounts(provisional);
    copy_figures(provisional);
    mp_levels_write_totals(&provisional->levels, provisional->store, time_ns, true);
}

/* Whatever the real totals would not write again by themselves. */
static void take_back_rows(const struct mp_provisional *provisional)
{
    MP_STORE(provisional->store, no_sites_from, MP_FIRST_PROVISIONAL_ID);
    MP_STORE(provisional->store, no_stacks_from, MP_FIRST_PROVISIONAL_ID);
    MP_STORE(provisional->store, no_locations_from, MP_FIRST_PROVISIONAL_ID);
    MP_STORE(provisional->store, no_names_from, MP_FIRST_PROVISIONAL_ID);
    MP_STORE(provisional->store, no_symbols_from, MP_FIRST_PROVISIONAL_ID);
    MP_STORE(provisional->store, no_problems_from, MP_FIRST_PROVISIONAL_ID);
    MP_TABLE_EACH (&provisional->sites, slot) {
        const struct site_copy *copy = slot->pointer;
        if (copy->real && !copy->real->unwritten)
            mp_site_write(copy->real, provisional->store);
    }
    for (guint id = 1; id <= provisional->pools.pools->len; id++) {
        struct mp_pool *pool = mp_pool_table_get(provisional->real->accounts->pools, id);
        const struct mp_pool *copy = mp_pool_table_get(&provisional->pools, id);
        memcpy(pool->sizes_written, copy->sizes_written, sizeof pool->sizes_written);
        pool->changed |= copy->usage.total.count || mp_gauge_peak(&copy->gauge);
    }
}

void mp_provisional_end(struct mp_provisional *provisional)
{
    struct mp_levels *real = provisional->real;
    for (struct mp_level_step step; take_step(provisional, &step);) {
    }
    mp_disk_queue_free(real->backlog);
    real->backlog = provisional->levels.backlog;
    real->is_held = false;
    take_back_rows(provisional);

    MP_TABLE_EACH (&provisional->sites, slot)
        g_aligned_free(slot->pointer);
    mp_table_destroy(&provisional->sites);
    g_ptr_array_unref(provisional->accounts);
    mp_account_index_destroy(&provisional->table.by_id);
    g_ptr_array_unref(provisional->table.changed);
    g_ptr_array_unref(provisional->table.unwritten);
    g_ptr_array_unref(provisional->pools.pools);
    mp_timeline_drop_copy(real->timeline, provisional->levels.timeline);
    mp_growth_free(provisional->levels.growth);
    mp_site_stacks_free(provisional->stacks);
    mp_resolver_free(provisional->resolver);
    g_free(provisional);
}
