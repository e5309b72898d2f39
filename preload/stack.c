#include "preload/stack.h"

#include <errno.h>

#include "preload/modules.h"
#include "preload/rules.h"
#include "preload/shortcut.h"
#include "preload/thread.h"
#include "preload/unwinder.h"

enum {
    PAGE_BYTES = 4096,
    MAX_WINDOW_STEP_BYTES = 256 << 10,
    MAX_GUESSED_FRAME_BYTES = 16 << 10,
};

/* Counts a stack's frames and hashes them. Stacks with the same 64-bit key are taken to be the same. */
struct tally {
    uint64_t key;
    uint32_t useful_left;
    uint32_t wrappers_left; /* 0 from the first useful frame on */
};

MP_INLINE uint64_t mix(uint64_t key, uint64_t value)
{
    return ((key << 29 | key >> 35) ^ value) * UINT64_C(0x9e3779b97f4a7c15);
}

MP_INLINE struct tally start_tally(const struct mp_thread *thread, uint32_t pool, uint32_t flavor)
{
    uint64_t key = mix(0, thread->seed << 32 | pool << 16 | flavor);
    return (struct tally){
        .key = key, .useful_left = mp_settings.depth, .wrappers_left = MP_MAX_WRAPPER_FRAMES};
}

/* True when the stack is complete. */
MP_INLINE bool count_frame(struct tally *tally, uintptr_t ip, union mp_rule rule)
{
    tally->key = mix(tally->key, ip);
    if (tally->wrappers_left && (rule.flags & MP_RULE_WRAPPER)) {
        tally->wrappers_left--;
        return false;
    }
    tally->wrappers_left = 0;
    return --tally->useful_left == 0;
}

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
    return true;
}

/* Unwind information can be wrong, at the top of a fiber for one, so no address is read on trust. */
MP_INLINE bool read_stack(struct mp_thread *thread, uintptr_t address, uintptr_t *value, bool careful)
{
    if (MP_UNLIKELY(!in_window(thread, address)) && !(careful && extend_window(thread, address)))
        return false;
    *value = *(const uintptr_t *)(address & -sizeof(uintptr_t));
    return true;
}

MP_INLINE bool step_simple(struct mp_thread *thread, struct mp_frame *frame, union mp_rule rule, bool careful)
{
    uintptr_t sp = (rule.flags & MP_RULE_FROM_FP ? frame->fp : frame->sp) + (uintptr_t)rule.sp_offset * 8;
    frame->sp = sp;
    return (!rule.fp_slot || read_stack(thread, sp - (uintptr_t)rule.fp_slot * 8, &frame->fp, careful)) &&
           read_stack(thread, sp - (uintptr_t)rule.return_slot * 8, &frame->ip, careful);
}

MP_INLINE bool step_carefully(struct mp_thread *thread, struct mp_frame *frame, union mp_rule rule)
{
    uintptr_t fp = frame->fp;
    if (rule.flags & MP_RULE_SIMPLE)
        return step_simple(thread, frame, rule, true);
    if (rule.flags & MP_RULE_REALIGNED)
        return read_stack(thread, fp + (uintptr_t)rule.sp_offset * 8, &frame->sp, true) &&
               read_stack(thread, fp, &frame->fp, true) &&
               read_stack(thread, frame->sp - (uintptr_t)rule.return_slot * 8, &frame->ip, true);
    if (!(rule.flags & MP_RULE_GUESS) || fp - frame->sp > MAX_GUESSED_FRAME_BYTES)
        return false;
    frame->sp = fp + 2 * sizeof(uintptr_t);
    return read_stack(thread, fp, &frame->fp, true) &&
           read_stack(thread, fp + sizeof(uintptr_t), &frame->ip, true);
}

/* The key alone, from cached simple rules alone. `maker` may be NULL. */
MP_INLINE bool walk_quickly(struct mp_thread *thread, struct mp_frame frame, struct tally *tally,
                            struct mp_shortcut_maker *maker)
{
    while (frame.ip) {
        union mp_rule rule = {0};
        /* The last frame's rule is not needed. */
        if (tally->useful_left > 1 || tally->wrappers_left) {
            bool found;
            mp_rules_probe(frame.ip, &rule, &found);
            if (MP_UNLIKELY(!found))
                return false;
        }
        if (count_frame(tally, frame.ip, rule))
            break;
        if (MP_UNLIKELY(!(rule.flags & MP_RULE_SIMPLE)))
            return !(rule.flags & (MP_RULE_REALIGNED | MP_RULE_GUESS | MP_RULE_COMPLEX));
        uintptr_t fp = frame.fp;
        if (MP_UNLIKELY(!step_simple(thread, &frame, rule, false)))
            return false;
        if (maker)
            mp_shortcut_add_step(maker, rule, fp, frame);
        frame.ip = mp_plain_return_address(frame.ip);
    }
    return true;
}

