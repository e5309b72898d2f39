#include "core/collector/scan/live_frames.h"

#include <errno.h>
#include <linux/futex.h>
#include <ucontext.h>

#include "core/collector/scan/remote_unwinder.h"
#include "core/collector/scan/spans.h"

enum { BUSY_STACK_WORDS = 192 };

struct mp_frame_reader {
    const struct mp_scan_job *job;
    struct mp_thread_roots *roots;
    struct mp_remote_unwinder *unwinder;
};

struct mp_frame_reader *mp_frame_reader_new(const struct mp_scan_job *job, struct mp_thread_roots *roots)
{
    struct mp_frame_reader reader = {job, roots, mp_remote_unwinder_new(job->layout)};
    return g_memdup2(&reader, sizeof reader);
}

void mp_frame_reader_free(struct mp_frame_reader *reader)
{
    mp_remote_unwinder_free(reader->unwinder);
    g_free(reader);
}

static void add_words(const struct mp_frame_reader *reader, const void *words, size_t size_bytes)
{
    g_array_append_vals(reader->roots->words, words, (guint)(size_bytes / sizeof(uint64_t)));
}

static void add_stack_pointer(const struct mp_frame_reader *reader, uint64_t sp)
{
    g_array_append_val(reader->roots->stack_pointers, sp);
    add_words(reader, &sp, sizeof sp);
}

static void add_busy(const struct mp_frame_reader *reader, const struct user_regs_struct *registers)
{
    uint64_t words[BUSY_STACK_WORDS];
    mp_remote_read(&reader->job->layout->remote, mp_traced_sp(registers) & -sizeof *words, words,
                   sizeof words);
    g_array_append_vals(reader->roots->at_hand, words, G_N_ELEMENTS(words));
    g_array_append_vals(reader->roots->at_hand, registers, sizeof *registers / sizeof *words);
}

#if defined __x86_64__

enum {
    SHALLOW_FRAMES = 3, /* a call that goes no deeper than this into the C library keeps nothing there */
    MAX_LIBC_FRAMES = 8,
    CANCELLATION_FRAMES = 3,
    MAX_HANDLER_FRAMES = 256,
    MAX_HANDLER_BYTES = 64 << 10,
    MAX_SIGNAL_FRAME_BYTES = 16 << 10,
    MAX_NESTED_SIGNALS = 16,
    USER_CODE_SEGMENT = 0x33,
};

/* What a tracer sees as the error of a call that it has interrupted. */
enum { KERNEL_RESTARTS = 512, KERNEL_RESTARTS_UNLESS_HANDLED = 514, KERNEL_RESUMES = 516 };

static const int callee_saved[] = {MP_CALLEE_SAVED_REGISTERS};

static void add_preserved(const struct mp_frame_reader *reader, const struct mp_frame_registers *frame)
{
    for (size_t i = 0; i < G_N_ELEMENTS(callee_saved); i++)
        add_words(reader, &frame->values[callee_saved[i]], sizeof(uint64_t));
}

static void add_frame(const struct mp_frame_reader *reader, const struct mp_frame_registers *frame)
{
    add_preserved(reader, frame);
    add_stack_pointer(reader, frame->sp);
}

