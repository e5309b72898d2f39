/* What every allocation hook does around its real call. All of it is inlined, to see the hook's caller. */
#ifndef MP_PRELOAD_HOOKS_HOOK_H
#define MP_PRELOAD_HOOKS_HOOK_H

#include "preload/recording/clearing.h"
#include "preload/recording/note.h"
#include "preload/recording/pool_scopes.h"
#include "preload/recording/sampling.h"
#include "preload/recording/stack.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"
#include "preload/unwinding/step_cache.h"

/* Both are set when recording begins. Under --sample the path is MP_FREE_SAMPLED, with stacks or without. */
extern MP_HIDDEN bool mp_free_stacks;
extern MP_HIDDEN enum mp_free_path { MP_FREE_PLAIN, MP_FREE_SAMPLED, MP_FREE_WITH_STACK } mp_free_path;

/* An allocation. Its stack is taken before the real call, whose work then hides the walk's cache misses. */
struct mp_acquisition {
    struct mp_thread_state *thread; /* NULL: it is not recorded */
    uint32_t slot;
    bool is_plain; /* see mp_clear_from */
};

MP_INLINE struct mp_acquisition mp_hook_acquire(struct mp_thread_state *thread, uint32_t tags)
{
    uint16_t entry = (uint16_t)tags;
    bool is_plain = entry < MP_ENTRY_ARENA && !mp_entry_point(entry).is_aligned;
    uint32_t slot = MP_LIKELY(thread) ? mp_stack_slot(thread, mp_first_frame(), tags) : 0;
    return (struct mp_acquisition){thread, slot, is_plain};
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

/*
 * After the real call. It clears the block beyond the `zeroed_bytes` that the allocator has, and returns it.
 */
MP_INLINE void *mp_hook_after_allocation(struct mp_acquisition acquisition, void *block, size_t size,
                                         size_t zeroed_bytes, bool may_sample)
{
    if (MP_UNLIKELY(!acquisition.thread))
        return block;
    if (MP_UNLIKELY(!block)) {
        mp_thread_leave(acquisition.thread);
        return NULL;
    }
    if (may_sample && MP_UNLIKELY(mp_sampling_is_on))
        mp_sampling_remember(block);
    mp_hook_write(acquisition, MP_RECORD_ALLOC, block, size);
    mp_thread_leave(acquisition.thread);
    if (!zeroed_bytes)
        return mp_clear_new(block, size, acquisition.slot, acquisition.is_plain);
    /* glibc's calloc clears all that is usable. */
    return mp_clearing_glibc_chunks
               ? mp_clear_dead_stack(block)
               : mp_clear_from(block, size, acquisition.slot, zeroed_bytes, acquisition.is_plain);
}

/* Records the block that the expression `call` gives, and has it as its value. */
#define MP_RECORD_CALL(size, zeroed_bytes, entry, may_sample, call) \
    __extension__({ \
        struct mp_acquisition acquisition_ = mp_hook_before_allocation(size, entry, may_sample); \
        mp_hook_after_allocation(acquisition_, call, size, zeroed_bytes, may_sample); \
    })

/* The body of a hook. */
#define MP_ALLOCATE(size, entry, call) \
    (mp_sampling_skips(size) ? (call) : MP_RECORD_CALL(size, 0, entry, true, call))

/* The thread's ring, entered, unless this release is not recorded. */
MP_INLINE struct mp_thread_state *mp_hook_enter_to_release(const void *block, bool may_sample)
{
    if (may_sample && MP_UNLIKELY(mp_sampling_is_on) && !mp_sampling_forget(block))
        return NULL;
    return mp_thread_enter(MP_TO_RELEASE);
}

/* For a free, which belongs to no pool. */
MP_INLINE uint32_t mp_hook_plain_slot(struct mp_thread_state *thread, struct mp_unwind_frame caller)
{
    return mp_stack_slot(thread, caller, mp_tags(0, MP_ENTRY_NONE));
}

/*
 * Records a free. After the real call, pass the result to mp_hook_after_free. The commonest hooks know
 * already that `may_be_special` is false: there is neither sampling nor a stack to take.
 */
MP_INLINE struct mp_thread_state *mp_hook_before_free(const void *block, bool may_be_special)
{
    struct mp_thread_state *thread = mp_hook_enter_to_release(block, may_be_special);
    if (MP_UNLIKELY(!thread))
        return NULL;
    if (may_be_special && MP_UNLIKELY(mp_free_stacks)) {
        uint32_t slot = mp_hook_plain_slot(thread, mp_first_frame());
        mp_hook_write((struct mp_acquisition){.thread = thread, .slot = slot}, MP_RECORD_FREE_WITH_STACK,
                      block, 0);
    } else {
        mp_thread_write(thread, mp_order_stamp(thread) | MP_RECORD_FREE, (uintptr_t)block);
        mp_order_published(thread);
    }
    return thread;
}

MP_INLINE void mp_hook_after_free(struct mp_thread_state *thread)
{
    if (MP_LIKELY(thread))
        mp_thread_leave(thread);
}

/* For the notes from MP_NOTE_TRACK_FREE to MP_NOTE_HOOKED_RESIZED, with their first two values. */
MP_INLINE void mp_hook_write_release(struct mp_thread_state *thread, enum mp_note_kind kind, uint64_t block,
                                     uint32_t pool, struct mp_unwind_frame caller)
{
    bool is_free = kind == MP_NOTE_TRACK_FREE || kind == MP_NOTE_HOOKED_FREE;
    if (MP_LIKELY(is_free && !mp_free_stacks && !(block >> MP_POOL_SHIFT))) {
        enum mp_record_kind record =
            kind == MP_NOTE_TRACK_FREE ? MP_RECORD_TRACK_FREE : MP_RECORD_HOOKED_FREE;
        mp_thread_write(thread, mp_order_stamp(thread) | record, (uint64_t)pool << MP_POOL_SHIFT | block);
        mp_order_published(thread);
        return;
    }
    uint32_t slot = mp_free_stacks ? mp_hook_plain_slot(thread, caller) : 0;
    mp_note_write(thread, kind, MP_VALUES(block, pool, mp_free_stacks, slot), NULL, 0);
}

/* A resize is recorded in two halves, since the old address may be reused before the real call returns. */
struct mp_resize {
    struct mp_thread_state *thread; /* NULL: the old block's release is not recorded */
    const void *old;
    size_t old_usable_bytes;
};

/* Only records, and so suits any allocator. */
MP_INLINE struct mp_resize mp_hook_begin_resize(void *old)
{
    struct mp_thread_state *thread = mp_hook_enter_to_release(old, true);
    if (MP_UNLIKELY(!thread))
        return (struct mp_resize){.old = old};
    mp_thread_write(thread, mp_order_stamp(thread) | MP_RECORD_RESIZE_BEGIN, (uintptr_t)old);
    mp_order_published(thread);
    return (struct mp_resize){.thread = thread, .old = old};
}

MP_INLINE struct mp_resize mp_hook_before_resize(void *old)
{
    struct mp_resize resize = mp_hook_begin_resize(old);
    if (MP_LIKELY(resize.thread))
        resize.old_usable_bytes = mp_clearing_usable_bytes(old);
    return resize;
}

/* Not inline, for the same reason as mp_order_system_stamp. */
void mp_hook_note_failed_resize(struct mp_thread_state *thread);

/* Only records. The result has a thread if there is a block to clear. */
MP_INLINE struct mp_acquisition mp_hook_end_resize(struct mp_resize resize, void *block, size_t size,
                                                   uint32_t entry)
{
    struct mp_thread_state *thread = resize.thread;
    if (MP_UNLIKELY(!thread)) {
        /* The old block was not sampled, but the new one may be. */
        if (mp_sampling_is_on && block)
            MP_ALLOCATE(size, entry, block);
        return (struct mp_acquisition){0};
    }
    bool paused = thread->open_gate == MP_GATE_CLOSED;
    const void *recorded = paused ? NULL : block;
    if (MP_UNLIKELY(mp_sampling_is_on)) {
        if (recorded && (mp_sampling_skips(size) || !mp_sampling_chooses(size)))
            recorded = NULL;
        if (recorded || (!block && size))
            mp_sampling_remember(block ? block : resize.old);
    }
    if (MP_UNLIKELY(!block && size)) {
        mp_hook_note_failed_resize(thread);
        mp_thread_leave(thread);
        return (struct mp_acquisition){0};
    }
    struct mp_acquisition acquisition = mp_hook_acquire(thread, mp_tags(mp_pool_scope, entry));
    mp_hook_write(acquisition, MP_RECORD_RESIZE_END, recorded, size);
    mp_thread_leave(thread);
    return recorded ? acquisition : (struct mp_acquisition){0};
}

/* Returns `block`. */
MP_INLINE void *mp_hook_after_resize(struct mp_resize resize, void *block, size_t size, uint32_t entry)
{
    struct mp_acquisition acquisition = mp_hook_end_resize(resize, block, size, entry);
    if (!acquisition.thread)
        return block;
    if (block == resize.old)
        return mp_clear_from(block, size, acquisition.slot, resize.old_usable_bytes, acquisition.is_plain);
    return mp_clear_moved(block, size, acquisition.slot, resize.old_usable_bytes, acquisition.is_plain);
}

void mp_hook_free_plain(void *block);
void mp_hook_free_special(void *block);

/* What free does, whoever else defines that name. A call that sampling passes over saves no register. */
MP_INLINE void mp_hook_free(void *block)
{
    if (mp_free_path == MP_FREE_PLAIN)
        mp_hook_free_plain(block);
    else if (MP_LIKELY(mp_free_path == MP_FREE_SAMPLED && !mp_sampling_count(block) &&
                       mp_real.loader->r_state != RT_DELETE))
        mp_real.free(block);
    else
        mp_hook_free_special(block);
}

#endif
