#include "query/analysis/histogram.h"

#include "query/analysis/block_cursor.h"

static struct mp_amount *bucket_for(struct mp_histogram *histogram, int64_t value)
{
    return &histogram->buckets[value > 0 ? g_bit_storage(value) : 0];
}

bool mp_size_histogram(const mp_scope *scope, struct mp_histogram *histogram, GError **error)
{
    if (mp_scope_fits_summary(scope) && !mp_scope_splits_pools(scope)) {
        g_autoptr(GString) sql = g_string_new("SELECT min_size, bytes, count FROM size_buckets WHERE 1");
        mp_where_in(sql, "pool_id", scope->pool_ids);
        g_autoptr(mp_statement) row = mp_sql_prepare(scope->db, error, "%s", sql->str);
        while (mp_sql_next(row, error))
            mp_amount_add(bucket_for(histogram, sqlite3_column_int64(row, 0)),
                          (struct mp_amount){sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)});
        return !*error;
    }
    struct mp_filter filter = mp_filter_window(scope, MP_ALLOCATION_ALLOC_NS);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, error);
    while (mp_block_cursor_next(blocks))
        mp_amount_add(bucket_for(histogram, mp_block_get(blocks, MP_ALLOCATION_SIZE)),
                      mp_block_amount(blocks));
    return !*error;
}

bool mp_lifetime_histogram(const mp_scope *scope, struct mp_histogram *histogram, GError **error)
{
    struct mp_filter filter = mp_filter_window(scope, MP_ALLOCATION_ALLOC_NS);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, error);
    while (mp_block_cursor_next(blocks)) {
        int64_t free_ns = mp_block_get(blocks, MP_ALLOCATION_FREE_NS);
        int64_t lifetime_ns = free_ns - mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS);
        mp_amount_add(free_ns == INT64_MAX ? &histogram->never_freed : bucket_for(histogram, lifetime_ns),
                      mp_block_amount(blocks));
    }
    return !*error;
}
