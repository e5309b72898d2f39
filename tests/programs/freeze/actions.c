/* Sets signals' actions in every way, at random, and prints all that it is told of them. */
#include <signal.h>

#include "common.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void handler(int number)
{
    (void)number;
}

static const char *name_of(sighandler_t action)
{
    if (action == SIG_DFL || action == SIG_IGN)
        return action == SIG_DFL ? "default" : "ignored";
    if (action == SIG_ERR || action == SIG_HOLD)
        return action == SIG_ERR ? "error" : "held";
    return action == handler ? "handler" : "a stranger's";
}

static void print(int number, const struct sigaction *action)
{
    uint64_t mask;
    memcpy(&mask, &action->sa_mask, sizeof mask);
    printf("%d: %s %x %lx\n", number, name_of(action->sa_handler), action->sa_flags, mask);
}

static void print_all(void)
{
    struct sigaction action;
    for (int number = 1; number < 32; number++)
        if (sigaction(number, NULL, &action) == 0)
            print(number, &action);
    fflush(stdout);
}

static void change_one(uint64_t *seed)
{
    const sighandler_t actions[] = {SIG_DFL, SIG_DFL, SIG_IGN, handler};
    sighandler_t (*const setters[])(int, sighandler_t) = {signal, sysv_signal, sigset, ssignal};
    int number = (int)(next_random(seed) % 33) - 1, way = (int)(next_random(seed) % 7);
    struct sigaction action = {.sa_handler = actions[next_random(seed) % 4]}, old = {0};
    action.sa_flags = (int)next_random(seed) & (SA_RESTART | SA_SIGINFO | SA_NODEFER | SA_ONSTACK);
    sigaddset(&action.sa_mask, 1 + (int)(next_random(seed) % 30));
    errno = 0;
    if (way < 4)
        puts(name_of(setters[way](number, action.sa_handler)));
    else if (way == 4)
        siginterrupt(number, (int)(next_random(seed) % 2));
    else if (sigaction(number, &action, &old) == 0)
        print(number, &old);
    printf("errno %d\n", errno);
}

int main(int argc, char **argv)
{
    print_all();
    if (argc < 2)
        return 0;
    uint64_t seed = strtoull(argv[1], NULL, 10);
    for (int i = 0; i < 400; i++)
        change_one(&seed);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    print_all();
    pid_t child = fork();
    if (child == 0) {
        print_all();
        _exit(0);
    }
    reap(child);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    child = vfork();
    if (child == 0) {
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NODEFER}, NULL);
        _exit(execl(argv[0], argv[0], NULL));
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    reap(child);
    print_all();
    return 0;
}
