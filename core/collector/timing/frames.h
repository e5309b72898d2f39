/* A process's frames and named frame sets. */
#ifndef MP_TIMING_FRAMES_H
#define MP_TIMING_FRAMES_H

#include <memprof.h>

#include "core/base/amount.h"
#include "core/collector/problems.h"
#include "wire/swaps.h"

struct mp_frame_sets *mp_frame_sets_new(struct mp_store *store, struct mp_problems *problems,
                                        uint32_t process_id, uint64_t start_ns);
void mp_frame_sets_free(struct mp_frame_sets *sets);

/* Where a mark comes from: an enum mp_swap, or one of these. */
enum { MP_MARKED_BY_PROGRAM = MP_SWAPS, MP_MARKED_BY_FRAME_ON };

struct mp_frame_mark {
    unsigned source;
    uint64_t window;      /* of a swap */
    const char *frame_on; /* the function of --frame-on, or NULL */
    const char *set;      /* from the name cache; NULL for the main set */
    enum memprof_frame_edge edge;
    struct mp_amount allocated; /* by the process so far */
    uint64_t time_ns;
    uint64_t resumed_ns; /* the end of the latest pause, or 0 */
};

/*
 * Returns the number of the frame that the set is then in. In the main set, --frame-on overrules the
 * program's own marks, and those overrule swaps.
 */
uint64_t mp_frame_sets_mark(struct mp_frame_sets *sets, const struct mp_frame_mark *mark);

#endif
