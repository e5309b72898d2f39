/* What threads hold: their registers, their storage, and the parts of their stacks that are in use. */
#ifndef MP_SCAN_THREAD_ROOTS_H
#define MP_SCAN_THREAD_ROOTS_H

#include "core/collector/scan/block_index.h"
#include "core/collector/scan/heap_graph.h"
#include "core/collector/scan/remote_unwinder.h"

struct mp_scanned_thread {
    pid_t tid; /* 0 if it has ended */
    uint64_t thread_pointer;
    struct mp_frame_registers frame; /* the innermost that counts; its sp is 0 if that is not known */
    struct mp_span stack;            /* its own, whole */
    guint words_end;                 /* its words follow those of the thread before */
};

/* Memory that is a root. */
struct mp_thread_memory {
    struct mp_span span;
    enum mp_root_kind kind;
    uint32_t thread; /* its number, from 1; or 0 */
};

struct mp_thread_roots {
    GArray *threads; /* of struct mp_scanned_thread */
    GArray *memory;  /* of struct mp_thread_memory */
    GArray *words;   /* of uint64_t */
    GArray
        *at_hand; /* of uint64_t: the registers and innermost frames of the threads that were not waiting */
    GArray *stack_pointers; /* of uint64_t: where each thread runs, and where signals interrupted it */

    /* Arrays of struct mp_span. */
    GArray *stacks;   /* the own stack of each running thread, whole */
    GArray *dead;     /* merged: what holds nothing, though it lies in a root or a block */
    GArray *reserved; /* merged: all that glibc keeps for threads, also for ended ones */
};

void mp_thread_roots_init(struct mp_thread_roots *roots, const struct mp_scan_job *job,
                          const struct mp_block_index *index);
void mp_thread_roots_destroy(struct mp_thread_roots *roots);

/* Adds the threads to the job's heap graph, which has its roots. */
void mp_thread_roots_describe(const struct mp_thread_roots *roots, const struct mp_scan_job *job);

#endif
