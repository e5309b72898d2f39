/* The rings of this process, and the state that goes with each. */
#ifndef MP_PRELOAD_RECORDING_RINGS_H
#define MP_PRELOAD_RECORDING_RINGS_H

#include "preload/session/process.h"
#include "preload/unwinding/walker.h"

/* A thread's own ring as it left it, while it writes to a reserve. */
struct mp_home_ring {
    struct mp_ring *ring; /* NULL while the thread is at home */
    uint64_t *cursor;
    uint64_t lap;
    uint32_t ring_bytes;
    mp_segment_id first_reserve, reserve;
};

/* A ring and what its thread needs to fill it. Zeroed in the child of a fork. */
struct mp_thread_state {
    alignas(64) uint64_t gate; /* see thread.h */
    uint64_t open_gate;
    uint64_t *cursor, *limit;
    uint64_t position_bias; /* from the cursor's address to its position */
    struct mp_ring *ring;
    struct mp_origin_table origins;
    uint32_t zone_token;
    uint64_t seed; /* for hashes: it changes when addresses change their meaning */
    enum { MP_WALKS_WHOLE, MP_WALKS_SHORT, MP_WALKS_CHECKED } walks;
    uint32_t last_excess; /* how many outer stack frames the last origin record left out */

    uint64_t lap, grace_start_ns;
    uint64_t fiber_key; /* the last that this ring has told of; 0 for the thread's own stack */
    uint32_t ring_bytes;
    bool is_unread; /* a working collector has left its ring full for very long */
    struct mp_home_ring home;
    pid_t tid;
    const void *owner;                 /* an address in the thread's TLS; NULL for a signal handler's ring */
    struct mp_thread_state *interrupt; /* for a signal handler that runs while this one is in use */
    struct mp_thread_state *next;
    struct mp_sent_stacks *sent_stacks; /* only where stacks are checked */

    struct mp_walker walker;
};

/* Zeroed in the child of a fork. Changed under mp_process->lock. */
struct mp_ring_list {
    struct mp_thread_state *threads, *next_to_probe;
    uint32_t thread_count;
    uint64_t retry_ns; /* shared memory ran out: when to ask for more */
};

extern struct mp_ring_list *mp_rings;

/* All three need an internal section. Call the second before mp_process_after_fork. */
bool mp_rings_init(void);
void mp_rings_after_fork(void);

/* A ring for the calling thread: a dead thread's, or a new one. NULL if shared memory has run out. */
struct mp_thread_state *mp_rings_claim(const void *owner);

#endif
