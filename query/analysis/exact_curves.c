#include "query/analysis/exact_curves.h"

#include "query/analysis/capture_facts.h"
#include "query/analysis/gauges.h"
#include "query/analysis/tracked.h"

enum { MOST_EXACT_CHANGES = 1 << 20 };

/* Adds a point to each curve that has changed since its last, or that has none. */
static void add_points(mp_memory_curves *curves, mp_gauges *gauges, bool is_in_view)
{
    for (const struct mp_pool_curve *pool = curves->pools; pool < curves->pools + curves->count; pool++) {
        struct mp_gauge_interval levels = mp_gauges_close_interval(gauges, pool->id);
        struct mp_point point = {levels.changed_ns, (double)levels.last_bytes,
                                 (double)(is_in_view ? levels.low_bytes : levels.last_bytes),
                                 (double)(is_in_view ? levels.peak_bytes : levels.last_bytes)};
        GArray *curve = pool->curve;
        if (curve->len == 0 || g_array_index(curve, struct mp_point, curve->len - 1).time_ns < point.time_ns)
            g_array_append_val(curve, point);
    }
}

/* False if there are more than `most_changes`. */
static bool draw(mp_memory_curves *curves, mp_gauges *gauges, const struct mp_viewport *view,
                 int64_t most_changes)
{
    int64_t changes = mp_gauges_advance(gauges, view->from_ns - 1);
    add_points(curves, gauges, false);
    for (int64_t next_ns; (next_ns = mp_gauges_next_ns(gauges)) <= view->to_ns && next_ns < INT64_MAX;) {
        int64_t rest_of_pixel_ns = view->pixel_ns - 1 - next_ns % view->pixel_ns;
        changes += mp_gauges_advance(gauges, next_ns + MIN(rest_of_pixel_ns, view->to_ns - next_ns));
        add_points(curves, gauges, true);
        if (changes > most_changes)
            return false;
    }
    return true;
}

static bool fill_exactly(mp_memory_curves *curves, const mp_scope *scope, struct mp_stretch stretch,
                         const struct mp_viewport *view, GError **error)
{
    g_autoptr(mp_gauges) gauges = mp_gauges_begin_recorded(scope, stretch.from_ns, stretch.to_ns, error);
    if (!draw(curves, gauges, view, MOST_EXACT_CHANGES))
        return false;
    mp_memory_curves_cap(curves);
    return mp_gauges_end_as_recorded(gauges);
}

mp_memory_curves *mp_memory_curves_exact(struct mp_capture *capture, const struct mp_viewport *view,
                                         GError **error)
{
    sqlite3 *db = mp_capture_db(capture);
    struct mp_stretch stretch = mp_stretch_around(db, view, error);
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
    mp_memory_curves *curves = mp_memory_curves_new(db, error);
    if (fill_exactly(curves, everything, stretch, view, error))
        return curves;
    mp_memory_curves_free(curves);
    return NULL;
}

bool mp_memory_curves_can_leave_out_tracked(sqlite3 *db, GError **error)
{
    return !mp_capture_facts_read(db, error).dropped_before_ns;
}

void mp_memory_curves_leave_out_tracked(mp_memory_curves *curves, struct mp_capture *capture,
                                        const struct mp_viewport *view, GError **error)
{
    sqlite3 *db = mp_capture_db(capture);
    g_autoptr(GHashTable) tracked_pools = mp_tracked_pools(db, error);
    g_autoptr(GString) ids = g_string_new(NULL);
    mp_memory_curves mixed = {0}; /* shares its points with `curves` */
    for (guint i = 1; i < curves->count; i++) {
        if (mp_tracked_share_of(tracked_pools, curves->pools[i].id) != MP_TRACKED_SOME)
            continue;
        g_string_append_printf(ids, "%s%lld", mixed.count > 0 ? "," : "", (long long)curves->pools[i].id);
        mixed.pools[mixed.count++] = curves->pools[i];
    }
    if (mixed.count == 0 || !mp_memory_curves_can_leave_out_tracked(db, error))
        return;
    g_autoptr(mp_scope) scope = mp_scope_new(capture, &(struct mp_criteria){.untracked = true}, error);
    if (!scope)
        return;
    scope->pool_ids = g_strdup(ids->str);
    scope->from_ns = MAX(view->from_ns, 1) - 1;
    scope->to_ns = MIN(view->to_ns, INT64_MAX - 1) + 1;
    for (guint i = 0; i < mixed.count; i++)
        g_array_set_size(mixed.pools[i].curve, 0);
    g_autoptr(mp_gauges) gauges = mp_gauges_begin(scope, error);
    draw(&mixed, gauges, view, INT64_MAX);
}
