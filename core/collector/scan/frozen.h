/* A process as it stood at one moment, in a form that can be read for as long as a scan takes. */
#ifndef MP_SCAN_FROZEN_H
#define MP_SCAN_FROZEN_H

#include <glib.h>
#include <sys/types.h>

#include "wire/exit_state.h"

/* Nothing in it changes. The arrays and the words may be NULL; the scan frees those that are not. */
struct mp_frozen_process {
    pid_t pid;      /* in the collector's pid namespace, as is the next */
    pid_t copy_pid; /* of a copy of its memory, or 0 if the process itself stands still */
    pid_t own_pid;  /* in its own pid namespace */

    /* If `state.tid` is not 0, that thread waits in the shim, and `state.caller` stands for its registers. */
    struct mp_exit_state state;
    GArray *threads; /* of struct mp_stopped_thread: all the others */

    /* Both of uint64_t, and taken while it stood still. Without the first, the scan asks /proc itself. */
    GArray *kernel_words;   /* from mp_kernel_roots_read */
    GArray *uncopied_words; /* what may be pointers in memory that the copy lacks */

    const char *doubt; /* why a block that is not reached need not be lost, or NULL */

    /* Called once, from any thread, as soon as its memory is no longer needed. May be NULL. */
    void (*release)(void *context);
    void *context;
};

/* Frees the arrays. */
static inline void mp_frozen_process_clear(struct mp_frozen_process *frozen)
{
    g_clear_pointer(&frozen->threads, g_array_unref);
    g_clear_pointer(&frozen->kernel_words, g_array_unref);
    g_clear_pointer(&frozen->uncopied_words, g_array_unref);
}

#endif
