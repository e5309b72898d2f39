/* How the time of frames divides among their top zones. */
#ifndef MP_ANALYSIS_FRAME_PARTS_H
#define MP_ANALYSIS_FRAME_PARTS_H

#include "query/analysis/series.h"
#include "query/tables/capture.h"

struct mp_frame_part {
    uint32_t label;
    int depth;
    int64_t ns;
};

struct mp_divided_frame {
    int64_t start_ns, end_ns;
    GArray *parts; /* struct mp_frame_part, by depth and then by label */
};

/*
 * These two take a GArray of struct mp_divided_frame in order of time, and set their `parts`, which the
 * caller frees. A frame's parts are its outermost zones. If there is only one, the parts are those inside it
 * and its self time, and so on for a few levels.
 */

/* By the CPU zones of one threads.id, but for those of fibers, as far as they overlap a frame. */
void mp_frames_divide_by_thread(GArray *frames, struct mp_capture *capture, int64_t thread_id,
                                mp_labels *labels, GError **error);

/* By the zones of one owner of the GPU series that were submitted in a frame. */
void mp_frames_divide_by_gpu(GArray *frames, sqlite3 *db, const struct mp_series_owner *lane,
                             mp_labels *labels, GError **error);

#endif
