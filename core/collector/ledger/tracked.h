/*
 * What the program says about its blocks: tags, and the blocks of its own allocators.
 *
 * When memprof_track_free ends a block that came from malloc, the free normally follows at once. Until then
 * the block is *unpooled*: it stays in its table with the id 0, and counts nowhere. If it is still there when
 * it would add to a peak, or at the end, it starts again as a new allocation in the pool that it came from.
 */
#ifndef MP_LEDGER_TRACKED_H
#define MP_LEDGER_TRACKED_H

#include "core/collector/ledger/heap.h"

/* One process's. */
struct mp_tracked *mp_tracked_new(void);
void mp_tracked_destroy(struct mp_tracked *tracked);

/* False if it is a heap block, which has moved to the pool. */
bool mp_tracked_allocate(struct mp_heap *heap, const struct mp_event *event);

/* Says that the account's pool is about to hold a heap block at `address`, which a discard must find. */
void mp_tracked_adopt(struct mp_heap *heap, struct mp_process *process, const struct mp_account *account,
                      uint64_t address);

void mp_tracked_free(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id, uint64_t address,
                     uint64_t time_ns);

/* Its account is 0 if the pool has no block of its own there. */
struct mp_block mp_tracked_find(const struct mp_process *process, uint16_t pool_id, uint64_t address);

/* Guesses that the block is in the same pool as the last, or else one of the program's own malloc. */
void mp_tracked_prefetch(const struct mp_process *process, uint64_t address);

/* As mp_tracked_find, and it ends that block unless its id is above `last_id`. */
struct mp_block mp_tracked_release(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id,
                                   uint64_t address, uint64_t last_id, uint64_t time_ns);

/*
 * As mp_tracked_free for a heap block in the pool, unless its id is above `last_id`, or for an ancestor's
 * block. False, with no problem, if there is neither.
 */
bool mp_tracked_release_other(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id,
                              uint64_t address, uint64_t last_id, uint64_t time_ns);

void mp_tracked_discard(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id, uint64_t time_ns);
void mp_tracked_tag(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id, uint64_t address,
                    uint64_t time_ns);

/* Before a thread allocates `size` bytes in a process that has unpooled blocks. */
void mp_tracked_before_allocation(struct mp_heap *heap, struct mp_thread *thread, uint64_t size,
                                  uint64_t time_ns);

/* Starts all unpooled blocks of the thread's process again. */
void mp_tracked_repool(struct mp_heap *heap, struct mp_thread *thread, uint64_t time_ns);

/*
 * The blocks of the process's own allocators, as struct mp_slot. Their order is the same until one changes.
 */
GArray *mp_tracked_list(const struct mp_tracked *tracked);

/* As mp_blocks_trim. It changes that order. */
void mp_tracked_trim(struct mp_tracked *tracked);

/* Whether a forked child has discarded the pool of a block that it inherited, or has another block there. */
bool mp_tracked_has_replaced(struct mp_tracked *tracked, const struct mp_account *account, uint64_t address);

/* Adds a block that the process takes over and has not replaced. */
void mp_tracked_insert(struct mp_tracked *tracked, const struct mp_account *account,
                       const struct mp_slot *slot);

#endif
