// usage: random_paths SEED. Allocates along random call paths, through every kind of stack frame. Paths
// repeat, whole and in parts, so that one place is often reached with the same stack pointer from different
// callers.
#include <algorithm>
#include <alloca.h>
#include <array>
#include <csetjmp>
#include <csignal>
#include <sys/mman.h>
#include <ucontext.h>

#include "common.h"

enum {
    ALLOCATIONS_A_THREAD = 2500,
    ALLOCATIONS_A_PATH = 24,
    MAX_LEVEL = 7,
    COMMON_SEEDS = 12,
    OTHER_STACK_BYTES = 1 << 20
};

// What lies beneath a call depends on nothing but this.
struct Path {
    uint64_t seed;
    int level;
};

struct Fiber {
    ucontext_t context, caller;
    bool is_running;
};

static thread_local int allocations, max_allocations;
static thread_local Path handed_over;
static thread_local std::array<Fiber, 2> fibers;
static thread_local Fiber *current_fiber;
static thread_local jmp_buf *jump_target;

SITE void explore(Path path);

// Keeps the call before it from becoming a jump.
static void no_tail_call()
{
    __asm__ volatile("" ::: "memory");
}

template <int Variant> OPAQUE void allocate(Path /*path*/)
{
    allocations++;
    free(keep(malloc(100 + allocations % 97 + Variant)));
    no_tail_call();
}

// Variants of one size differ only in their return address. The padding keeps older return addresses in
// place.
template <int Bytes, int Variant> OPAQUE void plain(Path path)
{
    std::array<char, Bytes> padding;
    keep(padding.data());
    explore(path);
    keep(padding.data() + Variant);
}

SITE void variable(Path path)
{
    void *space = keep(alloca(1 + path.seed % 4 * 16));
    explore(path);
    keep(space);
}

SITE void realigned(Path path)
{
    alignas(128) std::array<char, 128> aligned;
    void *space = keep(alloca(1 + path.seed % 64));
    explore(path);
    keep(aligned.data());
    keep(space);
}

// Around and far beyond the limit, with allocations on the way in and out.
SITE void recurse(Path path, int depth)
{
    if (depth % 41 == 1)
        allocate<0>(path);
    if (depth == 0) {
        explore({path.seed, MAX_LEVEL - 1});
    } else if (depth % 5 == (int)(path.seed % 7)) {
        recurse(path, depth - 1);
        allocate<1>(path);
    } else {
        recurse(path, depth - 1);
    }
    no_tail_call();
}

SITE void deep(Path path)
{
    static const std::array<int, 8> depths = {3, 5, 8, 20, 40, 235, 250, 600};
    recurse(path, depths[(path.seed >> 8) % (path.level < 3 ? depths.size() : 4)]);
    no_tail_call();
}

template <int Variant> OPAQUE void leave_abruptly(Path path)
{
    explore(path);
    if (Variant)
        throw path;
    longjmp(*jump_target, 1);
}

SITE void jumping(Path path)
{
    jmp_buf target, *outer = jump_target;
    jump_target = &target;
    if (!setjmp(target))
        leave_abruptly<0>(path);
    jump_target = outer;
}

SITE void throwing(Path path)
{
    try {
        leave_abruptly<1>(path);
    } catch (const Path &) {
        allocate<2>(path);
    }
}

SITE void handler(int /*signal*/)
{
    explore(handed_over);
    no_tail_call();
}

template <int Signal> OPAQUE void signalled(Path path)
{
    // A handler on the signal stack may be waiting for this fiber.
    if (Signal == SIGUSR2 && current_fiber)
        return;
    handed_over = path;
    CHECK(raise(Signal) == 0);
}

static void *new_stack()
{
    void *stack =
        mmap(nullptr, OTHER_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED);
    return stack;
}

SITE void fiber_main()
{
    for (Fiber *fiber = current_fiber;;) {
        explore(handed_over);
        CHECK(swapcontext(&fiber->context, &fiber->caller) == 0);
    }
}

SITE void on_fiber(Path path)
{
    Fiber *fiber = &fibers[path.seed % fibers.size()], *outer = current_fiber;
    if (fiber->is_running)
        return;
    fiber->is_running = true;
    current_fiber = fiber;
    handed_over = path;
    CHECK(swapcontext(&fiber->caller, &fiber->context) == 0);
    current_fiber = outer;
    fiber->is_running = false;
}

// These call `explore` with their stack pointer at `floor`. To find their caller, the unwind tables need the
// frame pointer, another register, and a word of the stack.
using FloorCall = void(Path path, char *floor);
#ifdef __x86_64__
extern "C" FloorCall by_frame_pointer, by_register, by_expression;

