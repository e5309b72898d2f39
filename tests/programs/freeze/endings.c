/* Keeps 3 blocks, drops 7, and ends as its first argument says. With a second, other threads are busy. */
#include <signal.h>
#include <sys/prctl.h>

#include "common.h"

static void *volatile kept[3];
static int *volatile nowhere;

SITE void *drop_some(void *unused)
{
    for (int i = 0; i < 7; i++)
        keep(malloc(333));
    return unused;
}

SITE void keep_some(void)
{
    for (int i = 0; i < 3; i++)
        kept[i] = malloc(2000);
}

/* Only its registers or its stack have this block. */
SITE void wait_holding(void)
{
    void *block = keep(malloc(444));
    checkpoint("ready");
    free(block);
}

static void *churn(void *unused)
{
    for (;;)
        free(keep(malloc(50)));
    return unused;
}

static void raise_again(int number)
{
    raise(number);
}

static void reset_and_kill(int number)
{
    signal(number, SIG_DFL);
    kill(getpid(), number);
}

static void *kill_and_exit(void *unused)
{
    kill(getpid(), SIGTERM);
    _exit(unused == NULL);
}

OPAQUE static int recurse(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char room[1000] = {0};
    return depth < 0 ? 0 : recurse(depth + 1) + room[0];
}

static void suspend_with_signal_pending(void)
{
    sigset_t term, none;
    sigemptyset(&none);
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    raise(SIGTERM);
    sigsuspend(&none);
}

static void kill_child(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        run_threads(1, drop_some);
        raise(SIGTERM);
    }
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    exit(0);
}

static void end(const char *how)
{
    int ends[2];
    if (strcmp(how, "wait") == 0) {
        wait_holding();
        exit(0);
    } else if (strcmp(how, "fault") == 0) {
        *nowhere = 1;
    } else if (strcmp(how, "abort") == 0) {
        abort();
    } else if (strcmp(how, "overflow") == 0) {
        recurse(0);
    } else if (strcmp(how, "pipe") == 0) {
        CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && write(ends[1], "", 1) == 0);
    } else if (strcmp(how, "one-shot") == 0) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_RESETHAND}, NULL);
        *nowhere = 1;
    } else if (strcmp(how, "reset") == 0) {
        signal(SIGINT, reset_and_kill);
        raise(SIGINT);
    } else if (strcmp(how, "thread") == 0) {
        run_threads(1, kill_and_exit);
    } else if (strcmp(how, "suspend") == 0) {
        suspend_with_signal_pending();
    } else if (strcmp(how, "child") == 0) {
        kill_child();
    } else if (strcmp(how, "sandbox") == 0) {
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
        raise(SIGTERM);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    pthread_t thread;
    for (int i = 0; argc > 2 && i < 2; i++)
        CHECK(pthread_create(&thread, NULL, churn, NULL) == 0);
    keep_some();
    run_threads(1, drop_some);
    end(argv[1]);
    return 1;
}
