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

/* Takes the statement, which gives a time, the value then, and the highest since the row before. */
static void read_points(GArray *curve, mp_statement *row, const struct mp_viewport *view, GError **error)
{
    while (mp_sql_next(row, error))
        add_point(curve, view, sqlite3_column_int64(row, 0), sqlite3_column_double(row, 1),
                  sqlite3_column_double(row, 2));
    sqlite3_finalize(row);
}

GArray *mp_rss_curve(sqlite3 *db, const struct mp_viewport *view, GError **error)
{
    GArray *curve = new_curve();
    read_points(
        curve, mp_sql_prepare(db, error, "SELECT time_ns, rss_bytes, rss_bytes FROM rss_timeline ORDER BY 1"),
        view, error);
    return curve;
}

/* Whole intervals of the summary: from_ns < t <= to_ns. */
struct stretch {
    int64_t from_ns, to_ns;
};

static struct stretch stretch_around(sqlite3 *db, const struct mp_viewport *view, GError **error)
{
    static const char last_by[] = "SELECT max(time_ns) FROM heap_timeline WHERE time_ns <= %lld";
    static const char first_from[] = "SELECT min(time_ns) FROM heap_timeline WHERE time_ns >= %lld";
    int64_t to_ns = mp_sql_integer(db, error, first_from, (long long)view->to_ns);
    return (struct stretch){mp_sql_integer(db, error, last_by, (long long)view->from_ns),
                            to_ns ? to_ns : mp_sql_integer(db, error, last_by, (long long)view->to_ns)};
}

static mp_memory_curves *empty_curves(sqlite3 *db, GError **error)
{
    mp_memory_curves *curves = g_new0(mp_memory_curves, 1);
    curves->pools[curves->count++] = (struct mp_pool_curve){.curve = new_curve()};
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error, "SELECT pool_id, pool FROM pools ORDER BY peak_bytes DESC, pool_id");
    while (curves->count < MP_CURVE_POOLS && mp_sql_next(row, error))
        curves->pools[curves->count++] =
            (struct mp_pool_curve){sqlite3_column_int64(row, 0), g_strdup(mp_sql_text(row, 1)), new_curve()};
    return curves;
}

void mp_memory_curves_free(mp_memory_curves *curves)
{
    if (!curves)
        return;
    for (guint i = 0; i < curves->count; i++) {
        g_free(curves->pools[i].name);
        g_array_unref(curves->pools[i].curve);
    }
    g_free(curves);
}

mp_memory_curves *mp_memory_curves_by_interval(sqlite3 *db, const struct mp_viewport *view, GError **error)
{
    mp_memory_curves *curves = empty_curves(db, error);
    struct stretch stretch = stretch_around(db, view, error);
    for (struct mp_pool_curve *pool = curves->pools; pool < curves->pools + curves->count; pool++) {
        add_point(pool->curve, view, 0, 0, 0);
        read_points(pool->curve,
                    mp_sql_prepare(db, error,
                                   "SELECT time_ns, live_bytes, peak_bytes FROM pool_intervals"
                                   " WHERE pool_id = %lld AND time_ns BETWEEN %lld AND %lld ORDER BY 1",
                                   (long long)pool->id, (long long)stretch.from_ns, (long long)stretch.to_ns),
                    view, error);
    }
    return curves;
}

struct change {
    int64_t time_ns, bytes;
    uint32_t curve; /* the index of its pool's; past the last if that has none */
    bool tracked;
};

/* Adds the starts or the ends of blocks, by the column of their time. False if there are too many. */
static bool collect_changes(GArray *changes, const mp_memory_curves *curves, const mp_scope *everything,
                            struct stretch stretch, enum mp_allocation_column column, GError **error)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, column, (uint64_t)stretch.from_ns + 1, (uint64_t)stretch.to_ns);
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(everything, &filter, error);
    while (changes->len <= MOST_EXACT_CHANGES && mp_blocks_next(blocks)) {
        int64_t size = mp_block_get(blocks, MP_ALLOCATION_SIZE);
        struct change change = {.time_ns = mp_block_get(blocks, column),
                                .bytes = column == MP_ALLOCATION_ALLOC_NS ? size : -size,
                                .curve = 1,
                                .tracked = blocks->account->tracked};
        while (change.curve < curves->count && curves->pools[change.curve].id != blocks->account->pool_id)
            change.curve++;
        g_array_append_val(changes, change);
    }
    return changes->len <= MOST_EXACT_CHANGES;
}

