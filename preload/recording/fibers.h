/*
 * Which fiber a thread runs. A fiber is known by a key: the hash of its name, or of where its context began.
 * The thread's own stack has a key too. While a named fiber is entered, switches of context leave it entered.
 */
#ifndef MP_PRELOAD_RECORDING_FIBERS_H
#define MP_PRELOAD_RECORDING_FIBERS_H

#include "preload/recording/rings.h"

/* What runs on one stack, as its saved context keeps it. */
struct mp_fiber_state {
    uint64_t key;    /* never 0 */
    uint64_t scopes; /* from mp_pool_scopes_save */
};

/* As memprof_fiber_enter and memprof_fiber_leave. */
void mp_fibers_enter(const char *name);
void mp_fibers_leave(void);

/* Of the context that the thread is in. */
struct mp_fiber_state mp_fibers_state(void);

uint64_t mp_fibers_own_key(void);

/* Of the named fiber if one is entered, or else of the context. */
uint64_t mp_fibers_running_key(void);

/* The thread goes on in another context. `facts` are of enum mp_switch_fact. */
void mp_fibers_switch(struct mp_fiber_state next, unsigned facts);

/* What passed for the thread's own stack is the fiber with that key, which was running before the recording.
 */
void mp_fibers_recognize(uint64_t key);

/* The collector hears of switches only once the process has a zone. Call this before its first begins. */
void mp_fibers_announce_zones(void);
bool mp_fibers_have_zones(void);

/* Tells the collector the thread's fiber, if that has missed it. The ring has been entered. */
void mp_fibers_refresh(struct mp_thread_state *thread);

#endif
