#include "preload/recording/stack.h"

#include <errno.h>

#include "preload/recording/thread.h"
#include "preload/session/real.h"
#include "preload/unwinding/module_table.h"
#include "preload/unwinding/unwinder.h"

enum { MAX_GUESSED_FRAME_BYTES = 16 << 10 };

static bool step_carefully(struct mp_readable_range *range, struct mp_unwind_frame *frame,
                           union mp_unwind_step step)
{
    uintptr_t fp = frame->fp;
    if (step.flags & MP_STEP_SIMPLE) {
        frame->sp = mp_step_caller_sp(step, *frame);
        return (!(step.flags & MP_STEP_SAVES_FP) ||
                mp_readable_read(range, frame->sp - (uintptr_t)step.fp_slot * 8, &frame->fp)) &&
               mp_readable_read(range, frame->sp - (uintptr_t)step.return_slot * 8, &frame->ip);
    }
    if (step.flags & MP_STEP_REALIGNED)
        return mp_readable_read(range, fp + (uintptr_t)step.sp_offset * 8, &frame->sp) &&
               mp_readable_read(range, fp, &frame->fp) &&
               mp_readable_read(range, frame->sp - (uintptr_t)step.return_slot * 8, &frame->ip);
    if (!(step.flags & MP_STEP_GUESS) || fp - frame->sp > MAX_GUESSED_FRAME_BYTES)
        return false;
    frame->sp = fp + 2 * sizeof(uintptr_t);
    return mp_readable_read(range, fp, &frame->fp) &&
           mp_readable_read(range, fp + sizeof(uintptr_t), &frame->ip);
}

/* Through the thread's shortcut for this place, which it renews if that does not hold. */
MP_INLINE uint64_t key_by_shortcut(struct mp_thread_state *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                                   uint32_t tags)
{
    struct mp_unwind_frame frame = {ip, sp, fp};
    uint64_t hash = mp_walk_first_hash(thread->seed, tags),
             start = mp_hash_mix(mp_hash_mix(hash, ip), sp) | 1;
    size_t index = (start >> 32) * thread->shortcut_count >> 32;
    struct mp_shortcut *shortcut = (void *)(thread->shortcuts + index * mp_shortcut_bytes(mp_settings.depth));
    if (shortcut->start == start && mp_readable_has(&thread->readable, sp) &&
        mp_readable_has(&thread->readable, sp + shortcut->top_bytes) && mp_shortcut_holds(shortcut, frame))
        return shortcut->key;
    shortcut->start = shortcut->fp_mask = 0;
    shortcut->fp = fp;
    struct mp_shortcut_maker maker = {
        .shortcut = shortcut, .first_sp = sp, .capacity = mp_shortcut_capacity(mp_settings.depth)};
    shortcut->key = mp_walk(&thread->readable, frame, hash, &maker);
    shortcut->count = maker.count;
    shortcut->top_bytes = (uint32_t)maker.top_bytes;
    shortcut->start = maker.failed || shortcut->key == MP_NO_KEY ? 0 : start;
    return shortcut->key;
}

/* A careful walk, which hashes what mp_walk would. */
struct trace {
    uint64_t hash;
    uint32_t useful_left;
    uint32_t wrappers_left; /* 0 from the first useful frame on */
    uint64_t *frames;
    uint32_t count;
};

/* True when the stack is complete. */
static bool add_frame(struct trace *trace, uintptr_t ip, union mp_unwind_step step)
{
    trace->hash = mp_hash_mix(trace->hash, ip);
    if (!ip)
        return true;
    if (step.module || !mp_is_shim_code((const void *)ip))
        trace->frames[trace->count++] = mp_module_table_frame(step.module, ip - 1);
    if (trace->wrappers_left && (step.flags & MP_STEP_WRAPPER)) {
        trace->wrappers_left--;
        return false;
    }
    trace->wrappers_left = 0;
    return --trace->useful_left == 0;
}

/* Lets libunwind find the frames from `first_sp` on. They are converted in place. */
static void finish_with_libunwind(struct trace *trace, uintptr_t first_sp)
{
    uint64_t *addresses = trace->frames + trace->count;
    size_t count = mp_unwinder_walk(first_sp, addresses, trace->useful_left + trace->wrappers_left);
    for (size_t i = 0; i < count; i++) {
        uintptr_t ip = mp_plain_return_address(addresses[i]);
        if (add_frame(trace, ip, mp_step_cache_get(ip)))
            break;
    }
}

static void walk_carefully(struct mp_readable_range *range, struct mp_unwind_frame frame, struct trace *trace)
{
    for (;;) {
        union mp_unwind_step step = mp_step_cache_get(frame.ip);
        if (step.flags & MP_STEP_COMPLEX) {
            finish_with_libunwind(trace, frame.sp);
            return;
        }
        if (add_frame(trace, frame.ip, step) || !step_carefully(range, &frame, step))
            return;
        frame.ip = mp_plain_return_address(frame.ip);
    }
}

static __attribute__((noinline)) uint32_t slot_by_careful_walk(struct mp_thread_state *thread, uintptr_t ip,
                                                               uintptr_t sp, uintptr_t fp, uint32_t tags)
{
    int saved_errno = errno;
    /* The frames go straight into the ring, to spare the program's stack. */
    struct mp_origin_record *record = (struct mp_origin_record *)thread->cursor;
    struct trace trace = {.hash = mp_walk_first_hash(thread->seed, tags),
                          .useful_left = mp_settings.depth,
                          .wrappers_left = MP_MAX_WRAPPER_FRAMES,
                          .frames = record->frames};
    mp_readable_enter(&thread->readable, sp);
    walk_carefully(&thread->readable, (struct mp_unwind_frame){ip, sp, fp}, &trace);
    mp_readable_leave(&thread->readable, sp);
    errno = saved_errno;

    uint64_t key = trace.hash | 1;
    uint32_t slot;
    if (mp_stack_find_slot(thread, key, &slot))
        return slot;
    if (!thread->origins[slot ^ 1] || (thread->origins[slot] && (uintptr_t)record & 8))
        slot ^= 1;
    thread->origins[slot] = key;
    *record = (struct mp_origin_record){MP_RECORD_ORIGIN, (uint16_t)slot, (uint16_t)trace.count,
                                        (uint16_t)(tags >> 16), (uint16_t)tags};
    mp_thread_publish(thread, record->frames + trace.count);
    return slot;
}

uint32_t mp_stack_slot_slowly(struct mp_thread_state *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                              uint32_t tags, uint64_t key)
{
    uint32_t slot;
    if (key == MP_KEY_NEEDS_SHORTCUT &&
        mp_stack_find_slot(thread, key_by_shortcut(thread, ip, sp, fp, tags), &slot))
        return slot;
    return slot_by_careful_walk(thread, ip, sp, fp, tags);
}
