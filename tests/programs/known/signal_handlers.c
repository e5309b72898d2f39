// expect: size=16607 allocs=20 live=20 function=leak_here callers=on_signal
// expect: size=26603 allocs=200 live=0 function=churn_here callers=on_signal
// Allocates in signal handlers: on the ordinary stack, on a small alternate stack with a guard page, and in a
// handler for SIGSEGV that leaves by siglongjmp.
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "common.h"

LEAK_AND_CHURN(16607, 26603)

static sigjmp_buf recovery;

SITE void on_signal(int number)
{
    churn_here(10);
    leak_here(1);
    if (number == SIGSEGV)
        siglongjmp(recovery, 1);
}

SITE void fault(volatile char *unwritable)
{
    if (!sigsetjmp(recovery, 1))
        *unwritable = 1;
}

int main(void)
{
    enum { GUARD = 65536 };
    size_t size = 12288 + getauxval(AT_MINSIGSTKSZ);
    char *guard = mmap(NULL, GUARD + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(guard != MAP_FAILED && mprotect(guard + GUARD, size, PROT_READ | PROT_WRITE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = guard + GUARD, .ss_size = size}, NULL) == 0);

    struct sigaction action = {.sa_handler = on_signal};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    action.sa_flags = SA_ONSTACK;
    CHECK(sigaction(SIGUSR2, &action, NULL) == 0 && sigaction(SIGSEGV, &action, NULL) == 0);
    for (int i = 0; i < 5; i++) {
        CHECK(raise(SIGUSR2) == 0 && raise(SIGUSR1) == 0 && raise(SIGUSR2) == 0);
        fault(guard);
    }
    return 0;
}
