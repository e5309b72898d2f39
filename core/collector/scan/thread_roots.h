/* What threads hold: their registers, their storage, and the parts of their stacks that are in use. */
#ifndef MP_SCAN_THREAD_ROOTS_H
#define MP_SCAN_THREAD_ROOTS_H

#include "core/collector/scan/block_index.h"

/* All but the first two are arrays of struct mp_span. */
struct mp_thread_roots {
    GArray *words;          /* of uint64_t */
    GArray *stack_pointers; /* of uint64_t: where each thread runs, and where signals interrupted it */
    GArray *storage;        /* thread-local, and the stack frames of signal handlers */
    GArray *stacks;         /* the own stack of each running thread, whole */
    GArray *dead;           /* merged: what holds nothing, though it lies in a root or a block */
    GArray *reserved;       /* merged: all that glibc keeps for threads, also for ended ones */
};

void mp_thread_roots_init(struct mp_thread_roots *roots, const struct mp_scan_job *job,
                          const struct mp_block_index *index);
void mp_thread_roots_destroy(struct mp_thread_roots *roots);

#endif
