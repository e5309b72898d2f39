#include "query/analysis/zone_calls.h"

#include "query/analysis/ids.h"
#include "query/analysis/spans.h"

mp_statement *mp_zone_call_select(sqlite3 *db, enum mp_zone_device device, int64_t id, GError **error)
{
    if (device == MP_ZONE_ON_CPU)
        return mp_sql_prepare(
            db, error,
            "SELECT id, parent_id, name, start_ns, end_ns - start_ns AS duration_ns, self_ns, frame, thread,"
            " thread_name, thread_id, place_id, depth, open, text, value, process_id, suspended_ns, fiber,"
            " fiber_id, cut FROM zones WHERE id = %lld",
            (long long)id);
    return mp_sql_prepare(
        db, error,
        "SELECT g.*, t.name AS thread_name, max(0, duration_ns - (SELECT total(c.duration_ns)"
        "  FROM gpu_zone_times c WHERE c.parent_id = g.id"
        "  AND c.start_ns BETWEEN g.start_ns AND g.start_ns + g.duration_ns)) AS self_ns"
        " FROM gpu_zones g LEFT JOIN threads t ON t.id = g.thread_id WHERE g.id = %lld",
        (long long)id);
}

mp_statement *mp_zone_children_select(sqlite3 *db, enum mp_zone_device device, int64_t id, int64_t start_ns,
                                      int64_t duration_ns, GError **error)
{
    static const char *const calls[] = {
        [MP_ZONE_ON_CPU] =
            "SELECT id, parent_id, name, place_id, start_ns, end_ns - start_ns AS duration_ns FROM zones",
        [MP_ZONE_ON_GPU] = "SELECT *, NULL AS place_id FROM gpu_zones"};
    return mp_sql_prepare(db, error,
                          "SELECT id, name, place_id, max(duration_ns) AS longest_ns, count(*) AS calls,"
                          " sum(duration_ns) AS duration_ns FROM (%s)"
                          " WHERE parent_id = %lld AND start_ns BETWEEN %lld AND %lld + %lld"
                          " GROUP BY name, place_id ORDER BY 6 DESC",
                          calls[device], (long long)id, (long long)start_ns, (long long)start_ns,
                          (long long)duration_ns);
}

struct mp_amount mp_zone_call_allocated(struct mp_scan *scan, uint32_t row, const mp_tracked_blocks *left_out)
{
    struct mp_amount stored = {(int64_t)mp_scan_column(scan, MP_ZONE_ALLOC_BYTES)[row],
                               (int64_t)mp_scan_column(scan, MP_ZONE_ALLOC_COUNT)[row]};
    return left_out ? mp_zone_call_without(left_out, stored, (int64_t)mp_scan_column(scan, MP_ZONE_ID)[row])
                    : stored;
}

void mp_zone_call_add_to_parent(struct mp_table *sums, struct mp_scan *scan, uint32_t row, int64_t value)
{
    uint64_t key = value ? mp_table_spread(mp_scan_column(scan, MP_ZONE_PARENT_ID)[row]) : 0;
    if (!key)
        return;
    struct mp_slot *slot = mp_table_probe(sums, key);
    if (slot->key)
        slot->number += (uint64_t)value;
    else
        mp_table_fill(sums, slot, (struct mp_slot){.key = key, .number = (uint64_t)value});
}

int64_t mp_zone_call_take_inner(struct mp_table *sums, struct mp_scan *scan, uint32_t row)
{
    if (sums->count == 0)
        return 0;
    struct mp_slot *slot = mp_table_probe(sums, mp_table_spread(mp_scan_column(scan, MP_ZONE_ID)[row]));
    if (!slot->key)
        return 0;
    int64_t sum = (int64_t)slot->number;
    mp_table_remove(sums, slot);
    return sum;
}

static int most_self_time_first(const void *left, const void *right)
{
    const struct mp_zone_self_time *a = left, *b = right;
    return MP_COMPARE(b->self_ns, a->self_ns);
}

