/* From a call stack and a pool to the small number that an allocation's record carries. */
#ifndef MP_PRELOAD_RECORDING_STACK_H
#define MP_PRELOAD_RECORDING_STACK_H

#include "preload/recording/rings.h"
#include "preload/unwinding/walk.h"

/* What an origin has beside its stack, as one number. */
MP_INLINE uint32_t mp_tags(uint32_t pool, uint32_t entry)
{
    return pool << 16 | entry;
}

/* The slow path of what follows. A frame is passed in parts, so that it stays in registers. */
uint32_t mp_stack_slot_slowly(struct mp_thread_state *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                              uint32_t tags, uint64_t key);

/* A key lives in one of two neighbouring slots. */
MP_INLINE bool mp_stack_find_slot(const struct mp_thread_state *thread, uint64_t key, uint32_t *slot)
{
    *slot = (uint32_t)(key >> thread->origin_shift);
    if (MP_LIKELY(thread->origins[*slot] == key))
        return true;
    *slot ^= 1;
    return thread->origins[*slot] == key;
}

/* The slot that stands for this stack and these tags. If the ring has none yet, writes an origin record. */
MP_INLINE uint32_t mp_stack_slot(struct mp_thread_state *thread, struct mp_unwind_frame frame, uint32_t tags)
{
    uint64_t key = MP_UNLIKELY(thread->is_deep)
                       ? MP_KEY_NEEDS_SHORTCUT
                       : mp_walk(&thread->readable, frame, mp_walk_first_hash(thread->seed, tags), NULL);
    uint32_t slot;
    if (MP_LIKELY(mp_stack_find_slot(thread, key, &slot)))
        return slot;
    return mp_stack_slot_slowly(thread, frame.ip, frame.sp, frame.fp, tags, key);
}

#endif
