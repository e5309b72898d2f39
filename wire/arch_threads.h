/* What depends on the processor when a thread is examined for the leak scan. */
#ifndef MP_WIRE_ARCH_THREADS_H
#define MP_WIRE_ARCH_THREADS_H

#include <elf.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "wire/arch.h"

#define MP_QUOTE(text) #text
#define MP_QUOTE_VALUE(macro) MP_QUOTE(macro)

#if defined __x86_64__

/* By DWARF number. */
#define MP_CALLEE_SAVED_REGISTERS 3, 6, 12, 13, 14, 15

enum { MP_RED_ZONE_BYTES = 128 };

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

static inline uint64_t mp_traced_thread_pointer(pid_t tid, const struct user_regs_struct *registers)
{
    (void)tid;
    return registers->fs_base;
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

#elif defined __aarch64__

#define MP_CALLEE_SAVED_REGISTERS 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29

enum { MP_RED_ZONE_BYTES = 0 };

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

static inline uint64_t mp_traced_thread_pointer(pid_t tid, const struct user_regs_struct *registers)
{
    (void)registers;
    uint64_t pointer = 0;
    ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &(struct iovec){&pointer, sizeof pointer});
    return pointer;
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

#endif

#endif
