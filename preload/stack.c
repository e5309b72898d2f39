#include "preload/stack.h"

#include <errno.h>

#include "preload/modules.h"
#include "preload/real.h"
#include "preload/thread.h"
#include "preload/unwinder.h"

enum {
    PAGE_BYTES = 4096,
    MAX_WINDOW_STEP_BYTES = 256 << 10,
    MAX_GUESSED_FRAME_BYTES = 16 << 10,
    QUICK_BYTES = MP_RULE_QUICK_SLOTS * 8,
};

MP_INLINE bool in_window(const struct mp_thread *thread, uintptr_t address)
{
    return address - thread->stack_low < thread->stack_bytes;
}

/* Grows the window of readable memory up to `address`, or, on another stack, moves it there. */
static bool extend_window(struct mp_thread *thread, uintptr_t address)
{
    uintptr_t page = address & -(uintptr_t)PAGE_BYTES;
    if (address % sizeof(uintptr_t) || !mp_is_readable(page))
        return false;
    uintptr_t low = thread->stack_low, high = low + thread->stack_bytes;
    if (page < low && low - page <= MAX_WINDOW_STEP_BYTES)
        while (low > page && mp_is_readable(low - PAGE_BYTES))
            low -= PAGE_BYTES;
    else if (page >= high && page - high <= MAX_WINDOW_STEP_BYTES)
        while (high <= page && mp_is_readable(high))
            high += PAGE_BYTES;
    bool joined = page >= low && page < high;
    thread->stack_low = joined ? low : page;
    thread->stack_bytes = joined ? high - low : PAGE_BYTES;
    thread->lowest_quick_sp = thread->stack_low + QUICK_BYTES;
    thread->quick_sp_count = thread->stack_bytes - QUICK_BYTES + 1;
    return true;
}

/* Unwind information can be wrong, at the top of a fiber for one, so no address is read on trust. */
static bool read_stack(struct mp_thread *thread, uintptr_t address, uintptr_t *value)
{
    if (!in_window(thread, address) && !extend_window(thread, address))
        return false;
    *value = *(const uintptr_t *)(address & -sizeof(uintptr_t));
    return true;
}

static bool step_carefully(struct mp_thread *thread, struct mp_frame *frame, union mp_rule rule)
{
    uintptr_t fp = frame->fp;
    if (rule.flags & MP_RULE_SIMPLE) {
        frame->sp = mp_rule_caller_sp(rule, *frame);
        return (!(rule.flags & MP_RULE_SAVES_FP) ||
                read_stack(thread, frame->sp - (uintptr_t)rule.fp_slot * 8, &frame->fp)) &&
               read_stack(thread, frame->sp - (uintptr_t)rule.return_slot * 8, &frame->ip);
    }
    if (rule.flags & MP_RULE_REALIGNED)
        return read_stack(thread, fp + (uintptr_t)rule.sp_offset * 8, &frame->sp) &&
               read_stack(thread, fp, &frame->fp) &&
               read_stack(thread, frame->sp - (uintptr_t)rule.return_slot * 8, &frame->ip);
    if (!(rule.flags & MP_RULE_GUESS) || fp - frame->sp > MAX_GUESSED_FRAME_BYTES)
        return false;
    frame->sp = fp + 2 * sizeof(uintptr_t);
    return read_stack(thread, fp, &frame->fp) && read_stack(thread, fp + sizeof(uintptr_t), &frame->ip);
}

/* Through the thread's shortcut for this place, which it renews if that does not hold. */
uint64_t mp_stack_deep_key(struct mp_thread *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp, uint32_t tags)
{
    struct mp_frame frame = {ip, sp, fp};
    uint64_t hash = mp_walk_first_hash(thread, tags), start = mp_hash_mix(mp_hash_mix(hash, ip), sp) | 1;
    size_t index = (start >> 32) * thread->shortcut_count >> 32;
    struct mp_shortcut *shortcut = (void *)(thread->shortcuts + index * mp_shortcut_bytes(mp_settings.depth));
    if (shortcut->start == start && in_window(thread, sp) && in_window(thread, sp + shortcut->top_bytes) &&
        mp_shortcut_holds(shortcut, frame))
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

static void walk_carefully(struct mp_thread *thread, struct mp_frame frame, struct trace *trace)
{
    /* The quick walk needs the window to reach a little further down. */
    if (frame.sp && !mp_walk_may_read_below(thread, frame.sp))
        extend_window(thread, frame.sp - QUICK_BYTES);
    for (;;) {
        union mp_rule rule = mp_rules_get(frame.ip);
        if (rule.flags & MP_RULE_COMPLEX) {
            finish_with_libunwind(trace, frame.sp);
            return;
        }
        if (add_frame(trace, frame.ip, rule) || !step_carefully(thread, &frame, rule))
            return;
        frame.ip = mp_plain_return_address(frame.ip);
    }
}

uint32_t mp_stack_slot_slowly(struct mp_thread *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                              uint32_t tags)
{
    int saved_errno = errno;
    /* The frames go straight into the ring, to spare the program's stack. */
    struct mp_origin_record *record = (struct mp_origin_record *)thread->cursor;
    struct trace trace = {.hash = mp_walk_first_hash(thread, tags),
                          .useful_left = mp_settings.depth,
                          .wrappers_left = MP_MAX_WRAPPER_FRAMES,
                          .frames = record->frames};
    walk_carefully(thread, (struct mp_frame){ip, sp, fp}, &trace);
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
