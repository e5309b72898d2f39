/* The frame, or the call of a zone, that allocated the most. `measure` is bytes or count. */
#ifndef MP_ANALYSIS_BUSIEST_H
#define MP_ANALYSIS_BUSIEST_H

#include "query/analysis/totals.h"

struct mp_busiest {
    int64_t limit;       /* set by the caller; the rest starts at 0 */
    int64_t count, over; /* how many there were, and how many went over the limit */
    int64_t value, frame, start_ns, end_ns;
    int64_t process_id;          /* of a frame */
    int64_t thread_id, fiber_id; /* of a zone; the second is 0 on a thread's own track */
};

/* Among the finished frames from `first_frame` on that start in the window. Having none is an error. */
bool mp_busiest_frame(const mp_scope *scope, enum mp_measure measure, int64_t first_frame,
                      struct mp_busiest *busiest, GError **error);

/* The same for the calls of the scope's zone, each with the zones inside it. */
bool mp_busiest_zone(const mp_scope *scope, enum mp_measure measure, int64_t first_frame,
                     struct mp_busiest *busiest, GError **error);

/* What it allocated, as mp_caller_totals gives it. */
GArray *mp_busiest_callers(const mp_scope *scope, enum mp_measure measure, const struct mp_busiest *busiest,
                           GError **error);

#endif
