#include "query/analysis/curves.h"

#include <math.h>

#include "query/analysis/blocks.h"
#include "query/analysis/numbers.h"

enum { MOST_EXACT_CHANGES = 1 << 20 };

static GArray *new_curve(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct mp_point));
}

/* Points come in order of time. */
static void add_point(GArray *curve, const struct mp_viewport *view, int64_t time_ns, double value,
                      double high)
{
    struct mp_point *last = curve->len > 0 ? &g_array_index(curve, struct mp_point, curve->len - 1) : NULL;
    struct mp_point point = {time_ns, value, value, high};
    if (last && time_ns < view->from_ns)
        *last = point;
    else if (last && last->time_ns >= view->from_ns &&
             last->time_ns / view->pixel_ns == time_ns / view->pixel_ns)
        *last = (struct mp_point){time_ns, value, MIN(last->low, value), MAX(last->high, high)};
    else
        g_array_append_val(curve, point);
}

GArray *mp_plot_curve(const struct mp_series_owner *plot, const struct mp_viewport *view)
{
    GArray *curve = new_curve();
    for (guint i = 0; i < plot->values->len; i++) {
        const struct mp_plot_value *item = &g_array_index(plot->values, struct mp_plot_value, i);
        if (item->time_ns > view->to_ns)
            break;
        if (isfinite(item->value))
            add_point(curve, view, item->time_ns, item->value, item->value);
    }
    return curve;
}

/* `source` gives time_ns, value and high. */
static void read_curve(GArray *curve, sqlite3 *db, const char *source, const struct mp_viewport *view,
                       GError **error)
{
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error,
        "WITH s AS NOT MATERIALIZED (%s) SELECT time_ns, value, high FROM s WHERE time_ns BETWEEN"
        " coalesce((SELECT max(time_ns) FROM s WHERE time_ns < %lld), 0) AND"
        " coalesce((SELECT min(time_ns) FROM s WHERE time_ns > %lld), %lld) ORDER BY time_ns",
        source, (long long)view->from_ns, (long long)view->to_ns, (long long)view->to_ns);
    while (mp_sql_next(row, error))
        add_point(curve, view, MIN(sqlite3_column_int64(row, 0), view->to_ns), sqlite3_column_double(row, 1),
                  sqlite3_column_double(row, 2));
}

static void read_intervals(GArray *curve, sqlite3 *db, int64_t pool_id, const struct mp_viewport *view,
                           GError **error)
{
    g_autofree char *source = g_strdup_printf(
        "SELECT time_ns, live_bytes AS value, peak_bytes AS high FROM pool_intervals WHERE pool_id = %lld",
        (long long)pool_id);
    add_point(curve, view, 0, 0, 0);
    read_curve(curve, db, source, view, error);
}

/* With the resident size, and empty curves for the rest. */
static mp_memory_curves *begin_curves(sqlite3 *db, const struct mp_viewport *view, GError **error)
{
    mp_memory_curves *curves = g_new0(mp_memory_curves, 1);
    curves->heap = new_curve();
    curves->rss = new_curve();
    read_curve(curves->rss, db, "SELECT time_ns, rss_bytes AS value, rss_bytes AS high FROM rss_timeline",
               view, error);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error, "SELECT pool_id, pool FROM pools ORDER BY peak_bytes DESC, pool_id");
    while (curves->pool_count < MP_CURVE_POOLS && mp_sql_next(row, error))
        curves->pools[curves->pool_count++] =
            (struct mp_pool_curve){sqlite3_column_int64(row, 0), g_strdup(mp_sql_text(row, 1)), new_curve()};
    return curves;
}

void mp_memory_curves_free(mp_memory_curves *curves)
{
    if (!curves)
        return;
    for (guint i = 0; i < curves->pool_count; i++) {
        g_free(curves->pools[i].name);
        g_array_unref(curves->pools[i].curve);
    }
    g_array_unref(curves->heap);
    g_array_unref(curves->rss);
    g_free(curves);
}

mp_memory_curves *mp_memory_curves_by_interval(sqlite3 *db, const struct mp_viewport *view, GError **error)
{
    mp_memory_curves *curves = begin_curves(db, view, error);
    read_intervals(curves->heap, db, 0, view, error);
    for (guint i = 0; i < curves->pool_count; i++)
        read_intervals(curves->pools[i].curve, db, curves->pools[i].id, view, error);
    return curves;
}

