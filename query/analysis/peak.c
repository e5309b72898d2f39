#include "query/analysis/peak.h"

#include "query/analysis/gauges.h"
#include "query/analysis/intervals.h"
#include "query/analysis/tracked.h"
#include "query/analysis/window_peaks.h"
#include "query/text/error.h"

static const struct mp_peak no_peak = {.summary_id = -1};

/* What the summary tier can say about a scope. */
struct recorded {
    const mp_scope *scope;
    bool fits;                 /* no filter goes by thread, process, zone or function */
    GHashTable *tracked_pools; /* under --untracked */
};

static enum mp_tracked_share share_left_out(const struct recorded *recorded, int64_t pool_id)
{
    return recorded->tracked_pools ? mp_tracked_share_of(recorded->tracked_pools, pool_id) : MP_TRACKED_NONE;
}

/* Whether the collector's gauge with that id counted just the chosen blocks of its pool, or of the heap. */
static bool is_recorded(const struct recorded *recorded, int64_t pool_id)
{
    return recorded->fits && pool_id >= 0 && share_left_out(recorded, pool_id) == MP_TRACKED_NONE;
}

/* False if it takes a replay. */
static bool read_peak(const struct recorded *recorded, int64_t pool_id, struct mp_peak *peak, GError **error)
{
    const mp_scope *scope = recorded->scope;
    *peak = no_peak;
    if (!is_recorded(recorded, pool_id))
        return share_left_out(recorded, pool_id) == MP_TRACKED_ALL;
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, error,
        "SELECT peak_ns, coalesce(peak_bytes, %d), allocation_id, account_id, size, thread_id, frame"
        " FROM peak_moments WHERE pool_id = %lld",
        MP_UNKNOWN_PEAK, (long long)pool_id);
    if (!mp_sql_next(row, error))
        return true;
    *peak = (struct mp_peak){.time_ns = sqlite3_column_int64(row, 0),
                             .bytes = sqlite3_column_int64(row, 1),
                             .allocation_id = sqlite3_column_int64(row, 2),
                             .summary_id = pool_id,
                             .account_id = sqlite3_column_int64(row, 3),
                             .size = sqlite3_column_int64(row, 4),
                             .thread_id = sqlite3_column_int64(row, 5),
                             .frame = sqlite3_column_int64(row, 6)};
    if (peak->bytes == MP_UNKNOWN_PEAK)
        return !mp_scope_has_window(scope);
    return peak->time_ns >= scope->from_ns && peak->time_ns < scope->to_ns;
}

/* Adds an entry for each chosen pool, and lists those that take a replay. */
static void read_pool_peaks(const struct recorded *recorded, mp_peaks *peaks, GArray *to_replay,
                            GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", recorded->scope->pool_ids);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(recorded->scope->db, error, "SELECT id FROM pool_totals WHERE 1%s", chosen->str);
    while (mp_sql_next(row, error)) {
        int64_t id = sqlite3_column_int64(row, 0);
        struct mp_peak *peak = g_new(struct mp_peak, 1);
        g_hash_table_insert(peaks->by_pool, GSIZE_TO_POINTER(id), peak);
        if (!read_peak(recorded, id, peak, error))
            g_array_append_val(to_replay, id);
    }
}

static void read_intervals(const mp_scope *scope, int64_t pool_id, GArray *intervals, GError **error)
{
    g_autofree char *pool_ids = g_strdup_printf("%" G_GINT64_FORMAT, pool_id);
    mp_scope onwards = {.db = scope->db, .pool_ids = pool_ids, .from_ns = scope->from_ns, .to_ns = INT64_MAX};
    g_autoptr(mp_statement) rows = mp_pool_intervals_begin(&onwards, error);
    struct mp_pool_interval row = {0};
    while (row.end_ns < scope->to_ns && mp_pool_intervals_next(rows, &row, error))
        g_array_append_val(intervals,
                           ((struct mp_interval_peak){MIN(row.end_ns, scope->to_ns), row.peak_bytes}));
}

