/* Everything that depends on the processor. */
#ifndef MP_WIRE_ARCH_H
#define MP_WIRE_ARCH_H

#include <stdint.h>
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

MP_INLINE uint64_t mp_counter(void)
{
    return __builtin_ia32_rdtsc();
}

/* Keeps a later mp_counter from running ahead of earlier loads. */
MP_INLINE void mp_counter_fence(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

MP_INLINE void mp_prefetch_for_write(const void *address)
{
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
}

/* Writes past the caches, for memory that another core reads next. Call mp_finish_streaming before it does.
 */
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

MP_INLINE uint64_t mp_lane_bits(mp_lanes truths)
{
    typedef char bytes __attribute__((vector_size(16)));
    return (uint32_t)__builtin_ia32_pmovmskb128((bytes)truths);
}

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
enum { MP_USUAL_RETURN_SLOT = 0 };

MP_INLINE uint64_t mp_counter(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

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

MP_INLINE uint64_t mp_lane_bits(mp_lanes truths)
{
    typedef int8_t bytes __attribute__((vector_size(8)));
    return (uint64_t) __builtin_convertvector(truths, bytes);
}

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
