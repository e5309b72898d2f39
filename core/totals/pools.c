#include "core/totals/pools.h"

#include "core/store/schema/heap.h"

struct mp_pool_table *mp_pool_table_new(void)
{
    struct mp_pool_table *table = g_new(struct mp_pool_table, 1);
    *table = (struct mp_pool_table){g_ptr_array_new(), g_hash_table_new(g_str_hash, g_str_equal)};
    return table;
}

struct mp_pool *mp_pool_table_find(struct mp_pool_table *table, const char *name)
{
    struct mp_pool *pool = g_hash_table_lookup(table->by_name, name);
    if (pool)
        return pool;
    /* Names, arenas and rules cannot reach this; an overwritten ring can. */
    if (table->pools->len == UINT16_MAX)
        return mp_pool_table_get(table, 1);
    pool = g_new0(struct mp_pool, 1);
    pool->name = g_intern_string(name);
    g_ptr_array_add(table->pools, pool);
    pool->id = (uint16_t)table->pools->len;
    g_hash_table_insert(table->by_name, (char *)pool->name, pool);
    return pool;
}

void mp_write_peak(struct mp_store *store, uint32_t pool_id, const struct mp_gauge *gauge)
{
    const struct mp_rise *rise = mp_gauge_peak_rise(gauge);
    /* An earlier commit may have shown a peak that a tag has since taken back. */
    if (!mp_gauge_peak(gauge))
        MP_STORE(store, no_peak, pool_id);
    else
        MP_STORE(store, peak, .pool_id = pool_id, .peak_bytes = mp_gauge_peak(gauge),
                 .peak_ns = rise->time_ns, .allocation_id = rise->allocation_id, .size = rise->size,
                 .account_id = rise->account_id, .thread_id = rise->thread_id, .frame = rise->frame);
}

static void write_sizes(struct mp_store *store, struct mp_pool *pool)
{
    for (int bucket = 0; bucket < MP_SIZE_BUCKETS; bucket++) {
        struct mp_amount now = pool->sizes[bucket], *written = &pool->sizes_written[bucket];
        if (now.count == written->count && now.bytes == written->bytes)
            continue;
        *written = now;
        int64_t min_size = (INT64_C(1) << bucket) / 2;
        if (now.count)
            MP_STORE(store, size_bucket, .pool_id = pool->id, .min_size = min_size, .count = now.count,
                     .bytes = now.bytes);
        else
            MP_STORE(store, no_size_bucket, .pool_id = pool->id, .min_size = min_size);
    }
}

void mp_pool_table_write(struct mp_pool_table *table, struct mp_store *store)
{
    for (guint id = 1; id <= table->pools->len; id++) {
        struct mp_pool *pool = mp_pool_table_get(table, id);
        if (!pool->changed)
            continue;
        pool->changed = false;
        write_sizes(store, pool);
        MP_STORE(store, pool, .id = id, .pool = pool->name, MP_USAGE_VALUES(pool->usage));
        mp_write_peak(store, id, &pool->gauge);
    }
}
