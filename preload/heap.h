/* What every allocation hook does around its real call. All of it is inlined, to see the hook's caller. */
#ifndef MP_PRELOAD_HEAP_H
#define MP_PRELOAD_HEAP_H

#include "preload/note.h"
#include "preload/real.h"
#include "preload/rules.h"
#include "preload/sampling.h"
#include "preload/stack.h"
#include "preload/startup.h"

/* The name id of the thread's pool scope, or 0. */
extern __thread uint32_t mp_pool_scope;

MP_INLINE void mp_heap_write(struct mp_thread *thread, enum mp_record_kind kind, const void *block,
                             size_t size, uint32_t pool, uint32_t flavor)
{
    uint64_t stamp = mp_ordered_stamp();
    struct mp_frame frame = mp_first_frame();
    uint32_t slot = mp_stack_slot(thread, frame.ip, frame.sp, frame.fp, pool, flavor);
    uint64_t *record = thread->cursor;
    record[0] = stamp | kind;
    record[1] = (uintptr_t)block;
    record[2] = (uint64_t)size << MP_SLOT_BITS | slot;
    mp_thread_publish(thread, record + 3);
}

/* Before the real call, for a block that mp_sampling_skips did not pass over. NULL: it is not recorded. */
MP_INLINE struct mp_thread *mp_heap_before_allocation(size_t size)
{
    struct mp_thread *thread = mp_thread_enter(MP_TO_ALLOCATE);
    if (MP_UNLIKELY(mp_sampled_counts) && thread && !mp_sampling_chooses(size)) {
        mp_thread_leave(thread);
        return NULL;
    }
    return thread;
}

/* After the real call. Returns `block`. */
MP_INLINE void *mp_heap_after_allocation(struct mp_thread *thread, void *block, size_t size, uint32_t flavor)
{
    if (MP_UNLIKELY(!thread))
        return block;
    if (MP_LIKELY(block)) {
        if (MP_UNLIKELY(mp_sampled_counts))
            mp_sampling_remember(block);
        mp_heap_write(thread, MP_RECORD_ALLOC, block, size, mp_pool_scope, flavor);
    }
    mp_thread_leave(thread);
    return block;
}

/* The body of a hook: records the block that the expression `call` gives, and has it as its value. */
#define MP_ALLOCATE(size, flavor, call) \
    __extension__({ \
        struct mp_thread *thread_ = mp_sampling_skips(size) ? NULL : mp_heap_before_allocation(size); \
        mp_heap_after_allocation(thread_, call, size, flavor); \
    })

/* Records a release. After the real call, pass the result to mp_heap_after_release. */
MP_INLINE struct mp_thread *mp_heap_before_release(const void *block, enum mp_record_kind kind)
{
    if (MP_UNLIKELY(mp_sampled_counts) && !mp_sampling_forget(block))
        return NULL;
    struct mp_thread *thread = mp_thread_enter(MP_TO_RELEASE);
    if (MP_LIKELY(thread))
        mp_thread_write(thread, mp_ordered_stamp() | kind, (uintptr_t)block);
    return thread;
}

MP_INLINE void mp_heap_after_release(struct mp_thread *thread)
{
    if (MP_LIKELY(thread))
        mp_thread_leave(thread);
}

/* A resize is a release, by MP_RECORD_RESIZE_BEGIN, and then this. It returns `block`. */
MP_INLINE void *mp_heap_after_resize(struct mp_thread *thread, const void *old, void *block, size_t size,
                                     uint32_t flavor)
{
    if (MP_UNLIKELY(!thread)) {
        /* The old block was not sampled, but the new one may be. */
        bool candidate = mp_sampled_counts && block && !mp_sampling_skips(size);
        return mp_heap_after_allocation(candidate ? mp_heap_before_allocation(size) : NULL, block, size,
                                        flavor);
    }
    bool paused = thread->open_gate == MP_GATE_CLOSED;
    const void *recorded = paused ? NULL : block;
    if (MP_UNLIKELY(mp_sampled_counts)) {
        if (recorded && (mp_sampling_skips(size) || !mp_sampling_chooses(size)))
            recorded = NULL;
        if (recorded || (!block && size))
            mp_sampling_remember(block ? block : old);
    }
    if (MP_LIKELY(block || !size))
        mp_heap_write(thread, MP_RECORD_RESIZE_END, recorded, size, mp_pool_scope, flavor);
    else
        mp_note_write(thread, MP_NOTE_RESIZE_FAILED, MP_VALUES(0), NULL, 0);
    mp_thread_leave(thread);
    return block;
}

/* What free does, whoever else defines that name. */
void mp_heap_free(void *block);

#endif
