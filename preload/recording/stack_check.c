#include "preload/recording/stack_check.h"

#include "preload/recording/stack.h"
#include "preload/unwinding/unwinder.h"
#include "wire/text.h"

/* What the collector has learnt from one ring's origin records. */
struct mp_sent_stacks {
    uint64_t last[MP_MAX_FRAMES]; /* outermost first */
    struct sent_stack {
        uint64_t hash, inner_hash; /* the second leaves out the outermost stack frame */
        uint32_t tags;
        uint16_t depth, end;
    } by_slot[MP_SLOT_MASK + 1];
    struct mp_plain_walk walk;
};

static void learn(struct mp_sent_stacks *sent, const struct mp_origin_record *record)
{
    struct sent_stack stack = {.tags = mp_tags(record->pool, record->entry),
                               .depth = record->kept_count + record->frame_count,
                               .end = record->end};
    for (uint32_t i = 0; i < record->frame_count; i++)
        sent->last[stack.depth - 1 - i] = record->frames[i];
    for (uint32_t i = stack.depth; i-- > 0;) {
        stack.inner_hash = stack.hash;
        stack.hash = mp_hash_mix(stack.hash, sent->last[i]);
    }
    sent->by_slot[record->slot] = stack;
}

static bool is_same(const struct sent_stack *stack, const struct mp_plain_walk *walk, bool is_on_own_stack)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < stack->depth && i < walk->count; i++)
        hash = mp_hash_mix(hash, mp_stack_frame_for_record(walk->ips[i]));
    if (walk->may_end_early && walk->count + 1 == stack->depth)
        return hash == stack->inner_hash && stack->end != MP_STACK_WALK_FAILED;
    if (hash != stack->hash)
        return false;
    /* The tables of the code that starts a fiber may lead on, into whatever lies above its stack. */
    if (walk->count > stack->depth)
        return stack->end != MP_STACK_WHOLE || !is_on_own_stack;
    return stack->end == MP_STACK_WHOLE || !walk->is_whole;
}

/* Signals are blocked, so a trap runs no handler of the program's. One that abort runs may deadlock. */
static _Noreturn void fail(const struct sent_stack *stack, const struct mp_plain_walk *walk)
{
    char message[128];
    struct mp_digits depth, count;
    MP_JOIN(message, "a stack of ", mp_decimal(&depth, stack->depth),
            " frames differs from the plain walk, which has ");
    mp_process_say(message, mp_decimal(&count, walk->count));
    __builtin_trap();
}

/* At each power of two, since there is no moment at which every process could give its total. */
static void count_checked(void)
{
    enum { FIRST_TOLD = 1024 };
    static _Atomic uint64_t checked_count;
    uint64_t count = ++checked_count;
    struct mp_digits digits;
    if (count >= FIRST_TOLD && !(count & (count - 1)))
        mp_process_say(mp_decimal(&digits, count), " stacks equal the plain walk");
}

void mp_stack_check(struct mp_thread_state *thread, const uint64_t *written, struct mp_unwind_frame frame,
                    uint32_t tags, uint32_t slot)
{
    struct mp_internal_section section = mp_internal_begin();
    if (!thread->sent_stacks)
        thread->sent_stacks = mp_pages_wiped_on_fork(sizeof *thread->sent_stacks);
    struct mp_sent_stacks *sent = thread->sent_stacks;
    if (!sent) {
        mp_process_say("out of memory for checking stacks", "");
        __builtin_trap();
    }
    if (written != thread->cursor)
        learn(sent, (const struct mp_origin_record *)written);
    const struct sent_stack *stack = &sent->by_slot[slot];
    mp_unwinder_walk(frame, stack->depth + 1u, &sent->walk);
    /* Beyond the unwind tables the shim follows frame pointers, and the plain walk cannot tell. */
    bool has_found_end =
        sent->walk.is_whole && (!sent->walk.may_end_early || sent->walk.count + 1 == stack->depth);
    if (has_found_end || sent->walk.count >= stack->depth) {
        if (stack->tags != tags ||
            !is_same(stack, &sent->walk, mp_readable_is_own_stack(&thread->walker.memory, frame.sp)))
            fail(stack, &sent->walk);
        count_checked();
    }
    mp_internal_end(&section);
}
