/*
 * Ends while old pointers lie in dead stack, and live ones in stack frames that are suspended. The first
 * argument says how, and the second where other stacks lie: heap, mapped, static or local. A function's name
 * says what its blocks must be.
 */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "common.h"

enum { STACK_BYTES = 128 << 10, STACKS = 4, WAITERS = 6 };

static const char *place;
static char *local_room;
static ucontext_t scheduler, fibers[STACKS];
static _Atomic pid_t waiters[WAITERS];

SITE void *reachable_block(size_t size)
{
    return keep(malloc(size));
}

/*
 * Fills the stack below its caller with the address of a block, though not as deep as a signal handler runs.
 */
SITE void lost_block(void)
{
    void *volatile copies[100];
    copies[0] = keep(malloc(50));
    for (size_t i = 1; i < sizeof copies / sizeof *copies; i++)
        copies[i] = copies[0];
}

static stack_t new_stack(int index)
{
    static char static_room[STACKS][STACK_BYTES];
    char *stack = static_room[index];
    if (strcmp(place, "heap") == 0)
        stack = reachable_block(STACK_BYTES);
    else if (strcmp(place, "mapped") == 0)
        stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else if (strcmp(place, "local") == 0)
        stack = local_room + (size_t)index * STACK_BYTES;
    return (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
}

/* A stack that is an array on another counts whole. */
static void lose_on_other_stack(void)
{
    if (strcmp(place, "local") != 0)
        lost_block();
}

static void suspend(void)
{
    void *volatile held = reachable_block(1);
    lose_on_other_stack();
    swapcontext(&fibers[0], &scheduler);
    keep(held);
}

static void end_here(void)
{
    void *volatile held = reachable_block(2);
    lose_on_other_stack();
    exit(held == NULL);
}

SITE void run_fiber(int index, void (*body)(void))
{
    void *volatile held = reachable_block(3);
    CHECK(getcontext(&fibers[index]) == 0);
    fibers[index].uc_stack = new_stack(index);
    fibers[index].uc_link = &scheduler;
    makecontext(&fibers[index], body, 0);
    lost_block();
    swapcontext(&scheduler, &fibers[index]);
    free(held);
}

static void end_on_fiber(void)
{
    run_fiber(0, suspend);
    run_fiber(1, lose_on_other_stack);
    run_fiber(2, end_here);
}

static void end_in_handler(int signal_number)
{
    (void)signal_number;
    end_here();
}

SITE void end_by_signal(int flags)
{
    void *volatile held = reachable_block(4);
    stack_t stack = new_stack(0);
    CHECK(sigaltstack(&stack, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = end_in_handler, .sa_flags = flags}, NULL) ==
          0);
    lost_block();
    raise(SIGUSR1);
    keep(held);
}

static void *wait_for_ever(void *argument)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    intptr_t index = (intptr_t)argument;
    void *in_register = reachable_block(5);
    int ends[2];
    sigset_t all;
    CHECK(pipe(ends) == 0 && sigfillset(&all) == 0 && pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    if (index % 3 == 0)
        pthread_mutex_lock(&mutex);
    waiters[index] = gettid();
    lost_block();
    if (index % 3 == 0)
        pthread_cond_wait(&never, &mutex);
    else if (index % 3 == 1)
        sleep(1000);
    else
        CHECK(read(ends[0], ends, 1) == 1);
    return keep(in_register);
}

static int is_asleep(pid_t tid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", tid);
    FILE *file = fopen(text, "r");
    int is_so = file && fgets(text, sizeof text, file) && strstr(text, ") S ");
    if (file)
        fclose(file);
    return is_so;
}

/* Half of the stacks are the program's, and none has a guard. */
static void start_waiters(void)
{
    for (intptr_t i = 0; i < WAITERS; i++) {
        pthread_attr_t attributes;
        CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setguardsize(&attributes, 0) == 0);
        if (i % 2)
            CHECK(pthread_attr_setstack(&attributes, new_stack((int)i / 2).ss_sp, STACK_BYTES) == 0);
        CHECK(pthread_create(&(pthread_t){0}, &attributes, wait_for_ever, (void *)i) == 0);
        for (int times = 0; times < 3; times = is_asleep(waiters[i]) ? times + 1 : 0)
            usleep(1000);
    }
}

static void *end_once_main_sleeps(void *unused)
{
    while (!waiters[1] || !is_asleep(waiters[1]))
        usleep(1000);
    end_here();
    return unused;
}

static void end_on_thread(void)
{
    CHECK(pthread_create(&(pthread_t){0}, NULL, end_once_main_sleeps, NULL) == 0);
    wait_for_ever((void *)1);
}

int main(int argc, char **argv)
{
    char room[STACKS * STACK_BYTES];
    CHECK(argc == 3);
    explicit_bzero(room, sizeof room);
    local_room = room;
    place = argv[2];
    if (strcmp(argv[1], "fiber") == 0)
        end_on_fiber();
    else if (strcmp(argv[1], "handler") == 0)
        end_by_signal(0);
    else if (strcmp(argv[1], "signal_stack") == 0)
        end_by_signal(SA_ONSTACK);
    else if (strcmp(argv[1], "thread") == 0)
        end_on_thread();
    else
        start_waiters();
    local_room = NULL;
    exit(0);
}
