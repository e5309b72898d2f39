/* Rows of time spans, and their level of detail: spans too small to tell apart merge into counted runs. */
#ifndef MP_ANALYSIS_SPANS_H
#define MP_ANALYSIS_SPANS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "query/analysis/labels.h"

/* A stretch of time on a screen. Both ends are included. */
struct mp_viewport {
    int64_t from_ns, to_ns;
    int64_t pixel_ns; /* at least 1 */
};

/* Appends " AND ...": a row's start_ns and duration_ns overlap from_ns <= t < to_ns. */
void mp_where_overlapping(GString *sql, int64_t from_ns, int64_t to_ns);

/* Spans shorter than this merge, unless as much lies between them. */
int64_t mp_viewport_resolution_ns(const struct mp_viewport *view);

/* With a count above 1 it is a run of several, and has the id and label of the first. */
struct mp_time_span {
    int64_t start_ns, end_ns;
    int64_t busy_ns; /* the sum of their durations */
    int64_t id;
    uint32_t count;
    uint32_t label;
};

/* Spans in order of time. */
struct mp_lane {
    int64_t owner; /* a thread, say */
    int64_t depth;
    GArray *spans;
};

typedef struct mp_lane_set {
    GPtrArray *all; /* struct mp_lane */
    GHashTable *by_position;
} mp_lane_set;

mp_lane_set *mp_lane_set_new(void);
void mp_lane_set_free(mp_lane_set *lanes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_lane_set, mp_lane_set_free)

/* Adds the lane if it is new. */
struct mp_lane *mp_lane_set_get(mp_lane_set *lanes, int64_t owner, int64_t depth);

static inline bool mp_span_is_small(const struct mp_time_span *span, int64_t resolution_ns)
{
    return span->count > 1 || span->end_ns - span->start_ns < resolution_ns;
}

/*
 * Adds a span after the others. Returns its copy, or NULL if it was merged into the last one, which it
 * never is if that one ended by `barrier_ns`.
 */
static inline struct mp_time_span *mp_lane_add(struct mp_lane *lane, const struct mp_time_span *span,
                                               int64_t resolution_ns, int64_t barrier_ns)
{
    GArray *spans = lane->spans;
    struct mp_time_span *last =
        spans->len > 0 ? &g_array_index(spans, struct mp_time_span, spans->len - 1) : NULL;
    if (last && last->end_ns > barrier_ns && span->start_ns - last->end_ns < resolution_ns &&
        mp_span_is_small(last, resolution_ns) && mp_span_is_small(span, resolution_ns)) {
        last->end_ns = MAX(last->end_ns, span->end_ns);
        last->busy_ns += span->busy_ns;
        last->count += span->count;
        return NULL;
    }
    g_array_append_vals(spans, span, 1);
    return &g_array_index(spans, struct mp_time_span, spans->len - 1);
}

/*
 * Adds to `shown` those spans of `lanes` that are in view, end between the two times (both included), and
 * whose owner is a key of `owners` (made by g_int64_hash).
 */
void mp_lane_set_show(mp_lane_set *shown, const mp_lane_set *lanes, GHashTable *owners,
                      const struct mp_viewport *view, int64_t first_end_ns, int64_t last_end_ns);

#endif
