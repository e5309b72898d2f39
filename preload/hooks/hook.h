/* What every allocation hook does around its real call. All of it is inlined, to see the hook's caller. */
#ifndef MP_PRELOAD_HOOKS_HOOK_H
#define MP_PRELOAD_HOOKS_HOOK_H

#include "preload/recording/note.h"
#include "preload/recording/sampling.h"
#include "preload/recording/stack.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"
#include "preload/unwinding/step_cache.h"

/* The name id of the thread's pool scope, or 0. */
extern __thread uint32_t mp_pool_scope;

/* An allocation. Its stack is taken before the real call, whose work then hides the walk's cache misses. */
struct mp_acquisition {
    struct mp_thread_state *thread; /* NULL: it is not recorded */
    uint32_t slot;
};

MP_INLINE struct mp_acquisition mp_hook_acquire(struct mp_thread_state *thread, uint32_t tags)
{
    return (struct mp_acquisition){thread,
                                   MP_LIKELY(thread) ? mp_stack_slot(thread, mp_first_frame(), tags) : 0};
}

MP_INLINE void mp_hook_write(struct mp_acquisition acquisition, enum mp_record_kind kind, const void *block,
                             size_t size)
{
    struct mp_thread_state *thread = acquisition.thread;
    uint64_t stamp = mp_order_stamp(thread);
    uint64_t *record = thread->cursor;
    record[0] = stamp | kind;
    record[1] = (uintptr_t)block;
    record[2] = (uint64_t)size << MP_SLOT_BITS | acquisition.slot;
    mp_thread_publish(thread, record + 3);
    mp_order_published(thread);
}

/*
 * Before the real call, for a block that mp_sampling_skips did not pass over. The commonest hooks know
 * already that `may_sample` is false.
 */
MP_INLINE struct mp_acquisition mp_hook_before_allocation(size_t size, uint32_t entry, bool may_sample)
{
    struct mp_thread_state *thread = mp_thread_enter(MP_TO_ALLOCATE);
    if (may_sample && MP_UNLIKELY(mp_sampling_is_on) && thread && !mp_sampling_chooses(size)) {
        mp_thread_leave(thread);
        thread = NULL;
    }
    return mp_hook_acquire(thread, mp_tags(mp_pool_scope, entry));
}

/* After the real call. Returns `block`. */
MP_INLINE void *mp_hook_after_allocation(struct mp_acquisition acquisition, void *block, size_t size,
                                         bool may_sample)
{
    if (MP_UNLIKELY(!acquisition.thread))
        return block;
    if (MP_LIKELY(block)) {
        if (may_sample && MP_UNLIKELY(mp_sampling_is_on))
            mp_sampling_remember(block);
        mp_hook_write(acquisition, MP_RECORD_ALLOC, block, size);
    }
    mp_thread_leave(acquisition.thread);
    return block;
}

/* Records the block that the expression `call` gives, and has it as its value. */
#define MP_RECORD_CALL(size, entry, may_sample, call) \
    __extension__({ \
        struct mp_acquisition acquisition_ = mp_hook_before_allocation(size, entry, may_sample); \
        mp_hook_after_allocation(acquisition_, call, size, may_sample); \
    })

/* The body of a hook. */
#define MP_ALLOCATE(size, entry, call) \
    (mp_sampling_skips(size) ? (call) : MP_RECORD_CALL(size, entry, true, call))

/* Records a release. After the real call, pass the result to mp_hook_after_release. */
MP_INLINE struct mp_thread_state *mp_hook_before_release(const void *block, enum mp_record_kind kind,
                                                         bool may_sample)
{
    if (may_sample && MP_UNLIKELY(mp_sampling_is_on) && !mp_sampling_forget(block))
        return NULL;
    struct mp_thread_state *thread = mp_thread_enter(MP_TO_RELEASE);
    if (MP_LIKELY(thread)) {
        uint64_t stamp = kind == MP_RECORD_FREE ? mp_order_stamp(thread) : mp_order_timeless_stamp(thread);
        mp_thread_write(thread, stamp | kind, (uintptr_t)block);
        mp_order_published(thread);
    }
    return thread;
}

MP_INLINE void mp_hook_after_release(struct mp_thread_state *thread)
{
    if (MP_LIKELY(thread))
        mp_thread_leave(thread);
}

/* A resize is a release, by MP_RECORD_RESIZE_BEGIN, and then this. It returns `block`. */
MP_INLINE void *mp_hook_after_resize(struct mp_thread_state *thread, const void *old, void *block,
                                     size_t size, uint32_t entry)
{
    if (MP_UNLIKELY(!thread)) {
        /* The old block was not sampled, but the new one may be. */
        return mp_sampling_is_on && block ? MP_ALLOCATE(size, entry, block) : block;
    }
    bool paused = thread->open_gate == MP_GATE_CLOSED;
    const void *recorded = paused ? NULL : block;
    if (MP_UNLIKELY(mp_sampling_is_on)) {
        if (recorded && (mp_sampling_skips(size) || !mp_sampling_chooses(size)))
            recorded = NULL;
        if (recorded || (!block && size))
            mp_sampling_remember(block ? block : old);
    }
    if (MP_LIKELY(block || !size))
        mp_hook_write(mp_hook_acquire(thread, mp_tags(mp_pool_scope, entry)), MP_RECORD_RESIZE_END, recorded,
                      size);
    else
        mp_note_write(thread, MP_NOTE_RESIZE_FAILED, MP_VALUES(0), NULL, 0);
    mp_thread_leave(thread);
    return block;
}

void mp_hook_free_recorded(void *block);
void mp_hook_free_sampled(void *block);

/* What free does, whoever else defines that name. A call that sampling passes over saves no register. */
MP_INLINE void mp_hook_free(void *block)
{
    if (!mp_sampling_is_on)
        mp_hook_free_recorded(block);
    else if (MP_LIKELY(!mp_sampling_count(block) && _r_debug.r_state != RT_DELETE))
        mp_real.free(block);
    else
        mp_hook_free_sampled(block);
}

#endif
