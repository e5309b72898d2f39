#include "preload/unwinding/stepping.h"

#include "preload/unwinding/unwinder.h"

/* Code without a frame pointer leaves anything in fp, so one that points further is not believed. */
enum { MAX_GUESSED_FRAME_BYTES = 16 << 10 };

struct word_reader {
    struct mp_readable_memory *memory;
    struct mp_step_inputs *inputs;
};

static bool read_word(struct word_reader reader, uintptr_t address, uintptr_t *value)
{
    if (!mp_readable_check(reader.memory, address))
        return false;
    const uintptr_t *word = (const uintptr_t *)address;
    *value = *word;
    reader.inputs->words[reader.inputs->word_count++] = (struct mp_stack_word){word, *value};
    return true;
}

static bool read_return_address(struct word_reader reader, uintptr_t address, struct mp_unwind_frame *frame)
{
    if (!read_word(reader, address, &frame->ip))
        return false;
    frame->ip = mp_plain_return_address(frame->ip);
    return true;
}

static bool step_simply(struct word_reader reader, struct mp_unwind_frame *frame, union mp_unwind_step step)
{
    frame->sp = mp_step_caller_sp(step, *frame);
    return (!mp_step_has(step, MP_STEP_SAVES_FP) ||
            read_word(reader, (uintptr_t)mp_step_fp_address(step, frame->sp), &frame->fp)) &&
           read_return_address(reader, (uintptr_t)mp_step_return_address(step, frame->sp), frame);
}

static bool step_out_of_realigned(struct word_reader reader, struct mp_unwind_frame *frame,
                                  union mp_unwind_step step)
{
    return read_word(reader, frame->fp + (uintptr_t)step.sp_offset * 8, &frame->sp) &&
           read_word(reader, frame->fp, &frame->fp) &&
           read_return_address(reader, (uintptr_t)mp_step_return_address(step, frame->sp), frame);
}

static bool step_out_of_handler(struct word_reader reader, struct mp_unwind_frame *frame)
{
    struct mp_unwind_frame saved = mp_interrupted_registers(frame->sp);
    if (!read_word(reader, saved.ip, &frame->ip) || !read_word(reader, saved.fp, &frame->fp) ||
        !read_word(reader, saved.sp, &frame->sp))
        return false;
    frame->ip = (frame->ip + 1) | MP_IP_INTERRUPTED;
    return true;
}

static bool follow_frame_pointer(struct word_reader reader, struct mp_unwind_frame *frame)
{
    uintptr_t fp = frame->fp;
    frame->sp = fp + 2 * sizeof(uintptr_t);
    return read_word(reader, fp, &frame->fp) && read_return_address(reader, fp + sizeof(uintptr_t), frame);
}

static bool step_by_libunwind(struct word_reader reader, struct mp_unwind_frame *frame)
{
    bool is_taken = mp_unwinder_step(frame, reader.inputs);
    /* So that they count as read from another stack, if they were. */
    for (uint32_t i = 0; i < reader.inputs->word_count; i++)
        mp_readable_check(reader.memory, (uintptr_t)reader.inputs->words[i].address);
    return is_taken;
}

static bool take_step(struct word_reader reader, struct mp_unwind_frame *frame, union mp_unwind_step step)
{
    switch ((enum mp_step_kind)step.kind) {
    case MP_STEP_SIMPLE:
        return step_simply(reader, frame, step);
    case MP_STEP_REALIGNED:
        return step_out_of_realigned(reader, frame, step);
    case MP_STEP_SIGNAL:
        return step_out_of_handler(reader, frame);
    case MP_STEP_FRAME_POINTER:
        return frame->fp - frame->sp <= MAX_GUESSED_FRAME_BYTES && follow_frame_pointer(reader, frame);
    case MP_STEP_GO:
        return follow_frame_pointer(reader, frame);
    case MP_STEP_COMPLEX:
        return step_by_libunwind(reader, frame);
    case MP_STEP_OUTERMOST:
    case MP_STEP_NOT_CODE:
        break;
    }
    return false;
}

enum mp_step_outcome mp_step_carefully(struct mp_readable_memory *memory, struct mp_unwind_frame *frame,
                                       union mp_unwind_step step, struct mp_step_inputs *inputs)
{
    inputs->word_count = 0;
    inputs->lowest_address = UINTPTR_MAX;
    bool has_no_tables = step.kind == MP_STEP_FRAME_POINTER || step.kind == MP_STEP_GO;
    /* A frame pointer of 0 is the ABI's mark of the outermost stack frame. */
    if (step.kind == MP_STEP_OUTERMOST || (has_no_tables && !frame->fp)) {
        /* Above the top of a fiber's stack, a 0 may be there by chance. */
        memory->has_strayed |= !frame->ip || step.kind == MP_STEP_FRAME_POINTER;
        return MP_STEP_AT_END;
    }
    uintptr_t sp = frame->sp;
    if (take_step((struct word_reader){memory, inputs}, frame, step))
        return MP_STEP_TAKEN;
    memory->has_strayed = true;
    /* The unwind tables of code that starts a fiber often point past the top of the fiber's stack. */
    bool is_top_of_fiber = sp && !mp_readable_is_own_stack(memory, sp) &&
                           (step.kind == MP_STEP_SIMPLE || step.kind == MP_STEP_NOT_CODE);
    return is_top_of_fiber ? MP_STEP_AT_END : MP_STEP_FAILED;
}
