/* From a call stack and a pool to the small number that an allocation's record carries. */
#ifndef MP_PRELOAD_RECORDING_STACK_H
#define MP_PRELOAD_RECORDING_STACK_H

#include "preload/recording/rings.h"
#include "preload/unwinding/short_walk.h"

/* What an origin has beside its stack, as one number. */
MP_INLINE uint32_t mp_tags(uint32_t pool, uint32_t entry)
{
    return pool << 16 | entry;
}

/*
 * The slow paths of mp_stack_slot. A stack frame is passed in parts, so that it stays in registers. `hash` is
 * what mp_short_walk gave: one that has no slot, or 0.
 */
uint32_t mp_stack_slot_by_walk(struct mp_thread_state *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                               uint32_t tags);
uint32_t mp_stack_slot_after_short_walk(struct mp_thread_state *thread, uintptr_t ip, uintptr_t sp,
                                        uintptr_t fp, uint32_t tags, uint64_t hash);
uint32_t mp_stack_slot_checked(struct mp_thread_state *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                               uint32_t tags);

MP_INLINE uint64_t mp_stack_tags_hash(const struct mp_thread_state *thread, uint32_t tags)
{
    return mp_hash_mix(0, thread->seed | tags);
}

MP_INLINE uint32_t mp_stack_slot_by_walker(struct mp_thread_state *thread, struct mp_unwind_frame frame,
                                           uint32_t tags)
{
    uint32_t slot;
    if (MP_LIKELY(mp_walker_recognise(&thread->walker, frame, tags, &thread->origins, &slot)))
        return slot;
    return mp_stack_slot_by_walk(thread, frame.ip, frame.sp, frame.fp, tags);
}

MP_INLINE uint32_t mp_stack_slot_by_short_walk(struct mp_thread_state *thread, struct mp_unwind_frame frame,
                                               uint32_t tags)
{
    uint64_t hash = mp_short_walk(&thread->walker.memory, frame, mp_stack_tags_hash(thread, tags));
    uint32_t slot;
    if (MP_LIKELY(hash && mp_origin_table_find(&thread->origins, hash, &slot)))
        return slot;
    return mp_stack_slot_after_short_walk(thread, frame.ip, frame.sp, frame.fp, tags, hash);
}

/* The slot that stands for this stack and these tags. If the ring has none yet, writes an origin record. */
MP_INLINE uint32_t mp_stack_slot(struct mp_thread_state *thread, struct mp_unwind_frame frame, uint32_t tags)
{
    if (thread->walks == MP_WALKS_WHOLE)
        return mp_stack_slot_by_walker(thread, frame, tags);
    if (MP_LIKELY(thread->walks == MP_WALKS_SHORT))
        return mp_stack_slot_by_short_walk(thread, frame, tags);
    return mp_stack_slot_checked(thread, frame.ip, frame.sp, frame.fp, tags);
}

/* A return address as an origin record holds it. */
uint64_t mp_stack_frame_for_record(uintptr_t ip);

/* Readies a ring's state for the stacks of the calling thread. */
void mp_stack_begin_thread(struct mp_thread_state *thread);

/* Call whenever the epoch changes, and every few thousand events. */
void mp_stack_refresh(struct mp_thread_state *thread);

#endif
