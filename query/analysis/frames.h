/* The frames of one process and frame set, and who allocates in them. */
#ifndef MP_ANALYSIS_FRAMES_H
#define MP_ANALYSIS_FRAMES_H

#include "query/analysis/scope.h"

struct mp_frame {
    int64_t number, start_ns, duration_ns;
    struct mp_amount allocated; /* the chosen blocks */
};

/* The first time that is no longer in it. */
int64_t mp_frame_end_ns(const struct mp_frame *frame);

/* A row of `all_frames`. The name of its set, "" for the main one, lasts until the next row is read. */
struct mp_stored_frame {
    const char *set;
    int64_t process_id;
    struct mp_frame frame; /* with all blocks */
};

/* The frames of every set, in the scope's processes, that overlap its window: by set, process and number. */
mp_statement *mp_stored_frames_begin(const mp_scope *scope, GError **error);

/* Those of one set and process that start in the window, in order. */
mp_statement *mp_stored_frames_of_set(const mp_scope *scope, const char *set, int64_t process_id,
                                      GError **error);
bool mp_stored_frames_next(mp_statement *rows, struct mp_stored_frame *stored, GError **error);

typedef struct mp_frames {
    GArray *rows;   /* struct mp_frame: those that start in the window, in order */
    mp_scope scope; /* narrowed to the frames' process; the scope that it came from must outlive it */
    int64_t process_id;
    bool is_summarized; /* whether the sites' streaks speak of exactly these frames */
} mp_frames;

/* `set` is NULL for the main set. An unknown set is an error that lists the others. */
mp_frames *mp_frames_read(const mp_scope *scope, const char *set, GError **error);
void mp_frames_free(mp_frames *frames);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_frames, mp_frames_free)

/* The named sets, joined by commas, or NULL. */
char *mp_frame_set_names(sqlite3 *db, GError **error);

/* Where the frames of the main set end, in words. NULL if the capture does not say. */
char *mp_frame_sources(const mp_frames *frames, GError **error);

/* The scope of one frame, which lasts as long as `frames`. */
mp_scope mp_frame_scope(const mp_frames *frames, const struct mp_frame *frame);

/* The same from the frame at the index `first` to the end of the last. */
mp_scope mp_frames_scope_from(const mp_frames *frames, guint first);

/* The index of the first of the last few frames. */
guint mp_first_recent_frame(const mp_frames *frames, guint warmup);

struct mp_steady_site {
    int64_t pool_id, stack_id;
    double count_per_frame, bytes_per_frame; /* means over those last few frames */
};

/* A GArray of the sites that allocate in every frame after the first `warmup`, highest count first. */
GArray *mp_steady_sites(const mp_frames *frames, guint warmup, GError **error);

struct mp_recurring_site {
    int64_t pool_id, stack_id;
    guint period; /* as from mp_recurrence_period; with 0, it allocates in more than half of the frames */
    guint frame_count; /* in which it allocates */
    struct mp_amount allocated;
};

/* The same for those that allocate in most of those frames, or in every nth, but not in all. */
GArray *mp_recurring_sites(const mp_frames *frames, guint warmup, GError **error);

#endif
