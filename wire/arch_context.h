/*
 * The hooks of swapcontext and getcontext. A context that they save resumes at mp_context_resumption, and
 * carries three words there in registers that the C library restores. No stack frame of ours stays under it,
 * so it can be copied, resumed twice, or resumed by the C library itself when a fiber returns.
 *
 * The code calls these:
 * - mp_context_before_swap(saved, next, cargo), whose `cargo` has the return address. It returns the real
 *   function, and leaves the key 0 if the context is to carry nothing.
 * - mp_context_resumed(cargo, result), which returns where to go on.
 * - mp_context_before_get(saved, return address), which returns a struct mp_context_getter.
 * - mp_context_after_get(saved, return address, sp), if that context is to carry cargo.
 */
#ifndef MP_WIRE_ARCH_CONTEXT_H
#define MP_WIRE_ARCH_CONTEXT_H

#include <setjmp.h>

#include "wire/arch.h"

struct mp_context_cargo {
    uintptr_t key, scopes, return_address;
};

struct mp_context_getter {
    void *function;
    bool carries_cargo;
};

extern const char mp_context_resumption[] MP_HIDDEN;

#define MP_BEGIN_FUNCTION(name) \
    ".balign 16\n.globl " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n"
#define MP_END_FUNCTION(name) ".cfi_endproc\n.size " name ", . - " name "\n"
#define MP_RESUMPTION_LABEL \
    ".globl mp_context_resumption\n.hidden mp_context_resumption\nmp_context_resumption:\n"

#if defined __x86_64__

#define MP_SWAPCONTEXT_CODE \
    "endbr64\n" \
    "sub $40, %rsp\n .cfi_def_cfa_offset 48\n" \
    "mov %rdi, 24(%rsp)\n mov %rsi, 32(%rsp)\n" \
    "mov 40(%rsp), %rax\n mov %rax, 16(%rsp)\n mov %rsp, %rdx\n" \
    "call mp_context_before_swap\n" \
    "mov (%rsp), %r8\n mov 8(%rsp), %r9\n mov 24(%rsp), %rdi\n mov 32(%rsp), %rsi\n" \
    "add $40, %rsp\n .cfi_def_cfa_offset 8\n" \
    "test %r8, %r8\n jnz 1f\n" \
    "jmp *%rax\n" \
    "1: pop %rdx\n .cfi_def_cfa_offset 0\n .cfi_register %rip, %rdx\n" \
    "call *%rax\n" MP_RESUMPTION_LABEL "push %rdx\n .cfi_def_cfa_offset 8\n .cfi_offset %rip, -8\n" \
    "push %rax\n push $0\n push %rdx\n push %r9\n push %r8\n .cfi_def_cfa_offset 48\n" \
    "mov %rsp, %rdi\n mov %eax, %esi\n" \
    "call mp_context_resumed\n" \
    "mov %rax, 40(%rsp)\n mov 32(%rsp), %rax\n" \
    "add $40, %rsp\n .cfi_def_cfa_offset 8\n" \
    "ret\n"

#define MP_GETCONTEXT_CODE \
    "endbr64\n" \
    "push %rdi\n .cfi_def_cfa_offset 16\n" \
    "mov 8(%rsp), %rsi\n call mp_context_before_get\n" \
    "mov (%rsp), %rdi\n test %dl, %dl\n jnz 1f\n" \
    ".cfi_remember_state\n pop %rdi\n .cfi_def_cfa_offset 8\n jmp *%rax\n .cfi_restore_state\n" \
    "1: call *%rax\n" \
    "mov (%rsp), %rdi\n mov %rax, (%rsp)\n mov 8(%rsp), %rsi\n lea 16(%rsp), %rdx\n" \
    "call mp_context_after_get\n" \
    "pop %rax\n .cfi_def_cfa_offset 8\n" \
    "ret\n"

static inline bool mp_context_has_cargo(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RIP] == (greg_t)mp_context_resumption;
}

static inline void mp_context_resume_at(ucontext_t *context, uintptr_t ip, uintptr_t sp)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)ip;
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)sp;
}

static inline void mp_context_load(ucontext_t *context, const struct mp_context_cargo *cargo)
{
    context->uc_mcontext.gregs[REG_R8] = (greg_t)cargo->key;
    context->uc_mcontext.gregs[REG_R9] = (greg_t)cargo->scopes;
    context->uc_mcontext.gregs[REG_RDX] = (greg_t)cargo->return_address;
}

