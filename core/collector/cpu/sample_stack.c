#include "core/collector/cpu/sample_stack.h"

#include <string.h>

#include "core/symbols/unwind_tables.h"
#include "wire/arch.h"

static bool read_word(const struct mp_perf_record *sample, uint64_t address, uintptr_t *word)
{
    uint64_t offset = address - sample->sp;
    if (offset >= sample->stack_bytes || sample->stack_bytes - offset < sizeof *word)
        return false;
    memcpy(word, sample->stack + offset, sizeof *word);
    return true;
}

/* For code without a step that we can follow, such as a JIT's. */
static const struct mp_caller_step frame_pointer_step = {MP_STEP_SIMPLE, MP_REGISTER_FP, 16, -8, -16};

/* An x86 stub in the procedure linkage table has a complex step, and has pushed nothing once it is bound. */
static const struct mp_caller_step stub_step = {MP_STEP_SIMPLE, MP_REGISTER_SP, 8, -8, 0};

static bool take_step(const struct mp_perf_record *sample, const struct mp_caller_step *step, bool innermost,
                      struct mp_unwind_frame *frame)
{
    uint64_t base = (step->base_register == MP_REGISTER_SP ? frame->sp : frame->fp) + step->base_offset;
    if (base < frame->sp || (base == frame->sp && !innermost))
        return false;
    /* In an epilogue the tables still name the slot, below the stack pointer, that was just popped. */
    if (step->frame_pointer_offset)
        read_word(sample, base + step->frame_pointer_offset, &frame->fp);
    frame->sp = base;
    frame->ip = innermost ? sample->link : 0;
    if (step->return_address_offset && !read_word(sample, base + step->return_address_offset, &frame->ip))
        return false;
    frame->ip = mp_plain_return_address(frame->ip);
    return frame->ip != 0;
}

/* Moves `frame` and `code` to the caller, unless the step leads outside all code. */
static bool try_step(struct mp_address_spaces *spaces, const struct mp_perf_record *sample,
                     const struct mp_caller_step *step, bool innermost, struct mp_unwind_frame *frame,
                     struct mp_sampled_address *code)
{
    struct mp_unwind_frame caller = *frame;
    if (!take_step(sample, step, innermost, &caller) ||
        !mp_address_spaces_find(spaces, (pid_t)sample->pid, caller.ip - 1, code))
        return false;
    *frame = caller;
    return true;
}

static const struct mp_caller_step *step_at(const struct mp_sampled_address *code)
{
    return code->tables ? mp_module_caller_step(code->tables, code->address, MP_REGISTER_FP) : NULL;
}

static bool find_caller(struct mp_address_spaces *spaces, const struct mp_perf_record *sample, bool innermost,
                        struct mp_unwind_frame *frame, struct mp_sampled_address *code)
{
    const struct mp_caller_step *step = step_at(code);
    if (step && step->kind == MP_STEP_OUTERMOST)
        return false;
    if (step && step->kind == MP_STEP_SIMPLE &&
        (step->base_register == MP_REGISTER_SP || step->base_register == MP_REGISTER_FP))
        return try_step(spaces, sample, step, innermost, frame, code);
    return (innermost && step && step->kind == MP_STEP_COMPLEX &&
            try_step(spaces, sample, &stub_step, true, frame, code)) ||
           try_step(spaces, sample, &frame_pointer_step, innermost, frame, code);
}

uint32_t mp_sample_stack(struct mp_address_spaces *spaces, const struct mp_perf_record *sample,
                         uint64_t *frames, uint32_t max_frames, bool *is_whole)
{
    struct mp_unwind_frame frame = {.ip = sample->ip, .sp = sample->sp, .fp = sample->fp};
    struct mp_sampled_address code;
    mp_address_spaces_find(spaces, (pid_t)sample->pid, sample->ip, &code);
    uint32_t count = 0;
    do
        frames[count++] = code.frame;
    while (count < max_frames && sample->stack && find_caller(spaces, sample, count == 1, &frame, &code));
    const struct mp_caller_step *last_step = step_at(&code);
    *is_whole = last_step && last_step->kind == MP_STEP_OUTERMOST;
    return count;
}
