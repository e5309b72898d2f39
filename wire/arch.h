/* Everything that depends on the processor. */
#ifndef MP_WIRE_ARCH_H
#define MP_WIRE_ARCH_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#define MP_INLINE static inline __attribute__((always_inline))
#define MP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* For a variable of the hot path, which is then addressed directly. */
#define MP_HIDDEN __attribute__((visibility("hidden")))

/* Enough to step from one frame to its caller. `ip` is a return address. */
struct mp_unwind_frame {
    uintptr_t ip, sp, fp;
};

typedef int16_t mp_lanes __attribute__((vector_size(16)));

#if defined __x86_64__

/* The kernel's name for the clock that mp_counter reads. */
#define MP_COUNTER_CLOCKSOURCE "tsc"

/* DWARF numbers. */
enum { MP_REGISTER_FP = 6, MP_REGISTER_SP = 7, MP_REGISTER_IP = 16 };

/* How many words below the caller's sp a call leaves its return address; 0 if that varies. */
enum { MP_USUAL_RETURN_SLOT = 1 };

/* Whether code may put a signature into the top bits of its return address. */
enum { MP_SIGNS_RETURN_ADDRESSES = false };

/* Returns minus the errno on failure. */
MP_INLINE long mp_system_call(long number, const uintptr_t arguments[static 6])
{
    register uintptr_t r10 __asm__("r10") = arguments[3], r8 __asm__("r8") = arguments[4],
                           r9 __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

MP_INLINE uint64_t mp_counter(void)
{
    return __builtin_ia32_rdtsc();
}

/* Whether a thread that is the only busy one may read the counter without the fence. */
enum { MP_MAY_DROP_FENCE = true };

/* Whether libunwind 1.8 and later may take a stack for whole that is not. */
enum { MP_NEW_LIBUNWIND_ENDS_EARLY = false };

/* Keeps a later mp_counter from running ahead of earlier loads. */
MP_INLINE void mp_counter_fence(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

MP_INLINE void mp_prefetch_for_write(const void *address)
{
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
}

/* Writes past the caches, for memory that another core reads next. End with mp_finish_streaming. */
MP_INLINE void mp_stream_word(void *address, uint64_t word)
{
    __asm__ volatile("movnti %1, %0" : "=m"(*(char(*)[sizeof word])address) : "r"(word));
}

MP_INLINE void mp_finish_streaming(void)
{
    __asm__ volatile("sfence" ::: "memory");
}

/* Packs the result of a comparison into MP_BITS_A_LANE bits for each lane. */
enum { MP_BITS_A_LANE = 2 };

#ifdef __SSE2__ /* not in code that must leave the vector registers alone */
MP_INLINE uint64_t mp_lane_bits(mp_lanes truths)
{
    typedef char bytes __attribute__((vector_size(16)));
    return (uint32_t)__builtin_ia32_pmovmskb128((bytes)truths);
}
#endif

/* Where a walk of the stack starts: the caller of the function that this is inlined into. */
MP_INLINE struct mp_unwind_frame mp_first_frame(void)
{
    const uintptr_t *record = __builtin_frame_address(0);
    return (struct mp_unwind_frame){.ip = record[1], .sp = (uintptr_t)(record + 2), .fp = record[0]};
}

MP_INLINE uintptr_t mp_plain_return_address(uintptr_t address)
{
    return address;
}

/* The two tests of code read no further than this from the return address, either way. */
enum { MP_CODE_TEST_BYTES = 9 };

/* Whether this is where a signal handler returns to: mov $SYS_rt_sigreturn, %rax; syscall. */
static inline bool mp_code_returns_from_signal(const uint8_t *code)
{
    static const uint8_t instructions[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    return memcmp(code, instructions, sizeof instructions) == 0;
}

/* Whether the bytes before `code` can be a call. */
static inline bool mp_code_follows_call(const uint8_t *code)
{
    enum { DIRECT = 0xe8, DIRECT_BYTES = 5, INDIRECT = 0xff, MAX_INDIRECT_BYTES = 7 };
    bool found = code[-DIRECT_BYTES] == DIRECT;
    for (int length = 2; length <= MAX_INDIRECT_BYTES; length++)
        found |= code[-length] == INDIRECT && (code[1 - length] & 0x38) == 0x10;
    return found;
}

/* Where the interrupted registers lie, for a signal handler that returns with this sp. */
static inline struct mp_unwind_frame mp_interrupted_registers(uintptr_t sp)
{
    uintptr_t registers = sp + offsetof(ucontext_t, uc_mcontext.gregs);
    return (struct mp_unwind_frame){.ip = registers + REG_RIP * sizeof(greg_t),
                                    .sp = registers + REG_RSP * sizeof(greg_t),
                                    .fp = registers + REG_RBP * sizeof(greg_t)};
}

static inline uintptr_t mp_context_register(const ucontext_t *context, int dwarf_number)
{
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return (uintptr_t)context->uc_mcontext.gregs[order[dwarf_number]];
}

#elif defined __aarch64__

#define MP_COUNTER_CLOCKSOURCE "arch_sys_counter"

enum { MP_REGISTER_FP = 29, MP_REGISTER_SP = 31, MP_REGISTER_IP = 32 };
enum { MP_USUAL_RETURN_SLOT = 0, MP_SIGNS_RETURN_ADDRESSES = true };

MP_INLINE long mp_system_call(long number, const uintptr_t arguments[static 6])
{
    register long x8 __asm__("x8") = number;
    register uintptr_t x0 __asm__("x0") = arguments[0], x1 __asm__("x1") = arguments[1],
                          x2 __asm__("x2") = arguments[2], x3 __asm__("x3") = arguments[3],
                          x4 __asm__("x4") = arguments[4], x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return (long)x0;
}

MP_INLINE uint64_t mp_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

/* That has not been tried on hardware. */
enum { MP_MAY_DROP_FENCE = false };

/* They stop short of _start, and sooner in code without frame pointers. */
enum { MP_NEW_LIBUNWIND_ENDS_EARLY = true };

MP_INLINE void mp_counter_fence(void)
{
    __asm__ volatile("isb" ::: "memory");
}

MP_INLINE void mp_prefetch_for_write(const void *address)
{
    __builtin_prefetch(address, 1);
}

MP_INLINE void mp_stream_word(void *address, uint64_t word)
{
    __builtin_memcpy(address, &word, sizeof word);
}

MP_INLINE void mp_finish_streaming(void)
{
}

enum { MP_BITS_A_LANE = 8 };

#ifdef __ARM_NEON
MP_INLINE uint64_t mp_lane_bits(mp_lanes truths)
{
    typedef int8_t bytes __attribute__((vector_size(8)));
    return (uint64_t) __builtin_convertvector(truths, bytes);
}
#endif

/* The frame record does not give the caller's stack pointer here, so a walk starts in this function. */
MP_INLINE struct mp_unwind_frame mp_first_frame(void)
{
    struct mp_unwind_frame frame = {.fp = (uintptr_t)__builtin_frame_address(0)};
    __asm__ volatile("mov %1, sp\n\tadr %0, ." : "=r"(frame.ip), "=r"(frame.sp) : "r"(frame.fp) : "x30");
    return frame;
}

/* Drops a pointer authentication code. */
MP_INLINE uintptr_t mp_plain_return_address(uintptr_t address)
{
    return address & ((UINT64_C(1) << 48) - 1);
}

enum { MP_CODE_TEST_BYTES = 8 };

/* mov x8, #SYS_rt_sigreturn; svc #0 */
static inline bool mp_code_returns_from_signal(const uint8_t *code)
{
    static const uint32_t instructions[] = {0xd2801168, 0xd4000001};
    return memcmp(code, instructions, sizeof instructions) == 0;
}

/* bl, or blr with or without authentication. */
static inline bool mp_code_follows_call(const uint8_t *code)
{
    uint32_t instruction;
    memcpy(&instruction, code - sizeof instruction, sizeof instruction);
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

static inline struct mp_unwind_frame mp_interrupted_registers(uintptr_t sp)
{
    uintptr_t machine = sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
    return (struct mp_unwind_frame){.ip = machine + offsetof(mcontext_t, pc),
                                    .sp = machine + offsetof(mcontext_t, sp),
                                    .fp = machine + offsetof(mcontext_t, regs[MP_REGISTER_FP])};
}

static inline uintptr_t mp_context_register(const ucontext_t *context, int dwarf_number)
{
    const mcontext_t *machine = &context->uc_mcontext;
    if (dwarf_number == MP_REGISTER_IP)
        return machine->pc;
    return dwarf_number == MP_REGISTER_SP ? machine->sp : machine->regs[dwarf_number];
}

#else
#error "memprof supports x86-64 and aarch64"
#endif

#endif
