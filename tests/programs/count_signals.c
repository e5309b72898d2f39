/* Once a SIGRTMAX comes, prints how many SIGRTMIN came before it. Real-time signals queue, so none merge. */
#include <signal.h>

#include "common.h"

int main(void)
{
    sigset_t wanted, counted;
    sigemptyset(&counted);
    sigaddset(&counted, SIGRTMIN);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGRTMAX);
    sigprocmask(SIG_BLOCK, &counted, NULL);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    puts("ready");
    fflush(stdout);
    CHECK(sigwaitinfo(&wanted, NULL) == SIGRTMAX);
    int count = 0;
    while (sigtimedwait(&counted, NULL, &(struct timespec){0}) == SIGRTMIN)
        count++;
    printf("%d\n", count);
    return 0;
}
