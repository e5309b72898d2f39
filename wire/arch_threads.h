/* What depends on the processor when a thread is examined for the leak scan. */
#ifndef MP_WIRE_ARCH_THREADS_H
#define MP_WIRE_ARCH_THREADS_H

#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <ucontext.h>

#include "wire/arch.h"

#define MP_QUOTE(text) #text
#define MP_QUOTE_VALUE(macro) MP_QUOTE(macro)

#if defined __x86_64__

/* By DWARF number. */
#define MP_CALLEE_SAVED_REGISTERS 3, 6, 12, 13, 14, 15

enum {
    MP_RED_ZONE_BYTES = 128,
    MP_VECTOR_WORDS = 336, /* of the XSAVE area, up to the last register of AVX-512 */
    MP_ALL_VECTORS_SET = NT_X86_XSTATE,
    MP_TLS_VECTOR_OFFSET = 8,     /* from the thread pointer */
    MP_SIGNAL_CONTEXT_OFFSET = 8, /* from the stack pointer, as a handler begins */
};

/* Code that sleeps for ever and needs no stack. */
#define MP_PARKING_CODE "1: mov $" MP_QUOTE_VALUE(SYS_pause) ", %eax\n syscall\n jmp 1b\n"

/* How far glibc's thread descriptor and static TLS reach below the thread pointer. */
static inline uint64_t mp_tls_bytes_below(uint64_t static_tls_bytes, uint64_t descriptor_bytes)
{
    return static_tls_bytes - descriptor_bytes;
}

static inline uint64_t mp_tls_bytes_above(uint64_t static_tls_bytes, uint64_t descriptor_bytes)
{
    (void)static_tls_bytes;
    return descriptor_bytes;
}

static inline uint64_t mp_traced_sp(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

/* No vector register is kept across a call. */
static inline bool mp_traced_vectors_matter(const struct user_regs_struct *registers)
{
    return (int64_t)registers->orig_rax < 0;
}

static inline void mp_traced_jump(struct user_regs_struct *registers, uint64_t address)
{
    registers->rip = address;
    registers->orig_rax = ~0ULL; /* or the kernel would step back to restart a system call */
}

static inline uint64_t mp_thread_pointer_of(uint64_t descriptor, uint64_t descriptor_bytes)
{
    (void)descriptor_bytes;
    return descriptor;
}

/* `call` is the system call that the signal interrupted, if it interrupted one. */
static inline void mp_traced_from_context(const ucontext_t *context, int64_t call,
                                          struct user_regs_struct *registers)
{
    const unsigned long long *saved = (const unsigned long long *)context->uc_mcontext.gregs;
    /* The instruction `syscall` leaves its end in rcx. The kernel steps back over it to restart a call. */
    bool is_in_call = saved[REG_RCX] == saved[REG_RIP] || saved[REG_RCX] == saved[REG_RIP] + 2;
    *registers = (struct user_regs_struct){.rax = saved[REG_RAX],
                                           .rbx = saved[REG_RBX],
                                           .rcx = saved[REG_RCX],
                                           .rdx = saved[REG_RDX],
                                           .rsi = saved[REG_RSI],
                                           .rdi = saved[REG_RDI],
                                           .rbp = saved[REG_RBP],
                                           .rsp = saved[REG_RSP],
                                           .r8 = saved[REG_R8],
                                           .r9 = saved[REG_R9],
                                           .r10 = saved[REG_R10],
                                           .r11 = saved[REG_R11],
                                           .r12 = saved[REG_R12],
                                           .r13 = saved[REG_R13],
                                           .r14 = saved[REG_R14],
                                           .r15 = saved[REG_R15],
                                           .rip = saved[REG_RIP],
                                           .orig_rax = is_in_call ? (uint64_t)call : ~0ULL};
}

/* Where the vector registers of a signal's context are, if that lies at `address`. */
static inline uint64_t mp_context_vectors(const ucontext_t *context, uint64_t address)
{
    (void)address;
    return (uintptr_t)context->uc_mcontext.fpregs;
}

/* How far they and the rest of the processor's state reach. */
static inline uint64_t mp_context_vector_bytes(const uint64_t *vectors)
{
    enum { SIZE_WORD = 58, LEGACY_BYTES = 512 };
    bool is_extended = (uint32_t)vectors[SIZE_WORD] == FP_XSTATE_MAGIC1;
    return is_extended ? vectors[SIZE_WORD] >> 32 : LEGACY_BYTES;
}

#elif defined __aarch64__

#define MP_CALLEE_SAVED_REGISTERS 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29

enum {
    MP_RED_ZONE_BYTES = 0,
    MP_VECTOR_WORDS = 64,
    MP_ALL_VECTORS_SET = NT_PRFPREG,
    MP_TLS_VECTOR_OFFSET = 0,
    MP_SIGNAL_CONTEXT_OFFSET = sizeof(siginfo_t)
};

#define MP_PARKING_CODE \
    "1: mov x0, #0\n mov x1, #0\n mov x2, #0\n mov x3, #0\n" \
    "mov x8, #" MP_QUOTE_VALUE(SYS_ppoll) "\n svc #0\n b 1b\n"

static inline uint64_t mp_tls_bytes_below(uint64_t static_tls_bytes, uint64_t descriptor_bytes)
{
    (void)static_tls_bytes;
    return descriptor_bytes;
}

static inline uint64_t mp_tls_bytes_above(uint64_t static_tls_bytes, uint64_t descriptor_bytes)
{
    (void)descriptor_bytes;
    return static_tls_bytes;
}

static inline uint64_t mp_traced_sp(const struct user_regs_struct *registers)
{
    return registers->sp;
}

static inline bool mp_traced_vectors_matter(const struct user_regs_struct *registers)
{
    (void)registers;
    return true;
}

static inline void mp_traced_jump(struct user_regs_struct *registers, uint64_t address)
{
    registers->pc = address;
}

static inline uint64_t mp_thread_pointer_of(uint64_t descriptor, uint64_t descriptor_bytes)
{
    return descriptor + descriptor_bytes;
}

static inline void mp_traced_from_context(const ucontext_t *context, int64_t call,
                                          struct user_regs_struct *registers)
{
    (void)call;
    memcpy(registers->regs, context->uc_mcontext.regs, sizeof registers->regs);
    registers->sp = context->uc_mcontext.sp;
    registers->pc = context->uc_mcontext.pc;
}

/* They follow a header of 16 bytes. */
static inline uint64_t mp_context_vectors(const ucontext_t *context, uint64_t address)
{
    (void)context;
    return address + offsetof(ucontext_t, uc_mcontext.__reserved) + 16;
}

static inline uint64_t mp_context_vector_bytes(const uint64_t *vectors)
{
    return MP_VECTOR_WORDS * sizeof *vectors;
}

#endif

#endif