#define WITH_BASE(name, base) \
#name ": .cfi_startproc\n" \
          "push %" base "; .cfi_def_cfa_offset 16; .cfi_offset " base ", -16\n" \
          "mov %rsp, %" base "; .cfi_def_cfa_register " base "\n" \
          "mov %rdx, %rsp; call explore\n" \
          "mov %" base ", %rsp; pop %" base "; ret\n" \
          ".cfi_endproc\n"

__asm__(".text\n" WITH_BASE(by_frame_pointer, "rbp") WITH_BASE(by_register, "rbx"));
__asm__("by_expression: .cfi_startproc\n"
        "mov %rsp, %rax; mov %rdx, %rsp; push %rax; push %rax\n"
        ".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n" // the caller's sp is *(sp + 8) + 8
        "call explore\n"
        "pop %rsp; ret\n"
        ".cfi_endproc\n");
#else
SITE void by_frame_pointer(Path path, char * /*floor*/)
{
    variable(path);
}
#define by_register by_frame_pointer
#define by_expression by_frame_pointer
#endif

template <int Bytes> OPAQUE void above_floor(FloorCall *call, Path path, char *floor)
{
    std::array<char, Bytes> padding;
    void *volatile used = padding.data();
    call(path, floor);
    keep(used);
}

// The hardest case: the callers change, while the inner stack frames and all old return addresses stay in
// place.
template <FloorCall *Call> OPAQUE void alternate(Path path)
{
    static const std::array<void (*)(FloorCall *, Path, char *), 2> callers = {above_floor<8>,
                                                                               above_floor<200>};
    char *floor = (char *)__builtin_frame_address(0) - 1024;
    for (volatile int turn = 0; turn < 4; turn = turn + 1)
        callers[(path.seed >> turn) % 2](Call, {path.seed, std::max(path.level, MAX_LEVEL - 1)}, floor);
}

SITE void explore(Path path)
{
    static const std::array<void (*)(Path), 19> calls = {plain<8, 0>,
                                                         plain<8, 1>,
                                                         plain<8, 2>,
                                                         plain<24, 0>,
                                                         plain<24, 1>,
                                                         plain<200, 0>,
                                                         plain<200, 1>,
                                                         plain<9000, 0>,
                                                         variable,
                                                         realigned,
                                                         deep,
                                                         jumping,
                                                         throwing,
                                                         on_fiber,
                                                         signalled<SIGUSR1>,
                                                         signalled<SIGUSR2>,
                                                         alternate<by_frame_pointer>,
                                                         alternate<by_register>,
                                                         alternate<by_expression>};
    static const std::array<void (*)(Path), 3> sites = {allocate<0>, allocate<1>, allocate<2>};
    uint64_t state = path.seed;
    for (uint64_t turns = 1 + next_random(&state) % 3; turns-- && allocations < max_allocations;) {
        uint64_t random = next_random(&state);
        Path next = {random % 3 ? next_random(&state) : next_random(&state) % COMMON_SEEDS, path.level + 1};
        bool allocates = path.level >= MAX_LEVEL || (int)((random >> 8) % 12) <= path.level;
        auto call = allocates ? sites[(random >> 16) % sites.size()] : calls[(random >> 16) % calls.size()];
        for (uint64_t repeats = (random >> 32) % 4 ? 1 : 3; repeats > 0; repeats--)
            call(next);
    }
}

static uint64_t first_seed;

static void *work(void *index)
{
    stack_t signal_stack = {new_stack(), 0, OTHER_STACK_BYTES};
    CHECK(sigaltstack(&signal_stack, nullptr) == 0);
    for (Fiber &fiber : fibers) {
        CHECK(getcontext(&fiber.context) == 0);
        fiber.context.uc_stack = {new_stack(), 0, OTHER_STACK_BYTES};
        makecontext(&fiber.context, fiber_main, 0);
#ifdef __x86_64__
        // Or plain libunwind would follow it beyond the fiber.
        fiber.context.uc_mcontext.gregs[REG_RBP] = 0;
#endif
    }
    uint64_t state = first_seed << 8 | (uintptr_t)index;
    while (allocations < ALLOCATIONS_A_THREAD) {
        max_allocations = allocations + ALLOCATIONS_A_PATH;
        explore({next_random(&state), 0});
    }
    return nullptr;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    first_seed = strtoull(argv[1], nullptr, 10);
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_NODEFER;
    CHECK(sigaction(SIGUSR1, &action, nullptr) == 0);
    action.sa_flags |= SA_ONSTACK;
    CHECK(sigaction(SIGUSR2, &action, nullptr) == 0);
    work((void *)9);
    run_threads(2, work);
    return 0;
}
