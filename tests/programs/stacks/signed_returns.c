/* Allocates beneath each kind of stack frame that aarch64 has. The size says which. */
#include <alloca.h>
#include <signal.h>
#include <ucontext.h>

#include "common.h"

static size_t size;

SITE void leaf(void)
{
    keep(malloc(size));
}

#define CALLER(name, ...) \
    SITE void name(void) \
    { \
        __VA_ARGS__; \
        keep(&size); \
    }

SITE int compare(const void *left, const void *right)
{
    leaf();
    return left < right;
}

SITE void handler(int number)
{
    leaf();
    keep(&number);
}

SITE void *thread_main(void *unused)
{
    leaf();
    return unused;
}

CALLER(left, leaf())
CALLER(right, leaf())
CALLER(with_alloca, keep(alloca(size)), leaf())
CALLER(with_huge_frame, char frame[100000]; keep(frame), leaf())
CALLER(through_libc, qsort((int[2]){0}, 2, sizeof(int), compare))
CALLER(signalled, signal(SIGUSR1, handler), raise(SIGUSR1))

SITE void run_fiber(void)
{
    static char stack[64 << 10];
    static ucontext_t fiber, caller;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &caller;
    makecontext(&fiber, left, 0);
    CHECK(swapcontext(&caller, &fiber) == 0);
}

/* Prints whether its own return address was signed, which is so with a chance of 127 in 128. */
SITE void print_signature(int depth)
{
    if (depth)
        print_signature(depth - 1);
    printf("%s\n", ((uintptr_t *)__builtin_frame_address(0))[1] >> 48 ? "signed" : "plain");
    keep(&size);
}

int main(void)
{
    size = 7401, left();
    size = 7402, right();
    size = 7403, with_alloca();
    size = 7404, with_huge_frame();
    size = 7405, through_libc();
    size = 7406, signalled();
    size = 7407, run_threads(1, thread_main);
    size = 7408, run_fiber();
    print_signature(8);
    return 0;
}