static void replay(const mp_scope *scope, mp_peaks *peaks, bool for_whole, const GArray *pool_ids,
                   GError **error)
{
    g_autoptr(mp_gauges) gauges = mp_gauges_begin(scope, error);
    for (guint i = 0; (for_whole || mp_scope_has_window(scope)) && i < peaks->intervals->len; i++) {
        struct mp_interval_peak *interval = &g_array_index(peaks->intervals, struct mp_interval_peak, i);
        mp_gauges_advance(gauges, interval->end_ns);
        interval->bytes = mp_gauges_close_interval(gauges, 0).peak_bytes;
    }
    mp_gauges_advance(gauges, INT64_MAX);
    if (for_whole)
        peaks->whole = mp_gauges_peak(gauges, 0);
    for (guint i = 0; i < pool_ids->len; i++) {
        int64_t id = g_array_index(pool_ids, int64_t, i);
        *(struct mp_peak *)g_hash_table_lookup(peaks->by_pool, GSIZE_TO_POINTER(id)) =
            mp_gauges_peak(gauges, id);
    }
}

/* The first and the last recorded interval reach beyond a window, so their parts in it are replayed. */
static void trim_intervals(const mp_scope *scope, GArray *intervals, GError **error)
{
    struct mp_interval_peak *all = (struct mp_interval_peak *)intervals->data;
    for (guint i = 0; i < intervals->len; i++) {
        bool is_cut = (i == 0 && scope->from_ns > 0) || all[i].end_ns == scope->to_ns;
        if (!is_cut || *error)
            continue;
        mp_scope part = *scope;
        part.from_ns = i > 0 ? all[i - 1].end_ns + 1 : scope->from_ns;
        part.to_ns = MIN(all[i].end_ns, scope->to_ns - 1) + 1;
        g_autoptr(mp_gauges) gauges = mp_gauges_begin(&part, error);
        mp_gauges_advance(gauges, INT64_MAX);
        all[i].bytes = mp_gauges_peak(gauges, 0).bytes;
    }
}

/* Does the work of the two functions above from a few intervals, if it can. */
static bool replay_briefly(const struct recorded *recorded, mp_peaks *peaks, bool for_whole,
                           const GArray *pool_ids, GError **error)
{
    const mp_scope *scope = recorded->scope;
    int64_t whole_id = mp_scope_single_pool(scope);
    guint interval_count = peaks->intervals->len;
    if (!mp_scope_has_window(scope) || scope->untracked || !is_recorded(recorded, MAX(whole_id, 0)) ||
        (whole_id < 0 && (for_whole || interval_count > 0)))
        return false;
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(struct mp_window_peak));
    for (guint i = 0; i < pool_ids->len; i++)
        g_array_append_val(wanted, ((struct mp_window_peak){.pool_id = g_array_index(pool_ids, int64_t, i)}));
    if (for_whole || interval_count > 0)
        g_array_append_val(wanted, ((struct mp_window_peak){.pool_id = whole_id}));
    if (wanted->len == 0 || !mp_window_peaks_find(scope, wanted, error))
        return false;
    const struct mp_window_peak *found = (struct mp_window_peak *)wanted->data;
    for (guint i = 0; i < pool_ids->len; i++, found++)
        *(struct mp_peak *)g_hash_table_lookup(peaks->by_pool, GSIZE_TO_POINTER(found->pool_id)) =
            found->peak;
    if (for_whole)
        peaks->whole = found->peak;
    struct mp_interval_peak *intervals = (struct mp_interval_peak *)peaks->intervals->data;
    if (interval_count > 0 && intervals[interval_count - 1].end_ns == scope->to_ns)
        intervals[interval_count - 1].bytes = found->last_bytes;
    if (interval_count > 0)
        intervals[0].bytes = found->first_bytes;
    return true;
}

