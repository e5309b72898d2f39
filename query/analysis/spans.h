/* Rows of time spans, and their level of detail: spans too small to tell apart merge into counted blocks. */
#ifndef MP_ANALYSIS_SPANS_H
#define MP_ANALYSIS_SPANS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A stretch of time on a screen. Both ends are included. */
struct mp_viewport {
    int64_t from_ns, to_ns;
    int64_t pixel_ns; /* at least 1 */
};

/* Spans shorter than this merge, unless as much lies between them. */
int64_t mp_viewport_resolution_ns(const struct mp_viewport *view);

/* With a count above 1 it is a block of several, and has the id and label of the first. */
struct mp_span {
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

struct mp_label {
    const char *name;
    int64_t color; /* negative if there is none */
};

typedef struct mp_lanes {
    GPtrArray *all; /* struct mp_lane */
    GHashTable *by_position;
} mp_lanes;

mp_lanes *mp_lanes_new(void);
void mp_lanes_free(mp_lanes *lanes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_lanes, mp_lanes_free)

/* Adds the lane if it is new. */
struct mp_lane *mp_lanes_get(mp_lanes *lanes, int64_t owner, int64_t depth);

/*
 * Adds a span after the others. Returns its copy, or NULL if it was merged into the last one, which it
 * never is if that one ended by `barrier_ns`.
 */
struct mp_span *mp_lane_add(struct mp_lane *lane, const struct mp_span *span, int64_t resolution_ns,
                            int64_t barrier_ns);

/*
 * Adds to `shown` those spans of `lanes` that are in view, end between the two times (both included), and
 * whose owner is a key of `owners` (made by g_int64_hash).
 */
void mp_lanes_show(mp_lanes *shown, const mp_lanes *lanes, GHashTable *owners, const struct mp_viewport *view,
                   int64_t first_end_ns, int64_t last_end_ns);

/* Names with colours, each kept once. */
typedef struct mp_labels mp_labels;

mp_labels *mp_labels_new(void);
void mp_labels_free(mp_labels *labels);

/* A negative length means up to the NUL. */
uint32_t mp_labels_intern(mp_labels *labels, const char *name, gssize length, int64_t color);
const struct mp_label *mp_labels_get(const mp_labels *labels, uint32_t label);

#endif