struct change {
    int64_t time_ns, bytes;
    const struct mp_account *account;
};

struct replay {
    mp_memory_curves *curves;
    const struct mp_viewport *view;
    GArray *changes;
    int64_t heap_bytes, pool_bytes[MP_CURVE_POOLS];
};

/* Gives the pool's index among the curves, or pool_count if it has none. */
static guint apply(struct replay *replay, const struct mp_account *account, int64_t bytes)
{
    guint pool = 0;
    while (pool < replay->curves->pool_count && replay->curves->pools[pool].id != account->pool_id)
        pool++;
    if (pool < replay->curves->pool_count)
        mp_add(&replay->pool_bytes[pool], bytes);
    if (!account->tracked)
        mp_add(&replay->heap_bytes, bytes);
    return pool;
}

/* Applies what came before the view, and lists what happens in it. False if that is too much. */
static bool collect_changes(struct replay *replay, mp_blocks *blocks)
{
    const struct mp_viewport *view = replay->view;
    while (replay->changes->len <= MOST_EXACT_CHANGES && mp_blocks_next(blocks)) {
        int64_t size = mp_block_get(blocks, MP_ALLOCATION_SIZE);
        struct change start = {mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS), size, blocks->account};
        struct change end = {mp_block_get(blocks, MP_ALLOCATION_END_NS), -size, blocks->account};
        if (start.time_ns <= view->from_ns)
            apply(replay, start.account, size);
        else
            g_array_append_val(replay->changes, start);
        if (end.time_ns <= view->to_ns)
            g_array_append_val(replay->changes, end);
    }
    return replay->changes->len <= MOST_EXACT_CHANGES;
}

static gint compare_changes(gconstpointer a, gconstpointer b)
{
    const struct change *first = a, *second = b;
    return MP_COMPARE(first->time_ns, second->time_ns);
}

static void add_level(GArray *curve, const struct mp_viewport *view, int64_t time_ns, int64_t bytes)
{
    add_point(curve, view, time_ns, (double)bytes, (double)bytes);
}

static void draw_changes(struct replay *replay)
{
    mp_memory_curves *curves = replay->curves;
    const struct mp_viewport *view = replay->view;
    add_level(curves->heap, view, view->from_ns, replay->heap_bytes);
    for (guint pool = 0; pool < curves->pool_count; pool++)
        add_level(curves->pools[pool].curve, view, view->from_ns, replay->pool_bytes[pool]);
    g_array_sort(replay->changes, compare_changes);
    for (guint i = 0; i < replay->changes->len; i++) {
        const struct change *change = &g_array_index(replay->changes, struct change, i);
        guint pool = apply(replay, change->account, change->bytes);
        add_level(curves->heap, view, change->time_ns, replay->heap_bytes);
        if (pool < curves->pool_count)
            add_level(curves->pools[pool].curve, view, change->time_ns, replay->pool_bytes[pool]);
    }
}

mp_memory_curves *mp_memory_curves_exact(struct mp_capture *capture, const struct mp_viewport *view,
                                         GError **error)
{
    sqlite3 *db = mp_capture_db(capture);
    /* At the run's mean rate: this only spares a scan that would be given up. */
    bool promising = mp_sql_integer(
        db, error,
        "SELECT sample_bytes IS NULL AND coalesce(dropped_before_ns, 0) <= %lld AND"
        " (SELECT 2 * total(total_count) FROM pools) * min(%lld, duration_ns)"
        " <= 1.0 * %d * duration_ns FROM capture",
        (long long)view->from_ns, (long long)(view->to_ns - view->from_ns), MOST_EXACT_CHANGES);
    if (!promising)
        return NULL;
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, 0, (uint64_t)view->to_ns);
    mp_filter_narrow(&filter, MP_ALLOCATION_END_NS, (uint64_t)view->from_ns + 1, MP_NEVER_NS);
    g_autoptr(mp_scope) everything = mp_scope_new(capture, NULL, error);
    if (!everything)
        return NULL;
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(everything, &filter, error);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    struct replay replay = {.curves = begin_curves(db, view, error), .view = view, .changes = changes};
    if (!collect_changes(&replay, blocks) || *error) {
        mp_memory_curves_free(replay.curves);
        return NULL;
    }
    draw_changes(&replay);
    return replay.curves;
}
