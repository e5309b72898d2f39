#include "query/analysis/busiest.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/frames.h"
#include "query/analysis/identities.h"
#include "query/analysis/window.h"
#include "query/analysis/zone_calls.h"
#include "query/text/error.h"

/* Counts one more frame or call. True if it is the busiest so far. */
static bool consider(struct mp_busiest *busiest, int64_t value)
{
    busiest->over += value > busiest->limit;
    if (busiest->count++ > 0 && value <= busiest->value)
        return false;
    busiest->value = value;
    return true;
}

/* Allocations and frames are both in order of time, so one walk serves all frames of a process. */
struct frame_walk {
    mp_block_cursor *blocks;
    bool has_block;
};

static struct mp_amount sum_frame(struct frame_walk *walk, int64_t frame)
{
    struct mp_amount sum = {0};
    for (; walk->has_block && mp_block_get(walk->blocks, MP_ALLOCATION_FRAME) <= frame;
         walk->has_block = mp_block_cursor_next(walk->blocks)) {
        if (mp_block_get(walk->blocks, MP_ALLOCATION_FRAME) == frame)
            mp_amount_add(&sum, mp_block_amount(walk->blocks));
    }
    return sum;
}

static int64_t measured(struct mp_amount amount, enum mp_measure measure)
{
    return measure == MP_MEASURE_COUNT ? amount.count : amount.bytes;
}

static void consider_frames(const mp_scope *scope, int64_t process_id, enum mp_measure measure,
                            int64_t first_frame, struct mp_busiest *busiest, GError **error)
{
    g_autoptr(mp_statement) frames = mp_stored_frames_of_set(scope, "", process_id, error);
    mp_scope own = *scope;
    g_autofree char *thread_ids = mp_scope_threads_of(scope, process_id, error);
    own.thread_ids = thread_ids;
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, scope->from_ns, MP_NEVER_NS);
    mp_filter_narrow(&filter, MP_ALLOCATION_FRAME, first_frame, INT64_MAX);
    bool filtered =
        scope->pool_ids || mp_scope_splits_pools(scope) || scope->zone_node_ids || scope->thread_ids;
    g_autoptr(mp_block_cursor) blocks = filtered ? mp_block_cursor_begin(&own, &filter, error) : NULL;
    struct frame_walk walk = {blocks, blocks && mp_block_cursor_next(blocks)};
    for (struct mp_stored_frame stored; mp_stored_frames_next(frames, &stored, error);) {
        const struct mp_frame *frame = &stored.frame;
        if (frame->number < first_frame)
            continue;
        struct mp_amount allocated = filtered ? sum_frame(&walk, frame->number) : frame->allocated;
        if (consider(busiest, measured(allocated, measure))) {
            busiest->frame = frame->number;
            busiest->start_ns = busiest->end_ns = frame->start_ns;
            mp_add(&busiest->end_ns, frame->duration_ns);
            busiest->process_id = process_id;
        }
    }
}

bool mp_busiest_frame(const mp_scope *scope, enum mp_measure measure, int64_t first_frame,
                      struct mp_busiest *busiest, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->process_ids);
    g_autoptr(mp_statement) processes =
        mp_sql_prepare(scope->db, error,
                       "SELECT id FROM processes WHERE EXISTS (SELECT 1 FROM all_frames WHERE frame_set = '' "
                       "AND process_id = id)%s",
                       chosen->str);
    if (!mp_sql_next(processes, error))
        return mp_fail_without_frames(scope->db, error);
    do
        consider_frames(scope, sqlite3_column_int64(processes, 0), measure, first_frame, busiest, error);
    while (mp_sql_next(processes, error));
    if (busiest->count == 0)
        mp_fail(error, "the warm-up and the window leave no frame");
    return !*error;
}

