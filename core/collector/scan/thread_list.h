/* glibc's descriptors of threads, read from the lists that it keeps for debuggers. */
#ifndef MP_SCAN_THREAD_LIST_H
#define MP_SCAN_THREAD_LIST_H

#include "core/collector/scan/job.h"

struct mp_thread_descriptor {
    uint64_t address, thread_pointer;
    struct mp_span stack; /* all its memory, with the guard and the descriptor; empty for the first thread */
    uint64_t result;      /* what pthread_join would give */
    uint64_t start[3];    /* the words after that, which end with its function and its argument */
    uint64_t tls_vector;  /* an address in the array of its dynamic thread-local storage */
    int32_t tid;          /* not above 0 before the thread starts, and once it has ended */
    bool is_cached;       /* the thread was joined or detached, and its stack waits for another */
};

/* An array of them. */
GArray *mp_thread_list_read(const struct mp_scan_job *job);

#endif
