#include "preload/stack.h"

#include <errno.h>

#include "preload/modules.h"
#include "preload/real.h"
#include "preload/thread.h"
#include "preload/unwinder.h"

enum { MAX_GUESSED_FRAME_BYTES = 16 << 10 };

static bool step_carefully(struct mp_window *window, struct mp_frame *frame, union mp_rule rule)
{
    uintptr_t fp = frame->fp;
    if (rule.flags & MP_RULE_SIMPLE) {
        frame->sp = mp_rule_caller_sp(rule, *frame);
        return (!(rule.flags & MP_RULE_SAVES_FP) ||
                mp_window_read(window, frame->sp - (uintptr_t)rule.fp_slot * 8, &frame->fp)) &&
               mp_window_read(window, frame->sp - (uintptr_t)rule.return_slot * 8, &frame->ip);
    }
    if (rule.flags & MP_RULE_REALIGNED)
        return mp_window_read(window, fp + (uintptr_t)rule.sp_offset * 8, &frame->sp) &&
               mp_window_read(window, fp, &frame->fp) &&
               mp_window_read(window, frame->sp - (uintptr_t)rule.return_slot * 8, &frame->ip);
    if (!(rule.flags & MP_RULE_GUESS) || fp - frame->sp > MAX_GUESSED_FRAME_BYTES)
        return false;
    frame->sp = fp + 2 * sizeof(uintptr_t);
    return mp_window_read(window, fp, &frame->fp) &&
           mp_window_read(window, fp + sizeof(uintptr_t), &frame->ip);
}

/* Through the thread's shortcut for this place, which it renews if that does not hold. */
MP_INLINE uint64_t key_by_shortcut(struct mp_thread *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                                   uint32_t tags)
{
    struct mp_frame frame = {ip, sp, fp};
    uint64_t hash = mp_walk_first_hash(thread, tags), start = mp_hash_mix(mp_hash_mix(hash, ip), sp) | 1;
    size_t index = (start >> 32) * thread->shortcut_count >> 32;
    struct mp_shortcut *shortcut = (void *)(thread->shortcuts + index * mp_shortcut_bytes(mp_settings.depth));
    if (shortcut->start == start && mp_window_has(&thread->window, sp) &&
        mp_window_has(&thread->window, sp + shortcut->top_bytes) && mp_shortcut_holds(shortcut, frame))
        return shortcut->key;
    shortcut->start = shortcut->fp_mask = 0;
    shortcut->fp = fp;
    struct mp_shortcut_maker maker = {
        .shortcut = shortcut, .first_sp = sp, .capacity = mp_shortcut_capacity(mp_settings.depth)};
    shortcut->key = mp_walk(thread, frame, hash, &maker);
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
static bool add_frame(struct trace *trace, uintptr_t ip, union mp_rule rule)
{
    trace->hash = mp_hash_mix(trace->hash, ip);
    if (!ip)
        return true;
    if (rule.module || !mp_is_shim_code((const void *)ip))
        trace->frames[trace->count++] = mp_modules_frame(rule.module, ip - 1);
    if (trace->wrappers_left && (rule.flags & MP_RULE_WRAPPER)) {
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
        if (add_frame(trace, ip, mp_rules_get(ip)))
            break;
    }
}

static void walk_carefully(struct mp_window *window, struct mp_frame frame, struct trace *trace)
{
    for (;;) {
        union mp_rule rule = mp_rules_get(frame.ip);
        if (rule.flags & MP_RULE_COMPLEX) {
            finish_with_libunwind(trace, frame.sp);
            return;
        }
        if (add_frame(trace, frame.ip, rule) || !step_carefully(window, &frame, rule))
            return;
        frame.ip = mp_plain_return_address(frame.ip);
    }
}

static __attribute__((noinline)) uint32_t slot_by_careful_walk(struct mp_thread *thread, uintptr_t ip,
                                                               uintptr_t sp, uintptr_t fp, uint32_t tags)
{
    int saved_errno = errno;
    /* The frames go straight into the ring, to spare the program's stack. */
    struct mp_origin_record *record = (struct mp_origin_record *)thread->cursor;
    struct trace trace = {.hash = mp_walk_first_hash(thread, tags),
                          .useful_left = mp_settings.depth,
                          .wrappers_left = MP_MAX_WRAPPER_FRAMES,
                          .frames = record->frames};
    mp_window_enter(&thread->window, sp);
    walk_carefully(&thread->window, (struct mp_frame){ip, sp, fp}, &trace);
    mp_window_leave(&thread->window, sp);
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

uint32_t mp_stack_slot_slowly(struct mp_thread *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                              uint32_t tags, uint64_t key)
{
    uint32_t slot;
    if (key == MP_KEY_NEEDS_SHORTCUT &&
        mp_stack_find_slot(thread, key_by_shortcut(thread, ip, sp, fp, tags), &slot))
        return slot;
    return slot_by_careful_walk(thread, ip, sp, fp, tags);
}
