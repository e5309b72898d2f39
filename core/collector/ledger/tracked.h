/* What the program says about its blocks: tags, and the blocks of its own allocators. */
#ifndef MP_COLLECTOR_TRACKED_H
#define MP_COLLECTOR_TRACKED_H

#include "core/collector/ledger/processes.h"

/* A process's own blocks in one pool. */
struct mp_tracked_pool {
    const struct mp_pool *pool;
    struct mp_table blocks;
    GHashTable *adopted; /* the addresses of the heap blocks that were reported to it, and some stale ones */
    guint tidy_count;    /* at this many, the stale ones go */
};

void mp_tracked_pool_free(void *tracked_pool);

void mp_tracked_allocate(struct mp_ledger *ledger, const struct mp_event *event);

/* Says that the pool is about to hold a heap block at `address`, which a discard must find. */
void mp_tracked_adopt(struct mp_ledger *ledger, struct mp_process *process, struct mp_pool *pool,
                      uint64_t address);
void mp_tracked_free(struct mp_ledger *ledger, struct mp_thread *thread, struct mp_pool *pool,
                     uint64_t address, uint64_t time_ns);
void mp_tracked_discard(struct mp_ledger *ledger, struct mp_thread *thread, struct mp_pool *pool,
                        uint64_t time_ns);
void mp_tracked_tag(struct mp_ledger *ledger, struct mp_thread *thread, struct mp_pool *pool,
                    uint64_t address, uint64_t time_ns);

/* When a process stops: ghosts that were never freed go back to the pool they were allocated in. */
void mp_tracked_settle(struct mp_ledger *ledger, struct mp_process *process, uint64_t time_ns);
void mp_tracked_retire(struct mp_ledger *ledger, struct mp_process *process, uint64_t time_ns);

#endif
