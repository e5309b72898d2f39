// A game's allocators, which say nothing to memprof. With an argument it waits before and after, for an
// attach.
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "common.h"

#ifdef __clang__
#define KEPT __attribute__((noinline))
#elif !defined KEPT
// The compiler may still use what it knows of the function's registers.
#define KEPT __attribute__((noinline, noclone))
#endif

namespace engine
{

struct Pool {
    alignas(16) char slots[64][128];
    void *free_list;
    int used;

    KEPT void *allocate(size_t size)
    {
        void *slot = free_list ? free_list : slots[used++];
        free_list = free_list ? *(void **)slot : nullptr;
        return size <= sizeof *slots ? slot : nullptr;
    }

    KEPT void release(void *slot)
    {
        *(void **)slot = free_list;
        free_list = slot;
    }

    KEPT void *resize(void *slot, size_t size)
    {
        if (size <= 64)
            return slot;
        void *moved = allocate(size);
        release(slot);
        return moved;
    }
} pool;

} // namespace engine

struct Arena {
    char *memory;
    size_t used;
};

jmp_buf out_of_room;

// It has more arguments than registers hold, and two ways not to return.
extern "C" KEPT void *arena_push(Arena *arena, double scale, long a, long b, long c, long d, long e, long f,
                                 long g, unsigned size, float bias)
{
    if (scale * bias != 3 || a + b + c + d + e + f + g != 28)
        abort();
    if (size == 1)
        throw size;
    if (size == 2)
        longjmp(out_of_room, 1);
    arena->used += size;
    return arena->memory + arena->used - size;
}

#define PUSH(arena, size) arena_push(arena, 1.5, 1, 2, 3, 4, 5, 6, 7, size, 2)

extern "C" KEPT double present(double time)
{
    __asm__ volatile("nop; nop; nop; nop; nop");
    return time + 0.25;
}

// It keeps many values in registers across the calls.
SITE double spawn_particles(long seed)
{
    long a = seed, b = seed * 3, c = seed * 5, d = seed * 7, e = seed * 11, f = seed * 13, g = seed * 17;
    long h = seed * 19, j = seed * 23;
    double x = seed, y = seed / 3.0;
    for (int i = 0; i < 100; i++) {
        void *particle = engine::pool.allocate(48);
        a += b, b ^= c, c += d, d ^= e, e += f, f ^= g, g += h, h ^= j, j += i, x += y, y *= 0.99;
        engine::pool.release(particle);
    }
    return x + (a + b + c + d + e + f + g + h + j) % 1000;
}

SITE void grow_mesh()
{
    void *mesh = engine::pool.allocate(20);
    keep(engine::pool.resize(keep(engine::pool.resize(mesh, 60)), 100));
}

// Each frame starts again at another place, and with another size.
SITE void fill_frame(Arena *arena, int frame)
{
    arena->used = 16 - frame;
    for (int i = 0; i < 10; i++)
        keep(PUSH(arena, 1000 + 1000 * frame));
}

SITE void load_level(bool is_mapped)
{
    enum { BYTES = 1 << 16 };
    Arena arena = {is_mapped
                       ? (char *)mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                       : (char *)malloc(BYTES),
                   0};
    try {
        PUSH(&arena, 1);
    } catch (unsigned) {
    }
    if (!setjmp(out_of_room))
        PUSH(&arena, 2);
    for (int i = 0; i < 7; i++)
        keep(PUSH(&arena, 500));
    is_mapped ? (void)munmap(arena.memory, BYTES) : free(arena.memory);
}

SITE void on_fiber()
{
    engine::pool.release(engine::pool.allocate(77));
}

// Nothing can be read above the fiber's stack.
static void run_fiber()
{
    enum { BYTES = 1 << 17 };
    static ucontext_t fiber, back;
    char *stack = (char *)mmap(0, 2 * BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(stack, BYTES, PROT_READ | PROT_WRITE) == 0 && getcontext(&fiber) == 0);
    fiber.uc_stack = {stack, 0, BYTES};
    fiber.uc_link = &back;
    makecontext(&fiber, on_fiber, 0);
    CHECK(swapcontext(&back, &fiber) == 0);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only the size 1 throws
int main(int count, char **)
{
    static char frame_memory[1 << 16];
    Arena arena = {frame_memory, 0};
    double time = 0, sum = 0;
    if (count > 1)
        checkpoint("ready");
    for (int frame = 0; frame < 5; frame++) {
        sum += spawn_particles(frame + count / 3);
        fill_frame(&arena, frame);
        time = present(time);
    }
    grow_mesh();
    load_level(false);
    load_level(true);
    run_fiber();
    if (count > 1)
        checkpoint("done");
    printf("%.6f %.2f\n", sum, time);
}