static gint compare_changes(gconstpointer a, gconstpointer b)
{
    return MP_COMPARE(((const struct change *)a)->time_ns, ((const struct change *)b)->time_ns);
}

static int64_t summary_level(sqlite3 *db, const struct mp_pool_curve *pool, int64_t time_ns, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT live_bytes FROM pool_intervals WHERE pool_id = %lld AND time_ns = %lld",
                          (long long)pool->id, (long long)time_ns);
}

static void move_level(struct mp_pool_curve *pool, int64_t *level, const struct change *change,
                       const struct mp_viewport *view)
{
    mp_add(level, change->bytes);
    if (change->time_ns <= view->to_ns)
        add_point(pool->curve, view, change->time_ns, (double)*level, (double)*level);
}

/*
 * Starts from the summary's levels, which spares a look at every live block, and tells whether the changes
 * lead to its levels at the other end. They do not where a tag moved an older block, since single events
 * know only a block's last pool.
 */
static bool replay(mp_memory_curves *curves, GArray *changes, struct stretch stretch, sqlite3 *db,
                   const struct mp_viewport *view, GError **error)
{
    int64_t levels[MP_CURVE_POOLS] = {0};
    for (guint i = 0; i < curves->count; i++) {
        struct change start = {stretch.from_ns, summary_level(db, &curves->pools[i], stretch.from_ns, error),
                               i, false};
        move_level(&curves->pools[i], &levels[i], &start, view);
    }
    g_array_sort(changes, compare_changes);
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = &g_array_index(changes, struct change, i);
        if (!change->tracked)
            move_level(&curves->pools[0], &levels[0], change, view);
        if (change->curve < curves->count)
            move_level(&curves->pools[change->curve], &levels[change->curve], change, view);
    }
    for (guint i = 0; i < curves->count; i++) {
        if (levels[i] != summary_level(db, &curves->pools[i], stretch.to_ns, error))
            return false;
    }
    return true;
}

mp_memory_curves *mp_memory_curves_exact(struct mp_capture *capture, const struct mp_viewport *view,
                                         GError **error)
{
    sqlite3 *db = mp_capture_db(capture);
    struct stretch stretch = stretch_around(db, view, error);
    /* At the run's mean rate: this only spares a scan that would be given up. */
    bool promising = mp_sql_integer(
        db, error,
        "SELECT sample_bytes IS NULL AND coalesce(dropped_before_ns, 0) <= %lld AND"
        " (SELECT 2 * total(total_count) FROM pools) * (%lld - %lld)"
        " <= 1.0 * %d * duration_ns FROM capture",
        (long long)stretch.from_ns, (long long)stretch.to_ns, (long long)stretch.from_ns, MOST_EXACT_CHANGES);
    g_autoptr(mp_scope) everything = promising ? mp_scope_new(capture, NULL, error) : NULL;
    if (!everything)
        return NULL;
    /* Frees are far quicker to find, but the blocks of a process that ends go without one. */
    bool process_ends =
        mp_sql_integer(db, error, "SELECT count(*) FROM processes WHERE end_ns >= %lld AND end_ns < %lld",
                       (long long)stretch.from_ns, (long long)stretch.to_ns);
    enum mp_allocation_column ending = process_ends ? MP_ALLOCATION_END_NS : MP_ALLOCATION_FREE_NS;
    mp_memory_curves *curves = empty_curves(db, error);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    if (collect_changes(changes, curves, everything, stretch, MP_ALLOCATION_ALLOC_NS, error) &&
        collect_changes(changes, curves, everything, stretch, ending, error) &&
        replay(curves, changes, stretch, db, view, error))
        return curves;
    mp_memory_curves_free(curves);
    return NULL;
}
