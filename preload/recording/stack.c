#include "preload/recording/stack.h"

#include "preload/recording/stack_check.h"
#include "preload/recording/thread.h"
#include "preload/unwinding/module_table.h"

/* With callers, wrappers count like any other stack frame: the program then need not wait for their names. */
static struct mp_frame_limit frame_limit(void)
{
    if (!mp_settings.callers)
        return (struct mp_frame_limit){.wrappers = MP_MAX_WRAPPER_FRAMES, .others = mp_settings.depth};
    uint32_t for_site = MP_MAX_WRAPPER_FRAMES + mp_settings.depth;
    return (struct mp_frame_limit){.others = for_site > MP_MAX_DEPTH ? for_site : MP_MAX_DEPTH};
}

void mp_stack_begin_thread(struct mp_thread_state *thread)
{
    mp_walker_init(&thread->walker, frame_limit());
    thread->walks = mp_settings.checks_stacks             ? MP_WALKS_CHECKED
                    : mp_walker_is_short(&thread->walker) ? MP_WALKS_SHORT
                                                          : MP_WALKS_WHOLE;
}

void mp_stack_refresh(struct mp_thread_state *thread)
{
    uint64_t seed = mp_module_table_generation << 32;
    if (thread->seed != seed)
        mp_walker_forget_stacks(&thread->walker);
    thread->seed = seed;
    /* Memory can be unmapped without passing a hook. That matters only to a walk that leaves its stack. */
    if (thread->walker.memory.has_strayed)
        mp_walker_forget_other_memory(&thread->walker);
}

uint64_t mp_stack_frame_for_record(uintptr_t ip)
{
    union mp_unwind_step step = mp_step_cache_get(ip);
    return !ip || step.kind == MP_STEP_NOT_CODE ? MP_NO_FRAME
                                                : mp_module_table_frame(step.module, mp_code_address(ip));
}

/*
 * How many outer stack frames to leave out. Stacks that are cut at different callers share no node in the
 * collector, so irregular recursion would cost MP_MAX_DEPTH nodes for each level. A process that goes on
 * making new deep stacks has them cut a little earlier, at every so many levels.
 */
static uint32_t choose_excess(const struct mp_walker *walker)
{
    enum { MAX_EXACT_CUTS = 1000, CUT_EVERY = 64 };
    static _Atomic uint32_t exact_cuts;
    uint32_t excess = mp_walker_excess(walker);
    if (!excess || walker->limit.others < MP_MAX_WRAPPER_FRAMES + mp_settings.depth + CUT_EVERY)
        return excess;
    if (exact_cuts < MAX_EXACT_CUTS) {
        exact_cuts++;
        return excess;
    }
    return (excess + CUT_EVERY - 1) / CUT_EVERY * CUT_EVERY;
}

/* Gives the walker's last stack a slot. Its marked stack frames were in the previous record. */
static __attribute__((noinline)) uint32_t write_origin(struct mp_thread_state *thread, uint64_t hash,
                                                       uint32_t tags)
{
    struct mp_walker *walker = &thread->walker;
    uint32_t depth = mp_walker_depth(walker), excess = choose_excess(walker);
    uint32_t marked = mp_walker_marked_depth(walker);
    uint32_t kept_count = excess == thread->last_excess && marked > excess ? marked - excess : 0;
    uint32_t frame_count = depth - excess - kept_count;
    mp_walker_mark(walker);
    thread->last_excess = excess;
    enum mp_stack_end end = excess ? MP_STACK_TOO_DEEP : walker->end;
    if (end == MP_STACK_TOO_DEEP && !mp_settings.callers)
        end = MP_STACK_NO_CALLERS;

    uint32_t slot = mp_origin_table_add(&thread->origins, hash);
    struct mp_origin_record *record = (struct mp_origin_record *)thread->cursor;
    *record = (struct mp_origin_record){.kind = MP_RECORD_ORIGIN,
                                        .end = (uint16_t)end,
                                        .kept_count = (uint16_t)kept_count,
                                        .frame_count = (uint16_t)frame_count,
                                        .slot = slot,
                                        .pool = (uint16_t)(tags >> 16),
                                        .entry = (uint16_t)tags};
    for (uint32_t i = 0; i < frame_count; i++)
        record->frames[i] = mp_stack_frame_for_record(mp_walker_ip(walker, depth - i));
    mp_thread_publish(thread, record->frames + frame_count);
    return slot;
}

uint32_t mp_stack_slot_by_walk(struct mp_thread_state *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                               uint32_t tags)
{
    uint64_t tags_hash = mp_stack_tags_hash(thread, tags);
    uint64_t hash =
        mp_origin_hash(tags_hash, mp_walker_walk(&thread->walker, ip, sp, fp, &thread->origins, tags_hash));
    uint32_t slot;
    if (!mp_origin_table_find(&thread->origins, hash, &slot))
        slot = write_origin(thread, hash, tags);
    mp_origin_table_look_ahead(&thread->origins, hash, slot);
    if (MP_UNLIKELY(mp_frequent_stacks_admit(&thread->walker.frequent)))
        mp_walker_add_to_frequent(&thread->walker, tags, hash, slot);
    return slot;
}

uint32_t mp_stack_slot_after_short_walk(struct mp_thread_state *thread, uintptr_t ip, uintptr_t sp,
                                        uintptr_t fp, uint32_t tags, uint64_t hash)
{
    if (!hash)
        return mp_stack_slot_by_walker(thread, (struct mp_unwind_frame){ip, sp, fp}, tags);
    mp_walker_walk(&thread->walker, ip, sp, fp, &thread->origins, 0);
    return write_origin(thread, hash, tags);
}

uint32_t mp_stack_slot_checked(struct mp_thread_state *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                               uint32_t tags)
{
    struct mp_unwind_frame frame = {ip, sp, fp};
    const uint64_t *written = thread->cursor;
    uint32_t slot = mp_walker_is_short(&thread->walker) ? mp_stack_slot_by_short_walk(thread, frame, tags)
                                                        : mp_stack_slot_by_walker(thread, frame, tags);
    mp_stack_check(thread, written, frame, tags, slot);
    return slot;
}
