/* What depends on the processor when a process is frozen. Only on x86-64 can a thread be sent on an errand.
 */
#ifndef MP_WIRE_ARCH_FREEZE_H
#define MP_WIRE_ARCH_FREEZE_H

#include <errno.h>

#include "wire/arch_threads.h"
#include "wire/freeze.h"

/* Results that no program sees: the kernel restarts the call, or for some makes them EINTR if a handler runs.
 */
enum { MP_RESTART = -512, MP_RESTART_UNLESS_HANDLED = -514, MP_RESTART_FROM_BLOCK = -516 };

/* A system call that a stopped thread is leaving. */
struct mp_system_call {
    int64_t number; /* negative if there is none */
    int64_t result;
    uint64_t arguments[6], pc, sp;
};

#define MP_ASM_LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"

#if defined __x86_64__

enum { MP_HAS_ERRANDS = true, MP_REST_FRAME_BYTES = 400 /* with the red zone above it */ };

/* For code that runs between two instructions of the program's. */
#define MP_GENERAL_REGISTERS_ONLY __attribute__((target("general-regs-only")))

/* Returns a negative errno, and touches nothing of the C library's. */
MP_GENERAL_REGISTERS_ONLY MP_INLINE long mp_bare_call(long number, long a, long b, long c, long d)
{
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
    return number;
}

/* mp_call_on_stack(argument, function, stack_top) */
#define MP_CALL_ON_STACK_CODE "push %rbp\n mov %rsp, %rbp\n mov %rdx, %rsp\n call *%rsi\n leave\n ret\n"

/* It starts with the stack pointer at the struct mp_errand, whose registers end as iretq wants them. */
#define MP_ERRAND_CODE MP_ASM_LABEL(mp_errand_code) "call mp_run_errand\n" MP_ERRAND_END_CODE
/* clang-format off */
#define MP_ERRAND_END_CODE \
    "mov $14, %eax\n mov $2, %edi\n lea 216(%rsp), %rsi\n xor %edx, %edx\n mov $8, %r10d\n" \
    "syscall\n" MP_ASM_LABEL(mp_errand_done) \
    ".irp name, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi\n pop %\\name\n.endr\n" \
    "add $8, %rsp\n iretq\n"
/* clang-format on */

/* The stack pointer is at a struct mp_call_rest. A system call may change rcx, so the jumps use that. */
/* clang-format off */
#define MP_REST_CODE \
    ".cfi_startproc\n.cfi_def_cfa %rsp, 400\n.cfi_offset %rip, 56 - 400\n" \
    "syscall\n" MP_ASM_LABEL(mp_after_wait) \
    "mov 56(%rsp), %rcx\n test %rax, %rax\n cmovz 72(%rsp), %rax\n jle 1f\n" \
    "mov 48(%rsp), %rax\n sub $2, %rcx\n jmp 1f\n" \
    "2: add %rax, 64(%rsp)\n movq $0, 80(%rsp)\n" \
    "mov 88(%rsp), %rsi\n mov 96(%rsp), %rdx\n mov 48(%rsp), %rax\n" \
    "syscall\n" MP_ASM_LABEL(mp_after_rest) \
    "test %rax, %rax\n jz 3f\n cmp 80(%rsp), %rax\n je 2b\n" \
    "3: mov 56(%rsp), %rcx\n mov 64(%rsp), %rdx\n test %rdx, %rdx\n jz 1f\n" \
    "add %rdx, %rax\n cmp %rdx, %rax\n cmovl %rdx, %rax\n" \
    "1: mov (%rsp), %rdi\n mov 8(%rsp), %rsi\n mov 16(%rsp), %rdx\n" \
    "mov 24(%rsp), %r10\n mov 32(%rsp), %r8\n mov 40(%rsp), %r9\n" \
    "add $400, %rsp\n.cfi_def_cfa_offset 0\n.cfi_register %rip, %rcx\n jmp *%rcx\n.cfi_endproc\n"