/* Without one, the instruction does nothing. */
static inline bool mp_has_shadow_stack(void)
{
    uintptr_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer));
    return pointer != 0;
}

/* It is xor'ed with a secret of the process. */
static inline uintptr_t mp_jump_masked_sp(const struct __jmp_buf_tag *target)
{
    uintptr_t word = (uintptr_t)target->__jmpbuf[6];
    return word >> 17 | word << 47;
}

MP_INLINE uintptr_t mp_stack_pointer(void)
{
    uintptr_t sp;
    __asm__ volatile("mov %%rsp, %0" : "=r"(sp));
    return sp;
}

#else

/* The C library restores x2 to x4 but does not save them, so mp_context_load comes before the call. */
#define MP_SWAPCONTEXT_CODE \
    "hint 34\n" \
    "sub sp, sp, 48\n .cfi_def_cfa_offset 48\n" \
    "str x30, [sp, 16]\n .cfi_offset x30, -32\n" \
    "stp x0, x1, [sp, 32]\n mov x2, sp\n" \
    "bl mp_context_before_swap\n" \
    "mov x16, x0\n ldr x2, [sp]\n ldr x30, [sp, 16]\n ldp x0, x1, [sp, 32]\n" \
    "add sp, sp, 48\n .cfi_def_cfa_offset 0\n .cfi_restore x30\n" \
    "cbnz x2, 1f\n" \
    "br x16\n" \
    "1: mov x4, x30\n .cfi_register x30, x4\n" \
    "blr x16\n" MP_RESUMPTION_LABEL "hint 36\n" \
    "stp x2, x3, [sp, -32]!\n .cfi_def_cfa_offset 32\n" \
    "stp x4, x0, [sp, 16]\n .cfi_offset x30, -16\n" \
    "mov w1, w0\n mov x0, sp\n" \
    "bl mp_context_resumed\n" \
    "mov x30, x0\n ldr x0, [sp, 24]\n" \
    "add sp, sp, 32\n .cfi_def_cfa_offset 0\n .cfi_restore x30\n" \
    "ret\n"

#define MP_GETCONTEXT_CODE \
    "hint 34\n" \
    "stp x0, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x30, -8\n" \
    "mov x1, x30\n bl mp_context_before_get\n" \
    "mov x16, x0\n ldp x0, x30, [sp]\n tbnz w1, 0, 1f\n" \
    ".cfi_remember_state\n add sp, sp, 16\n .cfi_def_cfa_offset 0\n .cfi_restore x30\n br x16\n" \
    ".cfi_restore_state\n 1: blr x16\n" \
    "mov x3, x0\n ldp x0, x1, [sp]\n str x3, [sp]\n add x2, sp, 16\n" \
    "bl mp_context_after_get\n" \
    "ldp x0, x30, [sp], 16\n .cfi_def_cfa_offset 0\n .cfi_restore x30\n" \
    "ret\n"

/* swapcontext resumes inside itself, with x30 equal to the pc, and then returns to x1. */
static inline bool mp_context_has_cargo(const ucontext_t *context)
{
    const mcontext_t *saved = &context->uc_mcontext;
    uintptr_t resumption = (uintptr_t)mp_context_resumption;
    return saved->regs[30] == resumption || (saved->regs[30] == saved->pc && saved->regs[1] == resumption);
}

static inline void mp_context_resume_at(ucontext_t *context, uintptr_t ip, uintptr_t sp)
{
    context->uc_mcontext.pc = context->uc_mcontext.regs[30] = ip;
    context->uc_mcontext.sp = sp;
}

static inline void mp_context_load(ucontext_t *context, const struct mp_context_cargo *cargo)
{
    context->uc_mcontext.regs[2] = cargo->key;
    context->uc_mcontext.regs[3] = cargo->scopes;
    context->uc_mcontext.regs[4] = cargo->return_address;
}

/* CHKFEAT clears the bit if there is a guarded control stack, and is a hint to older processors. */
static inline bool mp_has_shadow_stack(void)
{
    register uintptr_t features __asm__("x16") = 1;
    __asm__ volatile("hint 40" : "+r"(features));
    return features == 0;
}

static inline uintptr_t mp_jump_masked_sp(const struct __jmp_buf_tag *target)
{
    return target->__jmpbuf[13];
}

MP_INLINE uintptr_t mp_stack_pointer(void)
{
    uintptr_t sp;
    __asm__ volatile("mov %0, sp" : "=r"(sp));
    return sp;
}

#endif

#endif