/* As walk_quickly, through the thread's shortcut for this place, which it renews if that does not hold. */
MP_INLINE bool walk_deep(struct mp_thread *thread, struct mp_frame frame, struct tally *tally)
{
    uint64_t start = mix(mix(tally->key, frame.ip), frame.sp) | 1;
    size_t index = (start >> 32) * thread->shortcut_count >> 32;
    struct mp_shortcut *shortcut = (void *)(thread->shortcuts + index * mp_shortcut_bytes(mp_settings.depth));
    if (shortcut->start == start && in_window(thread, frame.sp) &&
        in_window(thread, frame.sp + shortcut->top_bytes) && mp_shortcut_holds(shortcut, frame)) {
        tally->key = shortcut->key;
        return true;
    }
    shortcut->start = shortcut->fp_mask = 0;
    shortcut->fp = frame.fp;
    struct mp_shortcut_maker maker = {
        .shortcut = shortcut, .first_sp = frame.sp, .capacity = mp_shortcut_capacity(mp_settings.depth)};
    if (!walk_quickly(thread, frame, tally, &maker))
        return false;
    shortcut->key = tally->key;
    shortcut->count = maker.count;
    shortcut->top_bytes = (uint32_t)maker.top_bytes;
    shortcut->start = maker.failed ? 0 : start;
    return true;
}

struct trace {
    struct tally tally;
    uint64_t *frames;
    uint32_t count;
};

MP_INLINE bool add_frame(struct trace *trace, uintptr_t ip, union mp_rule rule)
{
    if (!(rule.flags & MP_RULE_SHIM))
        trace->frames[trace->count++] = mp_modules_frame(rule.module, ip - 1);
    return count_frame(&trace->tally, ip, rule);
}

/* Lets libunwind find the frames from `first_sp` on. They are converted in place. */
static void finish_with_libunwind(struct trace *trace, uintptr_t first_sp)
{
    uint64_t *addresses = trace->frames + trace->count;
    size_t count =
        mp_unwinder_walk(first_sp, addresses, trace->tally.useful_left + trace->tally.wrappers_left);
    for (size_t i = 0; i < count; i++) {
        uintptr_t ip = mp_plain_return_address(addresses[i]);
        if (!ip || add_frame(trace, ip, mp_rules_get(ip)))
            break;
    }
}

static void walk_carefully(struct mp_thread *thread, struct mp_frame frame, struct trace *trace)
{
    while (frame.ip) {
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

/* A key lives in one of two neighbouring slots. */
MP_INLINE bool find_slot(const struct mp_thread *thread, uint64_t key, uint32_t *slot)
{
    *slot = (uint32_t)(key >> thread->origin_shift);
    if (MP_LIKELY(thread->origins[*slot] == key))
        return true;
    *slot ^= 1;
    return thread->origins[*slot] == key;
}

static __attribute__((noinline)) uint32_t find_slot_slowly(struct mp_thread *thread, uintptr_t ip,
                                                           uintptr_t sp, uintptr_t fp, uint32_t pool,
                                                           uint32_t flavor)
{
    int saved_errno = errno;
    /* The frames go straight into the ring, to spare the program's stack. */
    struct mp_origin_record *record = (struct mp_origin_record *)thread->cursor;
    struct trace trace = {.tally = start_tally(thread, pool, flavor), .frames = record->frames};
    walk_carefully(thread, (struct mp_frame){ip, sp, fp}, &trace);
    errno = saved_errno;

    uint32_t slot;
    if (find_slot(thread, trace.tally.key, &slot))
        return slot;
    if (!thread->origins[slot ^ 1] || (thread->origins[slot] && (uintptr_t)record & 8))
        slot ^= 1;
    thread->origins[slot] = trace.tally.key;
    *record = (struct mp_origin_record){MP_RECORD_ORIGIN, (uint16_t)slot, (uint16_t)trace.count,
                                        (uint16_t)pool, (uint16_t)flavor};
    thread->cursor = record->frames + trace.count;
    return slot;
}

MP_INLINE uint32_t slot_of_stack(struct mp_thread *thread, struct mp_frame frame, uint32_t pool,
                                 uint32_t flavor, bool deep)
{
    struct tally tally = start_tally(thread, pool, flavor);
    bool walked = deep ? walk_deep(thread, frame, &tally) : walk_quickly(thread, frame, &tally, NULL);
    uint32_t slot;
    if (MP_LIKELY(walked && find_slot(thread, tally.key, &slot)))
        return slot;
    return find_slot_slowly(thread, frame.ip, frame.sp, frame.fp, pool, flavor);
}

static __attribute__((noinline)) uint32_t slot_of_deep_stack(struct mp_thread *thread, uintptr_t ip,
                                                             uintptr_t sp, uintptr_t fp, uint32_t pool,
                                                             uint32_t flavor)
{
    return slot_of_stack(thread, (struct mp_frame){ip, sp, fp}, pool, flavor, true);
}

uint32_t mp_stack_slot(struct mp_thread *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp, uint32_t pool,
                       uint32_t flavor)
{
    if (thread->shortcut_count)
        return slot_of_deep_stack(thread, ip, sp, fp, pool, flavor);
    return slot_of_stack(thread, (struct mp_frame){ip, sp, fp}, pool, flavor, false);
}