/* clang-format on */

_Static_assert(offsetof(struct mp_errand, signal_mask) == 216 && SYS_rt_sigprocmask == 14 && SIG_SETMASK == 2,
               "MP_ERRAND_CODE has these numbers");
_Static_assert(offsetof(struct mp_call_rest, first_bytes) == 80 &&
                   sizeof(struct mp_call_rest) + MP_RED_ZONE_BYTES <= MP_REST_FRAME_BYTES,
               "MP_REST_CODE has these numbers");

/* Go's runtime.exit, the jump that replaces it (the address goes at its end), and where that leads. */
#define MP_GO_EXIT "\x8b\x7c\x24\x08\xb8\xe7\x00\x00\x00\x0f\x05\xc3\xcc\xcc"
#define MP_FAR_JUMP "\xff\x25\x00\x00\x00\x00"
#define MP_GO_EXIT_CODE "mov 8(%rsp), %edi\n and $-16, %rsp\n call mp_exit_from_small_stack\n"

/*
 * A thread may stop again just after the kernel has stepped back to restart its call. rax then holds the
 * call's number and not a result, and rcx is still the end of the instruction.
 */
static inline struct mp_system_call mp_traced_call(const struct user_regs_struct *r)
{
    bool is_restarted = (int64_t)r->orig_rax >= 0 && r->rax == r->orig_rax && r->rcx == r->rip + 2;
    return (struct mp_system_call){(int64_t)r->orig_rax,
                                   is_restarted ? MP_RESTART : (int64_t)r->rax,
                                   {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9},
                                   r->rip,
                                   r->rsp};
}

static inline void mp_traced_set_call(struct user_regs_struct *r, const struct mp_system_call *call)
{
    unsigned long long *arguments[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
    for (size_t i = 0; i < 6; i++)
        *arguments[i] = call->arguments[i];
    r->orig_rax = (uint64_t)call->number;
    r->rax = (uint64_t)call->result;
    r->rip = call->pc;
    if (call->number >= 0)
        r->rcx = call->pc;
    r->rsp = call->sp;
}

/* Does to the registers what the kernel would, were the thread to go on without a signal. */
static inline void mp_traced_restart(struct user_regs_struct *r)
{
    int64_t result = (int64_t)r->rax;
    if ((int64_t)r->orig_rax < 0 || result > MP_RESTART || result < MP_RESTART_FROM_BLOCK)
        return;
    r->rax = result == MP_RESTART_FROM_BLOCK ? SYS_restart_syscall : r->orig_rax;
    r->rip -= 2;
}

static inline void mp_traced_begin_errand(struct user_regs_struct *r, uint64_t code, uint64_t errand)
{
    mp_traced_jump(r, code);
    r->rsp = errand;
    r->eflags = 0; /* strings run forwards, and nothing traps */
}

#else

enum { MP_HAS_ERRANDS = false, MP_REST_FRAME_BYTES = 0 };

#define MP_CALL_ON_STACK_CODE \
    "stp x29, x30, [sp, #-16]!\n mov x29, sp\n mov sp, x2\n blr x1\n" \
    "mov sp, x29\n ldp x29, x30, [sp], #16\n ret\n"

/* By the time of a stop, the kernel has forgotten the call and its first argument. */
static inline struct mp_system_call mp_traced_call(const struct user_regs_struct *r)
{
    return (struct mp_system_call){.number = -1, .pc = r->pc, .sp = r->sp};
}

static inline void mp_traced_set_call(struct user_regs_struct *r, const struct mp_system_call *call)
{
    r->pc = call->pc;
    r->sp = call->sp;
}

static inline void mp_traced_restart(struct user_regs_struct *r)
{
    (void)r;
}

static inline void mp_traced_begin_errand(struct user_regs_struct *r, uint64_t code, uint64_t errand)
{
    r->pc = code;
    r->sp = errand;
}

#endif

#endif