/* `numbers` says where each zone is in `times`, from 1. */
static void add_self_time(GArray *times, GHashTable *numbers, struct mp_zone_self_time time)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, time.zone));
    if (number)
        mp_add(&g_array_index(times, struct mp_zone_self_time, number - 1).self_ns, time.self_ns);
    else
        g_hash_table_insert(numbers, (void *)time.zone,
                            GUINT_TO_POINTER(g_array_append_val(times, time)->len));
}

GArray *mp_zone_self_times(const mp_scope *scope, const mp_zone_nodes *nodes, GError **error)
{
    GArray *times = g_array_new(FALSE, FALSE, sizeof(struct mp_zone_self_time));
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) chosen_nodes = mp_id_set_new(scope->zone_node_ids);
    g_autoptr(GHashTable) chosen_threads = mp_id_set_new(scope->thread_ids);
    struct mp_table inner_times;
    mp_table_init(&inner_times);
    uint64_t from_ns = scope->from_ns, to_ns = scope->to_ns;
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ZONE_END_NS, from_ns, MP_NEVER_NS);
    mp_filter_narrow(&filter, MP_ZONE_START_NS, 0, to_ns - 1);
    struct mp_scan *scan = mp_scan_zones_and_suspensions(mp_capture_events(scope->capture), &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *node_ids = mp_scan_column(scan, MP_ZONE_NODE_ID);
        const uint64_t *starts = mp_scan_column(scan, MP_ZONE_START_NS);
        const uint64_t *ends = mp_scan_column(scan, MP_ZONE_END_NS);
        const uint64_t *fiber_ids = mp_scan_column(scan, MP_ZONE_FIBER_ID);
        for (uint32_t i = 0; i < found.count; i++) {
            uint32_t row = found.rows[i];
            uint64_t within_ns = MIN(ends[row], to_ns) - MAX(starts[row], from_ns);
            int64_t self_ns =
                (int64_t)(within_ns - (uint64_t)mp_zone_call_take_inner(&inner_times, scan, row));
            mp_zone_call_add_to_parent(&inner_times, scan, row, (int64_t)within_ns);
            const struct mp_zone_node_info *node = mp_zone_node_with_id(nodes, (int64_t)node_ids[row]);
            if (node && self_ns > 0 && (starts[row] >= from_ns || fiber_ids[row]) &&
                mp_id_set_has(chosen_nodes, node->id) && mp_id_set_has(chosen_threads, node->thread_id))
                add_self_time(times, numbers, (struct mp_zone_self_time){node->zone, self_ns});
        }
    }
    mp_scan_finish(scan, *error ? NULL : error);
    mp_table_destroy(&inner_times);
    g_array_sort(times, most_self_time_first);
    return times;
}

mp_statement *mp_gpu_calls_begin(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) sql = g_string_new(
        "SELECT context_id, pid, thread, context, name, start_ns, duration_ns, submit_ns, coalesce(frame, -1)"
        " FROM gpu_zones"
        " JOIN (SELECT c.id AS context_id, pid FROM gpu_contexts c JOIN processes p ON p.id = process_id)"
        " USING (context_id) WHERE 1");
    mp_where_in(sql, "thread_id", scope->thread_ids);
    if (scope->zone_node_ids)
        mp_sql_append(sql, " AND zone_id IN (SELECT id FROM zones WHERE place_id IN (%s))",
                      scope->zone_node_ids);
    mp_where_overlapping(sql, scope->from_ns, scope->to_ns);
    return mp_sql_prepare(scope->db, error, "%s ORDER BY context_id, start_ns, duration_ns DESC, depth",
                          sql->str);
}

bool mp_gpu_calls_next(mp_statement *rows, struct mp_gpu_call *call, GError **error)
{
    if (!mp_sql_next(rows, error))
        return false;
    *call = (struct mp_gpu_call){.context_id = sqlite3_column_int64(rows, 0),
                                 .pid = sqlite3_column_int64(rows, 1),
                                 .thread = sqlite3_column_int64(rows, 2),
                                 .context = mp_sql_text(rows, 3),
                                 .name = mp_sql_text(rows, 4),
                                 .start_ns = sqlite3_column_int64(rows, 5),
                                 .duration_ns = sqlite3_column_int64(rows, 6),
                                 .submit_ns = sqlite3_column_int64(rows, 7),
                                 .frame = sqlite3_column_int64(rows, 8)};
    return true;
}