mp_peaks *mp_peaks_find(const mp_scope *scope, unsigned parts, GError **error)
{
    mp_peaks *peaks = g_new(mp_peaks, 1);
    *peaks = (mp_peaks){.whole = no_peak,
                        .intervals = g_array_new(FALSE, FALSE, sizeof(struct mp_interval_peak)),
                        .by_pool = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_autoptr(GHashTable) tracked_pools = scope->untracked ? mp_tracked_pools(scope->db, error) : NULL;
    struct recorded recorded = {scope, !scope->thread_ids && !scope->zone_node_ids && !scope->functions,
                                tracked_pools};
    int64_t whole_id = mp_scope_single_pool(scope);
    bool replays_whole = parts & (MP_PEAK_OF_WHOLE | MP_PEAKS_OF_INTERVALS) &&
                         !read_peak(&recorded, whole_id, &peaks->whole, error);
    if (parts & MP_PEAKS_OF_INTERVALS && (replays_whole || peaks->whole.bytes > 0))
        read_intervals(scope, MAX(whole_id, 0), peaks->intervals, error);
    g_autoptr(GArray) to_replay = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (parts & MP_PEAKS_OF_POOLS)
        read_pool_peaks(&recorded, peaks, to_replay, error);
    bool is_done = *error || replay_briefly(&recorded, peaks, replays_whole, to_replay, error);
    if (!is_done && (replays_whole || to_replay->len > 0))
        replay(scope, peaks, replays_whole, to_replay, error);
    else if (!is_done)
        trim_intervals(scope, peaks->intervals, error);
    /* An interval may end between a malloc and its tag, which the peak does not count. */
    for (guint i = 0; i < peaks->intervals->len; i++) {
        int64_t *bytes = &g_array_index(peaks->intervals, struct mp_interval_peak, i).bytes;
        *bytes = MIN(*bytes, peaks->whole.bytes);
    }
    return peaks;
}

void mp_peaks_free(mp_peaks *peaks)
{
    g_array_unref(peaks->intervals);
    g_hash_table_unref(peaks->by_pool);
    g_free(peaks);
}

struct mp_peak mp_peak_of_pool(const mp_peaks *peaks, int64_t pool_id)
{
    const struct mp_peak *peak = g_hash_table_lookup(peaks->by_pool, GSIZE_TO_POINTER(pool_id));
    return peak ? *peak : no_peak;
}

bool mp_peak_require_known(const struct mp_peak *peak, GError **error)
{
    return peak->bytes != MP_UNKNOWN_PEAK ||
           mp_fail(error, "this pool's peak is unknown: memprof symbolize moved blocks between pools, and "
                          "the capture no longer has all events");
}

bool mp_peak_find(const mp_scope *scope, struct mp_peak *peak, GError **error)
{
    g_autoptr(mp_peaks) peaks = mp_peaks_find(scope, MP_PEAK_OF_WHOLE, error);
    *peak = peaks->whole;
    return !*error && mp_peak_require_known(peak, error);
}

mp_peak_moment *mp_peak_moment_read(sqlite3 *db, const struct mp_peak *peak, GError **error)
{
    mp_peak_moment *moment = g_new0(mp_peak_moment, 1);
    moment->frame = -1;
    if (!peak->allocation_id)
        return moment;
    g_autoptr(GString) source = g_string_new(NULL);
    if (peak->thread_id)
        mp_sql_append(source, "%lld AS frame, %lld AS thread_id", (long long)peak->frame,
                      (long long)peak->thread_id);
    else
        mp_sql_append(source, "frame, thread_id FROM allocations WHERE id = %lld",
                      (long long)peak->allocation_id);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error,
        "SELECT s.pool_id, s.stack_id, iif(EXISTS (SELECT 1 FROM all_frames WHERE frame_set = ''"
        "  AND process_id = t.process_id), m.frame, -1), z.id, z.path, t.id, t.thread, a.callers_id"
        " FROM (SELECT %s) m JOIN accounts a ON a.id = %lld JOIN site_totals s ON s.id = a.site_id"
        " LEFT JOIN zone_places z ON z.id = a.place_id LEFT JOIN threads t ON t.id = m.thread_id",
        source->str, (long long)peak->account_id);
    if (mp_sql_next(row, error))
        *moment = (mp_peak_moment){.size = peak->size,
                                   .pool_id = sqlite3_column_int64(row, 0),
                                   .stack_id = sqlite3_column_int64(row, 1),
                                   .frame = sqlite3_column_int64(row, 2),
                                   .zone_id = sqlite3_column_int64(row, 3),
                                   .zone_path = g_strdup((const char *)sqlite3_column_text(row, 4)),
                                   .thread_id = sqlite3_column_int64(row, 5),
                                   .thread = sqlite3_column_int64(row, 6),
                                   .callers_id = sqlite3_column_int64(row, 7)};
    return moment;
}

void mp_peak_moment_free(mp_peak_moment *moment)
{
    g_free(moment->zone_path);
    g_free(moment);
}
