#include "query/analysis/window_peaks.h"

#include "query/analysis/gauges.h"

/* A short replay unpacks many rows that it does not need, so beyond this share a whole one costs less. */
enum { INTERVALS_PER_REPLAYED = 4 };

/* After a tag, an interval's highest level may be one that no peak counts. */
static bool has_exact_intervals(sqlite3 *db, int64_t from_ns, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT coalesce(dropped_before_ns, 0) <= %lld"
                          " AND NOT EXISTS (SELECT 1 FROM peak_moments WHERE peak_bytes IS NULL)"
                          " AND NOT EXISTS (SELECT 1 FROM change_chunks WHERE kind = %d) FROM capture_info",
                          (long long)from_ns, MP_CHANGE_MOVE);
}

/* The end of the last interval that ends before that time, or 0. */
static int64_t end_before(sqlite3 *db, int64_t time_ns, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT max(time_ns) FROM pool_intervals WHERE pool_id = 0 AND time_ns < %lld",
                          (long long)time_ns);
}

/* The end of the interval that begins then, or INT64_MAX. */
static int64_t end_after(sqlite3 *db, int64_t time_ns, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT coalesce(min(time_ns), %lld) FROM pool_intervals"
                          " WHERE pool_id = 0 AND time_ns > %lld",
                          (long long)INT64_MAX, (long long)time_ns);
}

/* Replays the interval that begins after `start_ns`. False if that does not lead to the summary's levels. */
static bool replay_interval(const mp_scope *scope, int64_t start_ns, GArray *wanted, GError **error)
{
    struct mp_window_peak *all = (struct mp_window_peak *)wanted->data;
    int64_t end_ns = end_after(scope->db, start_ns, error);
    g_autoptr(mp_gauges) gauges = mp_gauges_begin_recorded(scope, start_ns, end_ns, error);
    if (start_ns < scope->from_ns)
        mp_gauges_skip_to(gauges, scope->from_ns);
    mp_gauges_advance(gauges, scope->to_ns - 1);
    for (struct mp_window_peak *one = all; one < all + wanted->len; one++) {
        struct mp_peak peak = mp_gauges_peak(gauges, one->pool_id);
        if (start_ns <= scope->from_ns)
            one->first_bytes = peak.bytes;
        if (peak.bytes > one->peak.bytes)
            one->peak = peak;
        one->last_bytes = peak.bytes;
    }
    return mp_gauges_end_as_recorded(gauges);
}

static int earliest_first(const void *left, const void *right)
{
    return MP_COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

bool mp_window_peaks_find(const mp_scope *scope, GArray *wanted, GError **error)
{
    sqlite3 *db = scope->db;
    struct mp_window_peak *all = (struct mp_window_peak *)wanted->data;
    int64_t first_ns = end_before(db, scope->from_ns, error),
            last_ns = end_before(db, scope->to_ns - 1, error);
    g_autofree char *inner =
        g_strdup_printf("time_ns > %" G_GINT64_FORMAT " AND time_ns <= %" G_GINT64_FORMAT,
                        end_after(db, first_ns, error), last_ns);
    if (!has_exact_intervals(db, first_ns, error))
        return false;

    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_array_append_vals(starts, (int64_t[]){first_ns, MAX(first_ns, last_ns)}, 2);
    for (struct mp_window_peak *one = all; one < all + wanted->len; one++) {
        one->peak = (struct mp_peak){.summary_id = -1};
        int64_t end_ns = mp_sql_integer(db, error,
                                        "SELECT time_ns FROM pool_intervals WHERE pool_id = %lld AND %s"
                                        " ORDER BY peak_bytes DESC, time_ns LIMIT 1",
                                        (long long)one->pool_id, inner);
        int64_t start_ns = MAX(first_ns, end_before(db, end_ns, error));
        g_array_append_val(starts, start_ns);
    }
    g_array_sort(starts, earliest_first);
    int64_t *start_ns = (int64_t *)starts->data, count = 1;
    for (guint i = 1; i < starts->len; i++) {
        if (start_ns[i] != start_ns[count - 1])
            start_ns[count++] = start_ns[i];
    }
    if ((count - 3) * INTERVALS_PER_REPLAYED >
        mp_sql_integer(db, error, "SELECT count(*) FROM pool_intervals WHERE pool_id = 0 AND %s", inner))
        return false;
    for (int64_t i = 0; i < count; i++) {
        if (!replay_interval(scope, start_ns[i], wanted, error))
            return false;
    }
    return true;
}