static bool only_waits(const struct user_regs_struct *registers)
{
    uint64_t call = registers->orig_rax;
    return call == SYS_pause || call == SYS_nanosleep || call == SYS_clock_nanosleep ||
           (call == SYS_futex && (registers->rsi & (unsigned)FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
}

static bool was_waiting(const struct user_regs_struct *registers)
{
    int64_t error = -(int64_t)registers->rax;
    return only_waits(registers) || error == EINTR || error == KERNEL_RESTARTS ||
           error == KERNEL_RESTARTS_UNLESS_HANDLED || error == KERNEL_RESUMES;
}

/* Since glibc 2.41 a call that can be cancelled goes through more functions. The last just makes it. */
static int count_cancellation_frames(const struct mp_frame_reader *reader, uint64_t pc)
{
    static const uint8_t syscall_and_return[] = {0x0f, 0x05, 0xc3};
    /* A signal that restarts the call has moved `pc` back to it. */
    uint8_t code[2 + sizeof syscall_and_return];
    mp_remote_read(&reader->job->layout->remote, pc - 2, code, sizeof code);
    return memmem(code, sizeof code, syscall_and_return, sizeof syscall_and_return) ? CANCELLATION_FRAMES : 0;
}

/*
 * Moves to the first caller outside the C library. False if there is none within `limit` frames. The
 * registers of those frames still count: while fclose closes, nobody else knows its stream.
 */
static bool leave_libc(const struct mp_frame_reader *reader, struct mp_frame_registers *frame, int limit)
{
    const mp_layout *layout = reader->job->layout;
    const char *libc = mp_layout_path_at(layout, reader->job->state->libc);
    struct mp_frame_registers caller = *frame;
    int depth = 0;
    limit += count_cancellation_frames(reader, frame->pc);
    for (; strcmp(mp_layout_path_at(layout, caller.pc), libc) == 0; depth++) {
        add_preserved(reader, &caller);
        if (depth == limit || mp_remote_unwinder_step(reader->unwinder, &caller) != MP_UNWOUND_CALL)
            return false;
    }
    *frame = caller;
    return depth > 0;
}

/* For a thread that was interrupted at any instruction. Returns its innermost frame that counts. */
static struct mp_frame_registers add_interrupted(const struct mp_frame_reader *reader,
                                                 const struct mp_stopped_thread *thread)
{
    const struct user_regs_struct *r = &thread->registers;
    struct mp_frame_registers frame = {.values = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp,
                                                  r->rsp, r->r8, r->r9, r->r10, r->r11, r->r12, r->r13,
                                                  r->r14, r->r15},
                                       .sp = r->rsp,
                                       .pc = r->rip};
    bool is_in_call = !mp_traced_vectors_matter(r);
    if (!is_in_call || !was_waiting(r))
        add_busy(reader, r);
    if (is_in_call && leave_libc(reader, &frame, only_waits(r) ? MAX_LIBC_FRAMES : SHALLOW_FRAMES)) {
        add_frame(reader, &frame);
        /* The kernel may be using a buffer that the caller has no further need of. */
        if (r->orig_rax != SYS_pause)
            add_words(reader, (uint64_t[]){r->rdi, r->rsi}, 2 * sizeof(uint64_t));
        return frame;
    }
    add_words(reader, r, sizeof *r);
    add_words(reader, thread->vectors, is_in_call ? 0 : sizeof thread->vectors);
    add_stack_pointer(reader, r->rsp - MP_RED_ZONE_BYTES);
    return frame;
}

/* A quick look that spares nearly every thread the unwinding. */
static bool may_be_in_handler(const struct mp_frame_reader *reader, uint64_t sp)
{
    const struct mp_mapping *mapping = mp_maps_find(reader->job->layout->maps, sp);
    size_t count = mapping ? MIN(mapping->end - sp, (uint64_t)MAX_HANDLER_BYTES) / sizeof(uint64_t) : 0;
    g_autofree uint64_t *words = g_new(uint64_t, count + 1);
    mp_remote_read(&reader->job->layout->remote, sp, words, count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        if ((words[i] & UINT64_MAX >> 16) == USER_CODE_SEGMENT && words[i] >> 48)
            return true;
    return false;
}

/* The address of the context that the innermost signal interrupted, or 0. */
static uint64_t find_signal_context(const struct mp_frame_reader *reader, struct mp_frame_registers frame)
{
    enum mp_unwound step = may_be_in_handler(reader, frame.sp) ? MP_UNWOUND_CALL : MP_UNWOUND_NOTHING;
    for (int depth = 0; step == MP_UNWOUND_CALL && depth < MAX_HANDLER_FRAMES; depth++)
        step = mp_remote_unwinder_step(reader->unwinder, &frame);
    return step == MP_UNWOUND_SIGNAL ? frame.sp : 0;
}

static void add_signal_frames(const struct mp_frame_reader *reader, struct mp_frame_registers frame)
{
    const GArray *pointers = reader->roots->stack_pointers;
    uint64_t context;
    for (int i = 0; i < MAX_NESTED_SIGNALS && (context = find_signal_context(reader, frame)); i++) {
        struct mp_stopped_thread interrupted = {0};
        uint64_t end =
            mp_threads_read_signal_context(&reader->job->layout->remote, context, SYS_pause, &interrupted);
        frame = add_interrupted(reader, &interrupted);
        /* Unless the handler runs on a signal stack, all up to the interrupted frames is dead. */
        uint64_t sp = g_array_index(pointers, uint64_t, pointers->len - 1);
        if (interrupted.registers.rsp - end <= 2 * MP_RED_ZONE_BYTES)
            end = sp;
        if (end - context <= MAX_SIGNAL_FRAME_BYTES)
            mp_spans_add(reader->roots->dead, context, end);
    }
}

struct mp_frame_registers mp_live_frames_of_exit(struct mp_frame_reader *reader)
{
    const struct mp_exit_caller *caller = &reader->job->state->caller;
    struct mp_frame_registers frame = {.sp = caller->sp};
    mp_remote_read(&reader->job->layout->remote, caller->sp - sizeof frame.pc, &frame.pc, sizeof frame.pc);
    frame.pc--;
    for (size_t i = 0; i < G_N_ELEMENTS(callee_saved); i++)
        frame.values[callee_saved[i]] = caller->registers[i];
    add_frame(reader, &frame);
    add_signal_frames(reader, frame);
    return frame;
}

static struct mp_frame_registers add_stopped(const struct mp_frame_reader *reader,
                                             const struct mp_stopped_thread *thread)
{
    struct mp_frame_registers frame = add_interrupted(reader, thread);
    add_signal_frames(reader, frame);
    return frame;
}

#else

struct mp_frame_registers mp_live_frames_of_exit(struct mp_frame_reader *reader)
{
    const struct mp_exit_caller *caller = &reader->job->state->caller;
    add_words(reader, caller->registers, sizeof caller->registers);
    add_stack_pointer(reader, caller->sp);
    return (struct mp_frame_registers){0};
}

static struct mp_frame_registers add_stopped(const struct mp_frame_reader *reader,
                                             const struct mp_stopped_thread *thread)
{
    add_busy(reader, &thread->registers);
    add_words(reader, &thread->registers, sizeof thread->registers);
    add_words(reader, thread->vectors, sizeof thread->vectors);
    add_stack_pointer(reader, mp_traced_sp(&thread->registers) - MP_RED_ZONE_BYTES);
    return (struct mp_frame_registers){0};
}

#endif

struct mp_frame_registers mp_live_frames_of_thread(struct mp_frame_reader *reader,
                                                   const struct mp_stopped_thread *thread)
{
    if (thread->is_stopped)
        return add_stopped(reader, thread);
    add_words(reader, thread->call.arguments, sizeof thread->call.arguments);
    return (struct mp_frame_registers){0};
}
