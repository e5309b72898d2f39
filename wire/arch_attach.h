/* The code that lets the collector call a function in a process that has no shim yet. Only x86-64 has it. */
#ifndef MP_WIRE_ARCH_ATTACH_H
#define MP_WIRE_ARCH_ATTACH_H

#include <sys/mman.h>

#include "wire/arch_freeze.h"

/* An errand that calls a function. It lies on the thread's stack, and the call gets a stack of its own. */
struct mp_remote_call {
    struct mp_errand errand;
    uint64_t errno_location; /* the address of that function */
    uint64_t function;       /* 0: none is called */
    uint64_t arguments[2];
    uint64_t result;
    uint64_t wants_file; /* a memfd named `text` is made before the call, and closed after it */
    char text[40];
};

#if defined __x86_64__

/* clang-format off */
#define MP_REMOTE_CALL_CODE \
    "mov %rsp, %rbx\n" \
    /* mmap */ \
    "mov $9, %eax\n xor %edi, %edi\n mov $0x44000, %esi\n mov $3, %edx\n mov $0x24022, %r10d\n" \
    "or $-1, %r8\n xor %r9d, %r9d\n syscall\n test %rax, %rax\n js 9f\n" \
    "lea 0x40000(%rax), %rsp\n mov $0x800e7, %eax\n xor %edx, %edx\n xsave64 (%rsp)\n" \
    "call *240(%rbx)\n mov %rax, %r12\n mov (%rax), %r13d\n" \
    /* memfd_create */ \
    "cmpb $0, 280(%rbx)\n je 6f\n" \
    "mov $319, %eax\n lea 288(%rbx), %rdi\n mov $1, %esi\n syscall\n mov %eax, %r14d\n" \
    "6: mov 248(%rbx), %rax\n test %rax, %rax\n jz 7f\n" \
    "mov 256(%rbx), %rdi\n mov 264(%rbx), %rsi\n call *%rax\n mov %rax, 272(%rbx)\n" \
    /* close */ \
    "7: cmpb $0, 280(%rbx)\n je 8f\n mov $3, %eax\n mov %r14d, %edi\n syscall\n" \
    "8: mov %r13d, (%r12)\n mov $0x800e7, %eax\n xor %edx, %edx\n xrstor64 (%rsp)\n" \
    /* munmap */ \
    "lea -0x40000(%rsp), %rdi\n mov %rbx, %rsp\n mov $0x44000, %esi\n mov $11, %eax\n syscall\n" \
    "9:\n" MP_ERRAND_END_CODE
/* clang-format on */

_Static_assert(offsetof(struct mp_remote_call, errno_location) == 240 &&
                   offsetof(struct mp_remote_call, text) == 288 &&
                   (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK) == 0x24022,
               "MP_REMOTE_CALL_CODE has these numbers");

/* In the order of their DWARF numbers, and then the program counter. */
#define MP_DWARF_REGISTERS_OF(r) \
    { \
        (r)->rax, (r)->rdx, (r)->rcx, (r)->rbx, (r)->rsi, (r)->rdi, (r)->rbp, (r)->rsp, (r)->r8, (r)->r9, \
            (r)->r10, (r)->r11, (r)->r12, (r)->r13, (r)->r14, (r)->r15, (r)->rip \
    }

/* Where a thread-local variable of this module lies among that module's. */
#define MP_THREAD_LOCAL_OFFSET(variable) \
    __extension__({ \
        int64_t offset_; \
        __asm__("movq $" #variable "@dtpoff, %0" : "=r"(offset_)); \
        offset_; \
    })

static inline uint64_t mp_traced_thread_pointer(const struct user_regs_struct *r)
{
    return r->fs_base;
}

#else

#define MP_DWARF_REGISTERS_OF(r) \
    { \
        (r)->pc \
    }
#define MP_THREAD_LOCAL_OFFSET(variable) 0

static inline uint64_t mp_traced_thread_pointer(const struct user_regs_struct *r)
{
    (void)r;
    return 0;
}

#endif

#endif
