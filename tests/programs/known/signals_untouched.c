// build: -pthread
// expect: size=16907 allocs=7 live=7 function=leak_here
// Checks that no signal has a handler, is blocked or arrives, and that no timer or alternate stack is set,
// before and after allocating, starting a thread and running long enough for the profiler to commit.
#include <signal.h>
#include <sys/time.h>

#include "common.h"

LEAK_AND_CHURN(16907, 26903)

static void check_no_handlers(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    struct itimerval timer;
    CHECK(getitimer(ITIMER_PROF, &timer) == 0 && !timerisset(&timer.it_value));
}

static void *work(void *unused)
{
    churn_here(100000);
    return unused;
}

int main(void)
{
    sigset_t all, seen;
    check_no_handlers();
    CHECK(sigfillset(&all) == 0 && sigprocmask(SIG_BLOCK, &all, &seen) == 0 && sigisemptyset(&seen));
    run_threads(1, work);
    leak_here(7);
    usleep(600000);
    CHECK(sigpending(&seen) == 0 && sigisemptyset(&seen));
    CHECK(sigprocmask(SIG_BLOCK, NULL, &seen) == 0 && sigismember(&seen, SIGUSR1));
    check_no_handlers();
    return 0;
}
