#include "core/collector/cpu/sample_stack.h"

#include <string.h>

#include "core/symbols/frame_rules.h"
#include "wire/arch.h"

static bool read_word(const struct mp_perf_record *sample, uint64_t address, uintptr_t *word)
{
    uint64_t offset = address - sample->sp;
    if (offset >= sample->stack_bytes || sample->stack_bytes - offset < sizeof *word)
        return false;
    memcpy(word, sample->stack + offset, sizeof *word);
    return true;
}

/* For code without a rule that we can follow, such as a JIT's. */
static const struct mp_frame_rule frame_pointer_rule = {MP_RULE_SIMPLE, MP_REGISTER_FP, 16, -8, -16};

/* An x86 stub in the procedure linkage table has a complex rule, and has pushed nothing once it is bound. */
static const struct mp_frame_rule stub_rule = {MP_RULE_SIMPLE, MP_REGISTER_SP, 8, -8, 0};

static bool step(const struct mp_perf_record *sample, const struct mp_frame_rule *rule, bool innermost,
                 struct mp_unwind_frame *frame)
{
    uint64_t base = (rule->base_register == MP_REGISTER_SP ? frame->sp : frame->fp) + rule->base_offset;
    if (base < frame->sp || (base == frame->sp && !innermost))
        return false;
    /* In an epilogue the tables still name the slot, below the stack pointer, that was just popped. */
    if (rule->frame_pointer_offset)
        read_word(sample, base + rule->frame_pointer_offset, &frame->fp);
    frame->sp = base;
    frame->ip = innermost ? sample->link : 0;
    if (rule->return_address_offset && !read_word(sample, base + rule->return_address_offset, &frame->ip))
        return false;
    frame->ip = mp_plain_return_address(frame->ip);
    return frame->ip != 0;
}

/* Moves `frame` and `place` to the caller, unless the rule leads outside all code. */
static bool try_rule(struct mp_address_spaces *spaces, const struct mp_perf_record *sample,
                     const struct mp_frame_rule *rule, bool innermost, struct mp_unwind_frame *frame,
                     struct mp_code_place *place)
{
    struct mp_unwind_frame caller = *frame;
    if (!step(sample, rule, innermost, &caller) ||
        !mp_address_spaces_find(spaces, (pid_t)sample->pid, caller.ip - 1, place))
        return false;
    *frame = caller;
    return true;
}

static bool find_caller(struct mp_address_spaces *spaces, const struct mp_perf_record *sample, bool innermost,
                        struct mp_unwind_frame *frame, struct mp_code_place *place)
{
    const struct mp_frame_rule *rule =
        place->tables ? mp_module_frame_rule(place->tables, place->address, MP_REGISTER_FP) : NULL;
    if (rule && rule->kind == MP_RULE_OUTERMOST)
        return false;
    if (rule && rule->kind == MP_RULE_SIMPLE &&
        (rule->base_register == MP_REGISTER_SP || rule->base_register == MP_REGISTER_FP))
        return try_rule(spaces, sample, rule, innermost, frame, place);
    return (innermost && rule && rule->kind == MP_RULE_COMPLEX &&
            try_rule(spaces, sample, &stub_rule, true, frame, place)) ||
           try_rule(spaces, sample, &frame_pointer_rule, innermost, frame, place);
}

uint32_t mp_sample_stack(struct mp_address_spaces *spaces, const struct mp_perf_record *sample,
                         uint64_t *frames, uint32_t max_frames)
{
    struct mp_unwind_frame frame = {.ip = sample->ip, .sp = sample->sp, .fp = sample->fp};
    struct mp_code_place place;
    mp_address_spaces_find(spaces, (pid_t)sample->pid, sample->ip, &place);
    uint32_t count = 0;
    do
        frames[count++] = place.frame;
    while (count < max_frames && sample->stack && find_caller(spaces, sample, count == 1, &frame, &place));
    return count;
}
