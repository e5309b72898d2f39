/*
 * Code that goes around any function, whatever it takes and gives. It keeps every register, since a compiler
 * that sees both a function and its caller relies on those that the function does not touch.
 *
 * It calls `bool mp_wrap_before(struct mp_wrapped_call *)`, which sets `original`. If that returns false, it
 * jumps there. Otherwise it calls there with `stack_arguments`, and then calls mp_wrap_after.
 *
 * Saving the vector registers would double a hook's time, so those two use none, and make their calls through
 * MP_KEEP_VECTORS_CODE. MP_JUMP_KEEPING_VECTORS leads there, for a function whose arguments and result are in
 * general registers.
 */
#ifndef MP_WIRE_ARCH_WRAP_H
#define MP_WIRE_ARCH_WRAP_H

#include "wire/arch.h"

enum { MP_STACK_ARGUMENT_WORDS = 32 };

#if defined __x86_64__

#include <cpuid.h>

enum { MP_REGISTER_ARGUMENTS = 6, MP_RESULT_REGISTER = 6 };

struct mp_wrap_record {
    uintptr_t fp;
    const void *context;
    uintptr_t return_address;
};

struct mp_wrapped_call {
    uintptr_t stack_arguments[MP_STACK_ARGUMENT_WORDS];
    uintptr_t registers[9]; /* rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11 */
    const struct mp_wrap_record *record;
    const void *original;
    uintptr_t scratch[21]; /* for the two functions */
};

/* How to find whether the wide vector registers hold anything, which the C library's functions may change. */
enum {
    MP_WIDE_NEVER,
    MP_WIDE_ALWAYS,
    MP_WIDE_ASK,
    MP_WIDE_LOOK, /* with AVX-512, whose own registers are always in use, and are quicker saved one by one */
};

static inline uint8_t mp_wrap_wide_mode(void)
{
    enum { FEATURE_LEAF = 7, STATE_LEAF = 0xd, ALL_VECTOR_STATE = 0xe6, TELLS_WHAT_IS_IN_USE = 4 };
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    if (!(c & bit_OSXSAVE))
        return MP_WIDE_NEVER;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    bool system_keeps_all = (a & ALL_VECTOR_STATE) == ALL_VECTOR_STATE;
    __cpuid_count(FEATURE_LEAF, 0, a, b, c, d);
    if (system_keeps_all && b & bit_AVX512F && b & bit_AVX512BW)
        return MP_WIDE_LOOK;
    __cpuid_count(STATE_LEAF, 1, a, b, c, d);
    return a & TELLS_WHAT_IS_IN_USE ? MP_WIDE_ASK : MP_WIDE_ALWAYS;
}

#define MP_JUMP_KEEPING_VECTORS(function) "lea " function "(%rip), %r11\n jmp mp_keep_vectors\n"

/*
 * Its stack frame has the room that xsave needs, a word for what that has saved, two arguments, and 16
 * vectors. The registers of AVX-512 go into parts of that room which xsave then leaves alone.
 */
