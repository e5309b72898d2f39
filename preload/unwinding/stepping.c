#include "preload/unwinding/stepping.h"

#include "preload/unwinding/module_table.h"
#include "preload/unwinding/step_cache.h"
#include "preload/unwinding/unwinder.h"
#include "wire/hash.h"

/* Code without a frame pointer leaves anything in fp, so one that points further is not believed. */
enum { MAX_GUESSED_FRAME_BYTES = 16 << 10, MAX_START_FRAME_BYTES = 128 };

extern void *__libc_stack_end;

/*
 * A step that may be wrong is a *guess*. It can lead past the top of a stack, into memory that the C library
 * or a bare system call has taken away since a walk last asked about it. So a guess asks again about any page
 * but that of its own stack frame, and a place where it found no return address is never read again.
 */
enum { DEAD_END_BITS = 10 };
static _Atomic uint64_t dead_ends[1 << DEAD_END_BITS];

struct word_reader {
    struct mp_readable_memory *memory;
    struct mp_step_inputs *inputs;
    uintptr_t own_page; /* 0 unless the step is a guess */
    bool has_left_page;
};

static bool read_word(struct word_reader *reader, uintptr_t address, uintptr_t *value)
{
    if (reader->own_page && address / MP_PAGE_BYTES != reader->own_page) {
        reader->memory->is_guessing = reader->has_left_page = true;
        if (!mp_readable_ask(address))
            return false;
    }
    if (!mp_readable_check(reader->memory, address))
        return false;
    const uintptr_t *word = (const uintptr_t *)address;
    *value = *word;
    reader->inputs->words[reader->inputs->word_count++] = (struct mp_stack_word){word, *value};
    return true;
}

static bool read_return_address(struct word_reader *reader, uintptr_t address, struct mp_unwind_frame *frame)
{
    if (!read_word(reader, address, &frame->ip))
        return false;
    frame->ip = mp_plain_return_address(frame->ip);
    return true;
}

static bool step_simply(struct word_reader *reader, struct mp_unwind_frame *frame, union mp_unwind_step step)
{
    frame->sp = mp_step_caller_sp(step, *frame);
    return (!mp_step_has(step, MP_STEP_SAVES_FP) ||
            read_word(reader, (uintptr_t)mp_step_fp_address(step, frame->sp), &frame->fp)) &&
           read_return_address(reader, (uintptr_t)mp_step_return_address(step, frame->sp), frame);
}

static bool step_out_of_realigned(struct word_reader *reader, struct mp_unwind_frame *frame,
                                  union mp_unwind_step step)
{
    return read_word(reader, frame->fp + (uintptr_t)step.sp_offset * 8, &frame->sp) &&
           read_word(reader, frame->fp, &frame->fp) &&
           read_return_address(reader, (uintptr_t)mp_step_return_address(step, frame->sp), frame);
}

static bool step_out_of_handler(struct word_reader *reader, struct mp_unwind_frame *frame)
{
    struct mp_unwind_frame saved = mp_interrupted_registers(frame->sp);
    if (!read_word(reader, saved.ip, &frame->ip) || !read_word(reader, saved.fp, &frame->fp) ||
        !read_word(reader, saved.sp, &frame->sp))
        return false;
    frame->ip = (frame->ip + 1) | MP_IP_INTERRUPTED;
    return true;
}

static bool follow_frame_pointer(struct word_reader *reader, struct mp_unwind_frame *frame)
{
    uintptr_t fp = frame->fp;
    frame->sp = fp + 2 * sizeof(uintptr_t);
    return read_word(reader, fp, &frame->fp) && read_return_address(reader, fp + sizeof(uintptr_t), frame);
}

/* Since Go 1.21 the entry from C saves the frame pointer twice in a row, before one return address. */
static bool step_out_of_go(struct word_reader *reader, struct mp_unwind_frame *frame)
{
    uintptr_t fp = frame->fp;
    if (!follow_frame_pointer(reader, frame))
        return false;
    return frame->fp != fp + sizeof(uintptr_t) || follow_frame_pointer(reader, frame);
}

static bool step_by_libunwind(struct word_reader *reader, struct mp_unwind_frame *frame)
{
    reader->memory->is_guessing = true;
    bool is_taken = mp_unwinder_step(frame, reader->inputs);
    /* So that they count as read from another stack, if they were. */
    for (uint32_t i = 0; i < reader->inputs->word_count; i++)
        mp_readable_check(reader->memory, (uintptr_t)reader->inputs->words[i].address);
    return is_taken;
}

