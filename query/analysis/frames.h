/* The frames of one process and frame set, and who allocates in them. */
#ifndef MP_ANALYSIS_FRAMES_H
#define MP_ANALYSIS_FRAMES_H

#include "query/analysis/scope.h"

struct mp_frame {
    int64_t number, start_ns, duration_ns;
    struct mp_amount allocated; /* the chosen blocks */
};

typedef struct mp_frames {
    GArray *rows;       /* struct mp_frame: those that start in the window, in order */
    mp_scope scope;     /* narrowed to the frames' process; the scope that it came from must outlive it */
    bool is_summarized; /* whether the sites' streaks speak of exactly these frames */
} mp_frames;

/* `set` is NULL for the main set. An unknown set is an error that lists the others. */
mp_frames *mp_frames_read(const mp_scope *scope, const char *set, GError **error);
void mp_frames_free(mp_frames *frames);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_frames, mp_frames_free)

/* The named sets, joined by commas, or NULL. */
char *mp_frame_set_names(sqlite3 *db, GError **error);

/* The scope of one frame, which lasts as long as `frames`. */
mp_scope mp_frame_scope(const mp_frames *frames, const struct mp_frame *frame);

struct mp_steady_site {
    int64_t pool_id, stack_id;
    double count_per_frame, bytes_per_frame; /* means over the last few frames */
};

/* A GArray of the sites that allocate in every frame after the first `warmup`, highest count first. */
GArray *mp_steady_sites(const mp_frames *frames, guint warmup, GError **error);

#endif