#define MP_KEEP_VECTORS_CODE \
    ".macro mp_move_avx512 in\n" \
    ".irp n, 0,1,2,3,4,5,6,7\n" \
    ".if \\in\n kmovq 448+8*\\n(%rsp), %k\\n\n .else\n kmovq %k\\n, 448+8*\\n(%rsp)\n .endif\n" \
    ".endr\n" \
    ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
    ".if \\in\n vmovdqa64 640+64*\\n(%rsp), %zmm\\n\n" \
    ".else\n vmovdqa64 %zmm\\n, 640+64*\\n(%rsp)\n .endif\n" \
    ".endr\n" \
    ".endm\n" \
    "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n" \
    "mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n" \
    "sub $3008, %rsp\n and $-64, %rsp\n" \
    "mov %rcx, 2696(%rsp)\n mov %rdx, 2704(%rsp)\n" \
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movaps %xmm\\n, 2752+16*\\n(%rsp)\n .endr\n" \
    "movzbl mp_wrap_wide(%rip), %eax\n" \
    "cmp $3, %eax\n jne 5f\n" \
    "mp_move_avx512 0\n" \
    "vporq %zmm0, %zmm1, %zmm16\n" \
    ".irp pair, \"%zmm2, %zmm3\", \"%zmm4, %zmm5\", \"%zmm6, %zmm7\", \"%zmm8, %zmm9\", " \
    "\"%zmm10, %zmm11\", \"%zmm12, %zmm13\", \"%zmm14, %zmm15\"\n" \
    "vpternlogq $0xfe, \\pair, %zmm16\n" \
    ".endr\n" \
    "vptestmq %zmm16, %zmm16, %k0\n kmovw %k0, %eax\n" \
    "and $0xfc, %eax\n jz 2f\n" \
    "mov $0x44, %eax\n jmp 1f\n" \
    "5: cmp $1, %eax\n jb 2f\n" \
    "mov $0xe4, %eax\n je 1f\n" \
    "mov $1, %ecx\n xgetbv\n and $0xe4, %eax\n jz 2f\n" \
    "1: xor %edx, %edx\n" \
    ".irp n, 0,1,2,3,4,5,6,7\n mov %rdx, 512+8*\\n(%rsp)\n .endr\n" \
    "xsave (%rsp)\n" \
    "2: mov %eax, 2688(%rsp)\n" \
    "mov 2696(%rsp), %rcx\n mov 2704(%rsp), %rdx\n" \
    "call *%r11\n" \
    "mov %rax, %rsi\n" \
    "mov 2688(%rsp), %eax\n test %eax, %eax\n jz 3f\n" \
    "xor %edx, %edx\n xrstor (%rsp)\n" \
    "3: cmpb $3, mp_wrap_wide(%rip)\n jne 6f\n" \
    "mp_move_avx512 1\n" \
    "6:\n" \
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movaps 2752+16*\\n(%rsp), %xmm\\n\n .endr\n" \
    "mov %rsi, %rax\n" \
    "leave\n .cfi_def_cfa %rsp, 8\n .cfi_restore %rbp\n" \
    "ret\n"

#define MP_WRAP_CODE \
    ".macro mp_move_registers in\n" \
    ".set mp_at, 256\n" \
    ".irp name, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n" \
    ".if \\in\n mov mp_at(%rsp), %\\name\n .else\n mov %\\name, mp_at(%rsp)\n .endif\n" \
    ".set mp_at, mp_at + 8\n" \
    ".endr\n" \
    ".endm\n" \
    ".macro mp_call_keeping function\n" \
    "mp_move_registers 0\n" \
    "mov %rsp, %rdi\n" \
    "call \\function\n" \
    "test %al, %al\n" \
    "mp_move_registers 1\n" \
    ".endm\n" \
    ".cfi_startproc\n" \
    ".cfi_def_cfa_offset 16\n" \
    "endbr64\n" \
    "push %rbp\n .cfi_def_cfa_offset 24\n .cfi_offset %rbp, -24\n" \
    "mov %rsp, %rbp\n .cfi_def_cfa_register %rbp\n" \
    "sub $512, %rsp\n and $-64, %rsp\n" \
    "mov %rbp, 328(%rsp)\n" \
    "mp_call_keeping mp_wrap_before\n" \
    "jnz 4f\n" \
    "push 336(%rsp)\n pop 8(%rbp)\n" \
    ".cfi_remember_state\n" \
    "leave\n .cfi_def_cfa %rsp, 16\n .cfi_restore %rbp\n" \
    "add $8, %rsp\n .cfi_def_cfa_offset 8\n" \
    "jmp *-8(%rsp)\n" \
    ".cfi_restore_state\n" \
    "4: call *336(%rsp)\n" \
    "mp_call_keeping mp_wrap_after\n" \
    "leave\n .cfi_def_cfa %rsp, 16\n .cfi_restore %rbp\n" \
    "add $8, %rsp\n .cfi_def_cfa_offset 8\n" \
    "ret\n" \
    ".cfi_endproc\n"

_Static_assert(offsetof(struct mp_wrapped_call, original) == 336 && sizeof(struct mp_wrapped_call) == 512,
               "as in the code");

