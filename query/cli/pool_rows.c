#include "query/cli/pool_rows.h"

#include "query/cli/site_list.h"

#define LIVE_COLUMNS "pool", "live_bytes", "live_count"
#define TOTAL_COLUMNS "peak_bytes", "total_bytes", "total_count"

void mp_rows_pool_name(struct mp_rows *rows, enum mp_format format, const struct mp_pool_total *pool)
{
    static const char *const labels[] = {
        [MP_TRACKED_NONE] = "", [MP_TRACKED_SOME] = " (partly tracked)", [MP_TRACKED_ALL] = " (tracked)"};
    g_autofree char *name =
        g_strconcat(pool->name, format == MP_FORMAT_TABLE ? labels[pool->tracked_share] : "", NULL);
    mp_rows_text(rows, name);
}

void mp_rows_peak(struct mp_rows *rows, enum mp_format format, const struct mp_peak *peak)
{
    if (peak->bytes == MP_UNKNOWN_PEAK)
        mp_rows_text(rows, format == MP_FORMAT_TABLE ? "unknown" : NULL);
    else
        mp_rows_integer(rows, peak->bytes);
}

void mp_rows_amount(struct mp_rows *rows, struct mp_amount amount)
{
    mp_rows_integer(rows, amount.bytes);
    mp_rows_integer(rows, amount.count);
}

bool mp_pools_differ_in_unfreed(const GArray *pools)
{
    for (guint i = 0; i < pools->len; i++) {
        const struct mp_block_totals *blocks = &g_array_index(pools, struct mp_pool_total, i).blocks;
        if (blocks->live.bytes != blocks->unfreed.bytes)
            return true;
    }
    return false;
}

void mp_print_pools(const struct mp_invocation *call, const GArray *pools)
{
    bool is_table = call->format == MP_FORMAT_TABLE;
    bool has_unfreed_beside = is_table && mp_pools_differ_in_unfreed(pools);
    const char *const *columns =
        !is_table ? MP_COLUMNS(LIVE_COLUMNS, TOTAL_COLUMNS, "unfreed_bytes", "unfreed_count", "tracked")
        : has_unfreed_beside ? MP_COLUMNS(LIVE_COLUMNS, "unfreed_bytes", TOTAL_COLUMNS)
                             : MP_COLUMNS(LIVE_COLUMNS, TOTAL_COLUMNS);
    struct mp_rows *rows = mp_rows_begin(stdout, call->format, columns);
    for (guint i = 0; i < MIN(pools->len, call->limit); i++) {
        const struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        mp_rows_pool_name(rows, call->format, pool);
        mp_rows_amount(rows, pool->blocks.live);
        if (has_unfreed_beside)
            mp_rows_integer(rows, pool->blocks.unfreed.bytes);
        mp_rows_peak(rows, call->format, &pool->peak);
        mp_rows_amount(rows, pool->blocks.allocated);
        if (!is_table) {
            mp_rows_amount(rows, pool->blocks.unfreed);
            mp_rows_integer(rows, pool->tracked_share != MP_TRACKED_NONE);
        }
    }
    mp_rows_end(rows);
    mp_say_omitted(call, pools->len, "pool");
}

static char *describe_live(const struct mp_block_totals *blocks)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s live in %s block%s", mp_bytes(blocks->live.bytes).text,
                    mp_count(blocks->live.count).text, mp_plural(blocks->live.count));
    if (blocks->unfreed.bytes != blocks->live.bytes)
        g_string_append_printf(text, "; %s unfreed, counting all processes that ended",
                               mp_bytes(blocks->unfreed.bytes).text);
    return g_string_free(text, FALSE);
}

void mp_say_live(const mp_heap_totals *totals)
{
    g_autofree char *heap = describe_live(&totals->heap);
    g_autofree char *tracked = describe_live(&totals->tracked);
    struct mp_amount allocated = totals->tracked.allocated;
    mp_say(MP_STYLE_PLAIN, "%s", heap);
    if (allocated.count > 0 || totals->tracked.unfreed.count > 0)
        mp_say(MP_STYLE_PLAIN, "%s, tracked: %s allocation%s of %s; %s",
               totals->includes_tracked ? "Of those" : "Beside the heap", mp_count(allocated.count).text,
               mp_plural(allocated.count), mp_bytes(allocated.bytes).text, tracked);
}
