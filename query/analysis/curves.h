/* Values over time, with at most one point for each pixel. A curve is a GArray of struct mp_point. */
#ifndef MP_ANALYSIS_CURVES_H
#define MP_ANALYSIS_CURVES_H

#include "query/analysis/series.h"

/* `last` holds until the next point. The first point may lie before the view, to give its starting value. */
struct mp_point {
    int64_t time_ns;
    double last, low, high;
};

GArray *mp_plot_curve(const struct mp_series_owner *plot, const struct mp_viewport *view);
GArray *mp_rss_curve(sqlite3 *db, const struct mp_viewport *view, GError **error);

enum { MP_CURVE_POOLS = 25 };

/* The whole heap, with id 0 and no name, and then the pools with the highest peaks, the highest first. */
typedef struct mp_memory_curves {
    guint count;
    struct mp_pool_curve {
        int64_t id;
        char *name;
        GArray *curve;
        double peak_bytes; /* of a pool, if it is known; otherwise infinity */
    } pools[MP_CURVE_POOLS];
} mp_memory_curves;

/* Whole intervals of the summary tier: from_ns < t <= to_ns. */
struct mp_stretch {
    int64_t from_ns, to_ns;
};

struct mp_stretch mp_stretch_around(sqlite3 *db, const struct mp_viewport *view, GError **error);

/* From the summary tier: quick, with a point for each of its intervals. */
mp_memory_curves *mp_memory_curves_by_interval(sqlite3 *db, const struct mp_viewport *view, GError **error);

/* With the pools, but no points. */
mp_memory_curves *mp_memory_curves_new(sqlite3 *db, GError **error);

/* Call after adding points. One may fall between a malloc and its tag, which no pool's peak counts. */
void mp_memory_curves_cap(mp_memory_curves *curves);

void mp_memory_curves_free(mp_memory_curves *curves);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_memory_curves, mp_memory_curves_free)

#endif
