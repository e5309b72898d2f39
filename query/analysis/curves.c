#include "query/analysis/curves.h"

#include <math.h>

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

struct mp_stretch mp_stretch_around(sqlite3 *db, const struct mp_viewport *view, GError **error)
{
    static const char last_by[] = "SELECT max(time_ns) FROM heap_timeline WHERE time_ns <= %lld";
    static const char first_from[] = "SELECT min(time_ns) FROM heap_timeline WHERE time_ns >= %lld";
    int64_t to_ns = mp_sql_integer(db, error, first_from, (long long)view->to_ns);
    return (struct mp_stretch){mp_sql_integer(db, error, last_by, (long long)view->from_ns),
                               to_ns ? to_ns : mp_sql_integer(db, error, last_by, (long long)view->to_ns)};
}

mp_memory_curves *mp_memory_curves_new(sqlite3 *db, GError **error)
{
    mp_memory_curves *curves = g_new0(mp_memory_curves, 1);
    curves->pools[curves->count++] = (struct mp_pool_curve){.curve = new_curve(), .peak_bytes = INFINITY};
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error,
        "SELECT pool_id, pool, coalesce(peak_bytes, 9e999) FROM pools ORDER BY peak_bytes DESC, pool_id");
    while (curves->count < MP_CURVE_POOLS && mp_sql_next(row, error))
        curves->pools[curves->count++] =
            (struct mp_pool_curve){sqlite3_column_int64(row, 0), g_strdup(mp_sql_text(row, 1)), new_curve(),
                                   sqlite3_column_double(row, 2)};
    return curves;
}

void mp_memory_curves_cap(mp_memory_curves *curves)
{
    for (const struct mp_pool_curve *pool = curves->pools; pool < curves->pools + curves->count; pool++) {
        for (guint i = 0; i < pool->curve->len; i++) {
            struct mp_point *point = &g_array_index(pool->curve, struct mp_point, i);
            point->last = MIN(point->last, pool->peak_bytes);
            point->low = MIN(point->low, pool->peak_bytes);
            point->high = MIN(point->high, pool->peak_bytes);
        }
    }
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
    mp_memory_curves *curves = mp_memory_curves_new(db, error);
    struct mp_stretch stretch = mp_stretch_around(db, view, error);
    for (struct mp_pool_curve *pool = curves->pools; pool < curves->pools + curves->count; pool++) {
        add_point(pool->curve, view, 0, 0, 0);
        read_points(pool->curve,
                    mp_sql_prepare(db, error,
                                   "SELECT time_ns, live_bytes, peak_bytes FROM pool_intervals"
                                   " WHERE pool_id = %lld AND time_ns BETWEEN %lld AND %lld ORDER BY 1",
                                   (long long)pool->id, (long long)stretch.from_ns, (long long)stretch.to_ns),
                    view, error);
    }
    mp_memory_curves_cap(curves);
    return curves;
}
