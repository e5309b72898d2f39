/* What the program says about its blocks: tags, and the blocks of its own allocators. */
#ifndef MP_COLLECTOR_TRACKED_H
#define MP_COLLECTOR_TRACKED_H

#include "core/collector/processes.h"

/* A process's own blocks in one pool. */
struct mp_tracked_pool {
    struct mp_table blocks;
    bool has_adopted; /* the pool may also hold heap blocks that were reported to it */
};

void mp_tracked_pool_free(void *tracked_pool);

void mp_tracked_allocate(struct mp_ledger *ledger, const struct mp_event *event);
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
