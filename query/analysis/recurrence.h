/* Whether something happens in every nth frame. */
#ifndef MP_ANALYSIS_RECURRENCE_H
#define MP_ANALYSIS_RECURRENCE_H

#include <glib.h>

/* It begins as zeros. Its size grows with the number of different gaps, not with that of frames. */
struct mp_recurrence {
    guint count;      /* of frames in which it happened */
    guint after_last; /* the index of the last of those, plus 1 */
    /* The rest is private. */
    guint run_gap, run_count; /* the latest gaps, which are equal, and are not in `gaps` yet */
    GArray *gaps;
};

void mp_recurrence_end_run(struct mp_recurrence *recurrence);

/* Frames come in order, and may be repeated. */
static inline void mp_recurrence_add(struct mp_recurrence *recurrence, guint frame)
{
    guint gap = frame + 1 - recurrence->after_last;
    if (!gap)
        return;
    recurrence->after_last = frame + 1;
    if (recurrence->count++ == 0)
        return;
    if (G_UNLIKELY(gap != recurrence->run_gap))
        mp_recurrence_end_run(recurrence);
    recurrence->run_gap = gap;
    recurrence->run_count++;
}

/*
 * The n, from 2 on, or 0. It is the median gap. Four gaps in five must be within a tenth of it, as those of a
 * timer are, or all equal to it where there are only two or three. They must span half of the frames.
 */
guint mp_recurrence_period(struct mp_recurrence *recurrence, guint frame_count);

void mp_recurrence_clear(void *recurrence);

#endif
