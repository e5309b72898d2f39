#include "query/analysis/identities.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/ids.h"
#include "query/analysis/zone_nodes.h"
#include "query/text/error.h"

static bool have_same_chain(const mp_zone_nodes *nodes, const struct mp_zone_node_info *a,
                            const struct mp_zone_node_info *b)
{
    /* Parents come first, unless the capture is damaged. */
    while (a && b && a->zone == b->zone && a->parent_id < a->id) {
        a = mp_zone_node_with_id(nodes, a->parent_id);
        b = mp_zone_node_with_id(nodes, b->parent_id);
    }
    return !a && !b;
}

void mp_scope_keep_zone_node(mp_scope *scope, int64_t node_id, bool takes_inner, GError **error)
{
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(scope->db, error);
    const struct mp_zone_node_info *wanted = mp_zone_node_with_id(nodes, node_id);
    if (!wanted) {
        mp_fail(error, "the capture has no such zone");
        return;
    }
    g_autoptr(GHashTable) threads = mp_id_set_new(scope->thread_ids);
    g_autoptr(GHashTable) allowed = mp_id_set_new(scope->zone_node_ids);
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    GString *ids = g_string_new(NULL);
    for (guint i = 0; i < nodes->rows->len; i++) {
        const struct mp_zone_node_info *node = &g_array_index(nodes->rows, struct mp_zone_node_info, i);
        if (!(takes_inner && g_hash_table_contains(kept, GSIZE_TO_POINTER(node->parent_id))) &&
            !have_same_chain(nodes, node, wanted))
            continue;
        g_hash_table_add(kept, GSIZE_TO_POINTER(node->id));
        if (mp_id_set_has(threads, node->thread_id) && mp_id_set_has(allowed, node->id))
            g_string_append_printf(ids, "%s%" G_GINT64_FORMAT, ids->len ? "," : "", node->id);
    }
    g_free(scope->zone_node_ids);
    scope->zone_node_ids = g_string_free(ids, FALSE);
}

void mp_scope_keep_track(mp_scope *scope, int64_t fiber_id, GError **error)
{
    scope->zone_call_ids = g_hash_table_new(NULL, NULL);
    struct mp_filter filter = mp_filter_window(scope, MP_ZONE_START_NS);
    mp_filter_narrow(&filter, MP_ZONE_FIBER_ID, fiber_id, fiber_id);
    mp_filter_narrow(&filter, MP_ZONE_ALLOC_COUNT, 1, UINT64_MAX);
    struct mp_scan *scan = mp_scan_zones(mp_capture_events(scope->capture), &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *ids = mp_scan_column(scan, MP_ZONE_ID);
        for (uint32_t i = 0; i < found.count; i++)
            g_hash_table_add(scope->zone_call_ids, GSIZE_TO_POINTER(ids[found.rows[i]]));
    }
    mp_scan_finish(scan, *error ? NULL : error);
}

void mp_scope_keep_holder(mp_scope *scope, int64_t key)
{
    g_free(scope->holder_condition);
    scope->holder_condition = g_strdup_printf("key = %" G_GINT64_FORMAT, key);
}

void mp_scope_keep_type(mp_scope *scope, const char *type, const char *evidence)
{
    GString *condition = g_string_new(NULL);
    mp_sql_append(condition, "type IS %Q AND evidence IS %Q", type, evidence);
    g_free(scope->type_condition);
    scope->type_condition = g_string_free(condition, FALSE);
}
