/*
 * The tracks that the zones of fibers lie on, which are the rows of `fibers`. The first named fibers of a
 * process keep theirs. All others take turns on shared ones, so a fiber for each job needs no more tracks
 * than there are jobs under way at once.
 */
#ifndef MP_TIMING_FIBER_TRACKS_H
#define MP_TIMING_FIBER_TRACKS_H

#include <glib.h>

#include "core/store/store.h"

struct mp_fiber_track {
    uint32_t id, depth; /* 0 until it has a row */
    char *name;         /* NULL for a shared one without a row */
    bool is_shared;
    struct mp_fiber *holder; /* the last that took it, or NULL; fibers.c looks after that */
    uint64_t idle_since_ns;
    GList in_idle; /* its data is NULL unless it is idle */
};

/* Zero but for the process is empty. */
struct mp_fiber_tracks {
    uint32_t process_id;
    uint32_t named_count, shared_count, numbered_count;
    GSList *all;
    GQueue idle; /* shared ones, the longest idle first */
};

/* NULL if the process has too many. */
struct mp_fiber_track *mp_fiber_tracks_add_named(struct mp_fiber_tracks *tracks, const char *name);

/* A shared one that has had no zone since that time. */
struct mp_fiber_track *mp_fiber_tracks_take(struct mp_fiber_tracks *tracks, uint64_t since_ns);

/* Others may take a shared one between these two. */
void mp_fiber_tracks_release(struct mp_fiber_tracks *tracks, struct mp_fiber_track *track, uint64_t time_ns);
void mp_fiber_tracks_take_back(struct mp_fiber_tracks *tracks, struct mp_fiber_track *track);

/* It has a zone at that depth. `*last_id` is the capture's. */
void mp_fiber_track_write(struct mp_fiber_tracks *tracks, struct mp_fiber_track *track,
                          struct mp_store *store, uint32_t *last_id, uint32_t depth);

void mp_fiber_tracks_clear(struct mp_fiber_tracks *tracks);

#endif