static bool step_by_kind(struct word_reader *reader, struct mp_unwind_frame *frame, union mp_unwind_step step)
{
    switch ((enum mp_step_kind)step.kind) {
    case MP_STEP_SIMPLE:
    case MP_STEP_UNTRIED:
    case MP_STEP_DOUBTFUL:
        return step_simply(reader, frame, step);
    case MP_STEP_REALIGNED:
        return step_out_of_realigned(reader, frame, step);
    case MP_STEP_SIGNAL:
        return step_out_of_handler(reader, frame);
    case MP_STEP_FRAME_POINTER:
        return frame->fp - frame->sp <= MAX_GUESSED_FRAME_BYTES && follow_frame_pointer(reader, frame);
    case MP_STEP_GO:
        return step_out_of_go(reader, frame);
    case MP_STEP_COMPLEX:
        return step_by_libunwind(reader, frame);
    case MP_STEP_OUTERMOST:
    case MP_STEP_NOT_CODE:
        break;
    }
    return false;
}

static bool take_step(struct word_reader *reader, struct mp_unwind_frame *frame, union mp_unwind_step step)
{
    bool is_taken = step_by_kind(reader, frame, step);
    atomic_store_explicit(&reader->memory->is_guessing, false, memory_order_release);
    return is_taken;
}

static bool is_simple(union mp_unwind_step step)
{
    return step.kind == MP_STEP_SIMPLE || step.kind == MP_STEP_UNTRIED || step.kind == MP_STEP_DOUBTFUL;
}

/* The unwind tables of code that starts a fiber often point past the top of the fiber's stack. */
static enum mp_step_outcome dead_end_outcome(const struct mp_readable_memory *memory, uintptr_t sp,
                                             union mp_unwind_step step)
{
    bool is_top_of_fiber =
        sp && !mp_readable_is_own_stack(memory, sp) && (is_simple(step) || step.kind == MP_STEP_NOT_CODE);
    return is_top_of_fiber ? MP_STEP_AT_END : MP_STEP_FAILED;
}

static enum mp_step_outcome fail(struct mp_readable_memory *memory, uintptr_t sp, union mp_unwind_step step,
                                 struct mp_step_inputs *inputs)
{
    memory->has_strayed = true;
    enum mp_step_outcome outcome = dead_end_outcome(memory, sp, step);
    /* The caller's stack frame may be protected only for a while, so the next walk tries again. */
    if (outcome == MP_STEP_FAILED && is_simple(step))
        inputs->lowest_address = 0;
    return outcome;
}

static bool is_guess(const struct mp_readable_memory *memory, struct mp_unwind_frame frame,
                     union mp_unwind_step step, bool is_in_doubt)
{
    if (is_in_doubt)
        return step.kind != MP_STEP_NOT_CODE;
    if (step.kind == MP_STEP_FRAME_POINTER)
        return !mp_readable_is_own_stack(memory, frame.fp + sizeof(uintptr_t));
    return step.kind == MP_STEP_UNTRIED || step.kind == MP_STEP_DOUBTFUL;
}

static enum mp_step_outcome guess(struct word_reader *reader, struct mp_unwind_frame *frame,
                                  union mp_unwind_step step, bool is_in_doubt)
{
    struct mp_readable_memory *memory = reader->memory;
    struct mp_unwind_frame callee = *frame;
    uint64_t place = mp_hash_mix(mp_hash_mix(mp_hash_mix(0, callee.ip), callee.sp),
                                 mp_step_has(step, MP_STEP_FROM_FP) ? callee.fp : 0);
    _Atomic uint64_t *dead_end = &dead_ends[place >> (64 - DEAD_END_BITS)];
    if (*dead_end == place)
        return dead_end_outcome(memory, callee.sp, step);