/* The thread of each chosen node that lies in no other, by id. */
static GHashTable *read_outermost_nodes(const mp_scope *scope, GError **error)
{
    GHashTable *nodes = g_hash_table_new(NULL, NULL);
    g_autoptr(mp_statement) rows = mp_sql_prepare(
        scope->db, error,
        "SELECT id, thread_id FROM zone_places WHERE id IN (%s) AND coalesce(parent_id, 0) NOT IN (%s)",
        scope->zone_node_ids, scope->zone_node_ids);
    while (mp_sql_next(rows, error))
        g_hash_table_insert(nodes, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)),
                            GSIZE_TO_POINTER(sqlite3_column_int64(rows, 1)));
    return nodes;
}

static int64_t zone_field(struct mp_scan *scan, enum mp_zone_column column, uint32_t row)
{
    return (int64_t)(mp_scan_column(scan, column)[row] & INT64_MAX);
}

bool mp_busiest_zone(const mp_scope *scope, enum mp_measure measure, int64_t first_frame,
                     struct mp_busiest *busiest, GError **error)
{
    if (scope->pool_ids || scope->functions)
        return mp_fail(error,
                       "a zone's budget counts all its allocations, so --pool and --function do not apply");
    g_autoptr(mp_tracked_blocks) left_out = mp_tracked_blocks_left_out(scope, error);
    g_autoptr(GHashTable) nodes = read_outermost_nodes(scope, error);
    struct mp_table inner_sums;
    mp_table_init(&inner_sums);
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ZONE_END_NS, scope->from_ns, MP_NEVER_NS);
    struct mp_scan *scan = mp_scan_zones(mp_capture_events(scope->capture), &filter);
    for (struct mp_selection found; !*error && mp_scan_next(scan, &found);) {
        const uint64_t *node_ids = mp_scan_column(scan, MP_ZONE_NODE_ID);
        for (uint32_t i = 0; i < found.count; i++) {
            uint32_t row = found.rows[i];
            int64_t sum = mp_zone_call_take_inner(&inner_sums, scan, row);
            mp_add(&sum, measured(mp_zone_call_allocated(scan, row, left_out), measure));
            mp_zone_call_add_to_parent(&inner_sums, scan, row, sum);
            int64_t thread_id = GPOINTER_TO_SIZE(g_hash_table_lookup(nodes, GSIZE_TO_POINTER(node_ids[row])));
            if (!thread_id)
                continue;
            int64_t start_ns = zone_field(scan, MP_ZONE_START_NS, row),
                    frame = zone_field(scan, MP_ZONE_FRAME, row);
            if (start_ns >= scope->from_ns && start_ns < scope->to_ns && frame >= first_frame &&
                consider(busiest, sum)) {
                busiest->frame = frame;
                busiest->start_ns = start_ns;
                busiest->end_ns = zone_field(scan, MP_ZONE_END_NS, row);
                busiest->thread_id = thread_id;
                busiest->fiber_id = zone_field(scan, MP_ZONE_FIBER_ID, row);
            }
        }
    }
    mp_table_destroy(&inner_sums);
    if (mp_scan_finish(scan, *error ? NULL : error) && busiest->count == 0)
        mp_fail(error, "the warm-up and the filters leave no call of the zone");
    return !*error;
}

GArray *mp_busiest_callers(const mp_scope *scope, enum mp_measure measure, const struct mp_busiest *busiest,
                           GError **error)
{
    mp_scope own = *scope;
    g_autofree char *thread_ids = busiest->thread_id
                                      ? g_strdup_printf("%" G_GINT64_FORMAT, busiest->thread_id)
                                      : mp_scope_threads_of(scope, busiest->process_id, error);
    own.thread_ids = busiest->fiber_id ? NULL : thread_ids;
    own.from_ns = busiest->start_ns;
    own.to_ns = busiest->end_ns;
    if (!busiest->thread_id)
        return mp_caller_totals(&own, measure, error);
    /* Whatever its track did meanwhile is inside the call, also before that got its name. */
    own.zone_node_ids = NULL;
    own.zone_call_ids = NULL;
    if (mp_sql_integer(scope->db, error, "SELECT EXISTS (SELECT 1 FROM fibers)"))
        mp_scope_keep_track(&own, busiest->fiber_id, error);
    GArray *totals = mp_caller_totals(&own, measure, error);
    g_clear_pointer(&own.zone_call_ids, g_hash_table_unref);
    return totals;
}