#else

enum { MP_REGISTER_ARGUMENTS = 8, MP_RESULT_REGISTER = 0 };

struct mp_wrap_record {
    uintptr_t fp, return_address;
    const void *context;
    uintptr_t unused;
};

struct mp_wrapped_call {
    uintptr_t stack_arguments[MP_STACK_ARGUMENT_WORDS];
    uintptr_t
        registers[18]; /* x0 to x15, x18 and the status of floating point; any call may change x16 and x17 */
    const struct mp_wrap_record *record;
    const void *original;
    uintptr_t scratch[12];
};

static inline uint8_t mp_wrap_wide_mode(void)
{
    return 0;
}

#define MP_JUMP_KEEPING_VECTORS(function) \
    "adrp x9, " function "\n add x9, x9, :lo12:" function "\n b mp_keep_vectors\n"

#define MP_KEEP_VECTORS_CODE \
    ".macro mp_move_vectors op\n" \
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
    "\\op q\\n, [sp, 16*\\n]\n" \
    ".endr\n" \
    ".endm\n" \
    "stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x29, -16\n .cfi_offset x30, -8\n" \
    "mov x29, sp\n .cfi_def_cfa_register x29\n" \
    "sub sp, sp, 512\n mp_move_vectors str\n" \
    "blr x9\n" \
    "mp_move_vectors ldr\n" \
    "mov sp, x29\n ldp x29, x30, [sp], 16\n .cfi_def_cfa sp, 0\n .cfi_restore x29\n .cfi_restore x30\n" \
    "ret\n"

#define MP_WRAP_CODE \
    ".macro mp_move_registers op\n" \
    "\\op x0, x1, [sp, 256]\n \\op x2, x3, [sp, 272]\n \\op x4, x5, [sp, 288]\n \\op x6, x7, [sp, 304]\n" \
    "\\op x8, x9, [sp, 320]\n \\op x10, x11, [sp, 336]\n \\op x12, x13, [sp, 352]\n" \
    "\\op x14, x15, [sp, 368]\n \\op x18, x17, [sp, 384]\n" \
    ".endm\n" \
    ".macro mp_call_keeping function\n" \
    "mrs x17, fpsr\n mp_move_registers stp\n" \
    "mov x0, sp\n" \
    "bl \\function\n" \
    "tst w0, 255\n" \
    "mp_move_registers ldp\n msr fpsr, x17\n" \
    ".endm\n" \
    ".macro mp_leave\n" \
    "mov sp, x29\n ldp x29, x30, [sp], 32\n .cfi_def_cfa sp, 0\n .cfi_restore x29\n .cfi_restore x30\n" \
    ".endm\n" \
    ".cfi_startproc\n" \
    "hint 34\n" \
    "stp x29, x30, [sp, -32]!\n .cfi_def_cfa_offset 32\n .cfi_offset x29, -32\n .cfi_offset x30, -24\n" \
    "mov x29, sp\n .cfi_def_cfa_register x29\n" \
    "str x17, [sp, 16]\n" \
    "sub sp, sp, 512\n" \
    "str x29, [sp, 400]\n" \
    "mp_call_keeping mp_wrap_before\n" \
    "ldr x16, [sp, 408]\n" \
    "b.ne 4f\n" \
    ".cfi_remember_state\n mp_leave\n br x16\n .cfi_restore_state\n" \
    "4: blr x16\n" \
    "mp_call_keeping mp_wrap_after\n" \
    "mp_leave\n ret\n" \
    ".cfi_endproc\n"

_Static_assert(offsetof(struct mp_wrapped_call, original) == 408 && sizeof(struct mp_wrapped_call) == 512,
               "as in the code");

#endif

/* The wrapped function's caller. Its arguments on the stack begin at `sp`. */
MP_INLINE struct mp_unwind_frame mp_wrap_caller(const struct mp_wrap_record *record)
{
    return (struct mp_unwind_frame){mp_plain_return_address(record->return_address), (uintptr_t)(record + 1),
                                    record->fp};
}

#endif
