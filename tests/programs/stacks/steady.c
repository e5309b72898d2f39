/*
 * Link with -rdynamic. Allocates beneath unusual stack frames until they are familiar, and then prints for
 * each kind how many more times the shim asks the kernel about memory or enters libunwind. Both go through
 * rt_sigprocmask.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "common.h"

enum { ROUNDS = 10000, STACK_BYTES = 64 << 10 };

static long call_count;

long syscall(long number, ...)
{
    static long (*real)(long, ...);
    if (!real)
        real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    va_list list;
    va_start(list, number);
    long values[6];
    for (int i = 0; i < 6; i++)
        values[i] = va_arg(list, long);
    va_end(list);
    call_count += number == SYS_rt_sigprocmask;
    return real(number, values[0], values[1], values[2], values[3], values[4], values[5]);
}

SITE void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        free(keep(malloc(8)));
    keep(&call_count);
}

SITE void plain(int round)
{
    recurse(round % 5);
}

SITE void deep(int round)
{
    recurse(round % 20 * 50);
}

SITE void realigned(int round)
{
    _Alignas(64) char aligned[64];
    void *space = keep(alloca(1 + round % 100));
    plain(round);
    keep(aligned);
    keep(space);
}

static int handed_over;

SITE void handler(int number)
{
    plain(handed_over + number);
}

SITE void signalled(int round)
{
    handed_over = round;
    raise(round % 2 ? SIGUSR1 : SIGUSR2);
}

static ucontext_t fibers[8], scheduler;

SITE void fiber_main(int index)
{
    for (;;) {
        plain(handed_over);
        swapcontext(&fibers[index], &scheduler);
    }
}

SITE void on_fibers(int round)
{
    handed_over = round;
    swapcontext(&scheduler, &fibers[round % 8]);
}

SITE void run_round(int round, void (*work)(int))
{
    if (round == ROUNDS)
        call_count = 0;
    work(round);
}

SITE void measure(const char *name, void (*work)(int))
{
    for (int round = 0; round < 2 * ROUNDS; round++)
        run_round(round, work);
    printf("%s %ld\n", name, call_count);
}

int main(void)
{
    static char stacks[9][STACK_BYTES];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stacks[8], .ss_size = STACK_BYTES}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
    CHECK(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL) == 0);
    for (int i = 0; i < 8; i++) {
        CHECK(getcontext(&fibers[i]) == 0);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK_BYTES};
        makecontext(&fibers[i], (void (*)(void))fiber_main, 1, i);
    }
    free(keep(malloc(8)));
    printf("first %ld\n", call_count);
    measure("plain", plain);
    measure("deep", deep);
    measure("realigned", realigned);
    measure("signals", signalled);
    measure("fibers", on_fibers);
    return 0;
}