    reader->own_page = (callee.sp - 1) / MP_PAGE_BYTES;
    bool is_taken = take_step(reader, frame, step);
    bool needs_test = step.kind == MP_STEP_UNTRIED || step.kind == MP_STEP_DOUBTFUL || reader->has_left_page;
    bool is_right = is_taken && (!needs_test || mp_step_cache_is_return_address(frame->ip));
    if (step.kind == MP_STEP_UNTRIED && !is_in_doubt)
        mp_step_cache_judge(callee.ip, is_right ? MP_STEP_SIMPLE : MP_STEP_DOUBTFUL);
    if (!is_taken) {
        reader->inputs->word_count = reader->has_left_page ? 0 : reader->inputs->word_count;
        return fail(memory, callee.sp, step, reader->inputs);
    }
    bool is_own_stack = mp_readable_is_own_stack(memory, callee.sp);
    /* Assembly that starts a fiber may leave its creator's frame pointer, which leads to true stack frames.
     */
    bool may_be_inherited = step.kind == MP_STEP_FRAME_POINTER && step.module != MP_MODULE_GENERATED_CODE &&
                            reader->has_left_page;
    bool is_doubted = is_in_doubt || !is_right || may_be_inherited || step.kind == MP_STEP_DOUBTFUL;
    if (!is_doubted)
        return MP_STEP_TAKEN;
    if (reader->has_left_page) {
        if (mp_step_cache_get(frame->ip).kind == MP_STEP_NOT_CODE || (!frame->ip && !is_own_stack)) {
            *dead_end = place;
            reader->inputs->word_count = 0;
            return dead_end_outcome(memory, callee.sp, step);
        }
        /* So that no later walk compares these words without asking. */
        reader->inputs->lowest_address = 0;
    }
    return is_own_stack && !is_in_doubt ? MP_STEP_TAKEN : MP_STEP_TAKEN_IN_DOUBT;
}

/* A thread's own stack begins in the C library, which has unwind tables, or else in _start. */
static bool may_be_outermost(const struct mp_readable_memory *memory, uintptr_t sp)
{
    return !mp_readable_is_own_stack(memory, sp) || (uintptr_t)__libc_stack_end - sp <= MAX_START_FRAME_BYTES;
}

/*
 * Compiled code may keep the address of any local variable in fp. Generated code is believed, since the test
 * would take a system call for each of its stack frames.
 */
static bool has_found_caller(const struct mp_readable_memory *memory, struct mp_unwind_frame caller,
                             union mp_unwind_step step)
{
    if (step.kind != MP_STEP_FRAME_POINTER || step.module == MP_MODULE_GENERATED_CODE)
        return true;
    union mp_unwind_step next = mp_step_cache_get(caller.ip);
    if (next.module >= MP_FIRST_FILE_MODULE &&
        !mp_module_table_is_code(next.module, mp_code_address(caller.ip)))
        return false;
    return mp_step_cache_is_return_address(caller.ip) &&
           (next.kind != MP_STEP_OUTERMOST || may_be_outermost(memory, caller.sp));
}

enum mp_step_outcome mp_step_carefully(struct mp_readable_memory *memory, struct mp_unwind_frame *frame,
                                       union mp_unwind_step step, bool is_in_doubt,
                                       struct mp_step_inputs *inputs)
{
    inputs->word_count = 0;
    inputs->lowest_address = UINTPTR_MAX;
    bool has_no_tables = step.kind == MP_STEP_FRAME_POINTER || step.kind == MP_STEP_GO;
    /* A frame pointer of 0 is the ABI's mark of the outermost stack frame. */
    if (step.kind == MP_STEP_OUTERMOST || (has_no_tables && !frame->fp)) {
        /* Above the top of a fiber's stack, a 0 may be there by chance. */
        memory->has_strayed |= !frame->ip || step.kind == MP_STEP_FRAME_POINTER;
        return step.kind != MP_STEP_FRAME_POINTER || may_be_outermost(memory, frame->sp) ? MP_STEP_AT_END
                                                                                         : MP_STEP_FAILED;
    }
    struct word_reader reader = {.memory = memory, .inputs = inputs};
    struct mp_unwind_frame callee = *frame;
    if (is_guess(memory, callee, step, is_in_doubt))
        return guess(&reader, frame, step, is_in_doubt);
    if (take_step(&reader, frame, step) && has_found_caller(memory, *frame, step))
        return MP_STEP_TAKEN;
    if (step.kind == MP_STEP_SIMPLE && !mp_readable_is_own_stack(memory, callee.sp))
        mp_step_cache_judge(callee.ip, MP_STEP_DOUBTFUL);
    return fail(memory, callee.sp, step, inputs);
}
