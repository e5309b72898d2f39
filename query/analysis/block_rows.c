#include "query/analysis/block_rows.h"

mp_statement *mp_block_rows_select(const mp_scope *scope, const struct mp_list_request *page, GError **error)
{
    static const char *const orders[] = {
        [MP_BY_AGE] = "id",
        [MP_BY_SIZE] = "-size",
        [MP_BY_LIFETIME] = "alloc_ns - coalesce(free_ns, (SELECT duration_ns FROM capture_info))",
        [MP_BY_ADDRESS] = "b.address"};
    g_autofree char *ids = mp_block_list_ids(scope, page, error);
    /* The ids settle the rows. live_at, and the condition on free_ns, only spare unpacking the freed ones. */
    g_autofree char *source = page->live_at_ns < 0
                                  ? g_strdup("allocations")
                                  : g_strdup_printf("live_at(%" G_GINT64_FORMAT ")", page->live_at_ns);
    bool wants_freed =
        page->state == MP_STATE_ANY || page->state == MP_STATE_FREED || page->state == MP_STATE_RETAINED;
    return mp_sql_prepare(scope->db, error,
                          "SELECT id, format('0x%%x', address) AS address, size, alloc_ns, free_ns - "
                          "alloc_ns AS lifetime_ns, kind,"
                          " thread, thread_name, frame, zone_id, stack_id, callers_id,"
                          " (SELECT pool_id FROM site_totals s WHERE s.id = b.site_id) AS pool_id,"
                          " (SELECT place_id FROM accounts a WHERE a.id = b.account_id) AS place_id,"
                          " free_ns, free_thread, free_frame, free_place_id, free_callers_id FROM %s b"
                          " WHERE id IN (%s)%s ORDER BY %s%s, id",
                          source, ids, wants_freed ? "" : " AND free_ns IS NULL", orders[page->order],
                          page->is_reversed ? " DESC" : "");
}
