/*
 * Blocks of every leak kind. A function's name says what its blocks must be: lost_, indirect_ or reachable_.
 * The argument says how to end.
 */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <ucontext.h>

#include "common.h"

enum { PAGE = 4096, LARGE = 1 << 20 };

typedef void **words;

#define BLOCK(name, size) \
    SITE words name(void) \
    { \
        return keep(calloc(1, size)); \
    }

BLOCK(lost_plain, 100)
BLOCK(lost_empty, 0)
BLOCK(lost_large, LARGE)
BLOCK(lost_list_head, 32)
BLOCK(indirect_list_node, 32)
BLOCK(indirect_from_large, 48)
BLOCK(lost_self_loop, 40)
BLOCK(cycle_member, 56)
BLOCK(lost_past_end, 64)
BLOCK(lost_in_freed_block, 72)
BLOCK(lost_in_unmapped, 80)
BLOCK(lost_in_dead_thread, 88)
BLOCK(lost_before_top, 3000 * 16 + 8)
BLOCK(reachable_global, 101)
BLOCK(reachable_empty, 0)
BLOCK(reachable_interior, 24)
BLOCK(reachable_chain, 16)
BLOCK(reachable_large, LARGE)
BLOCK(reachable_from_large, 102)
BLOCK(reachable_tls, 103)
BLOCK(reachable_key, 104)
BLOCK(reachable_mapping, 105)
BLOCK(reachable_moved_mapping, 106)
BLOCK(reachable_shared_memory, 107)
BLOCK(reachable_environment, 108)
BLOCK(reachable_thread_stack, 109)
BLOCK(reachable_thread_tls, 110)
BLOCK(reachable_thread_register, 111)
BLOCK(reachable_fiber_stack, 64 * 1024)
BLOCK(reachable_on_fiber, 112)
BLOCK(reachable_under_fiber, 113)
BLOCK(reachable_exit_stack, 114)
BLOCK(reachable_exit_register, 115)

static void *volatile globals[8];
static __thread void *volatile in_tls;
static pthread_barrier_t ready;

/* Old copies of pointers would make the answer depend on the compiler. */
SITE void wipe_stack(void)
{
    char area[16 * 1024];
    explicit_bzero(area, sizeof area);
}

SITE void lose(void)
{
    lost_plain();
    lost_empty();
    lost_large()[LARGE / 16] = indirect_from_large();
    void **list = NULL;
    for (int i = 0; i < 10; i++) {
        void **node = i < 9 ? indirect_list_node() : lost_list_head();
        node[1] = list;
        list = keep(node);
    }
    void **self = lost_self_loop(), **first = cycle_member(), **last = first;
    *self = self;
    for (int i = 0; i < 2; i++)
        last = *last = cycle_member();
    *last = first;
    globals[0] = (char *)lost_past_end() + 64;

    void *volatile *holder = keep(malloc(512));
    holder[20] = lost_in_freed_block();
    free((void *)holder);
    void *volatile *pages = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *pages = lost_in_unmapped();
    munmap((void *)pages, PAGE);
}

SITE void hold(void)
{
    globals[1] = reachable_global();
    globals[2] = reachable_empty();
    globals[3] = reachable_interior() + 2;
    for (int i = 0; i < 1000; i++) {
        void **node = reachable_chain();
        *node = globals[4];
        globals[4] = node;
    }
    void **large = globals[5] = reachable_large();
    large[LARGE / 8 - 1] = reachable_from_large();
    in_tls = reachable_tls();
    pthread_key_t key;
    CHECK(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, reachable_key()) == 0);
    CHECK(putenv(strcpy((char *)reachable_environment(), "PATH=/bin")) == 0);

    void **pages = mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[5 << 20] = reachable_mapping();
    pages[0] = reachable_moved_mapping();
    CHECK(mremap(pages, PAGE, 2 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
    int id = shmget(IPC_PRIVATE, PAGE, 0600);
    *(void **)shmat(id, NULL, 0) = reachable_shared_memory();
    CHECK(shmctl(id, IPC_RMID, NULL) == 0);
}

static void *short_thread(void *unused)
{
    in_tls = lost_in_dead_thread();
    return unused;
}

/* epoll_wait is one of the calls that a stop by ptrace makes fail. */
static void wait_for_ever(void)
{
    int epoll = epoll_create1(0);
    pthread_barrier_wait(&ready);
    epoll_wait(epoll, &(struct epoll_event){0}, 1, -1);
    _exit(write(STDERR_FILENO, "woken\n", 6));
}

static void *waiting_thread(void *unused)
{
    void *volatile local = reachable_thread_stack();
    in_tls = reachable_thread_tls();
    wait_for_ever();
    return local ? unused : NULL;
}

static void *spinning_thread(void *unused)
{
    void *block = reachable_thread_register();
    wipe_stack();
    globals[6] = &ready;
    while (globals[6])
        __asm__ volatile("" : "+r"(block));
    return unused;
}

static void fiber(void)
{
    void *volatile local = reachable_on_fiber();
    wait_for_ever();
    keep(local);
}

static void *fiber_thread(void *unused)
{
    void *volatile local = reachable_under_fiber();
    ucontext_t own, other;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = reachable_fiber_stack(), .ss_size = 64 * 1024};
    makecontext(&other, fiber, 0);
    swapcontext(&own, &other);
    return local ? unused : NULL;
}

SITE void start_threads(void)
{
    pthread_t thread;
    CHECK(pthread_barrier_init(&ready, NULL, 3) == 0);
    CHECK(pthread_create(&thread, NULL, waiting_thread, NULL) == 0);
    CHECK(pthread_create(&thread, NULL, fiber_thread, NULL) == 0);
    pthread_barrier_wait(&ready);
    CHECK(pthread_create(&thread, NULL, spinning_thread, NULL) == 0);
    while (!globals[6])
        usleep(1000);
    run_threads(1, short_thread);
}

SITE void end_while_holding(void (*end)(int))
{
    void *volatile local = reachable_exit_stack();
    void *saved = reachable_exit_register();
    end(0);
    keep(saved);
    keep(local);
}

static void *end_from_thread(void *main_thread)
{
    CHECK(pthread_join((pthread_t)main_thread, NULL) == 0);
    exit(0);
}

static void *last_block;

static void free_at_the_last(void)
{
    free(last_block);
    puts("the handler ran");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    const char *ending = argc > 1 ? argv[1] : "return";
    hold();
    if (strcmp(ending, "threads") == 0)
        start_threads();
    lose();
    lost_before_top();
    wipe_stack();
    if (strcmp(ending, "exit") == 0 || strcmp(ending, "_exit") == 0)
        end_while_holding(ending[0] == '_' ? _exit : exit);
    if (strcmp(ending, "quick_exit") == 0) {
        CHECK(at_quick_exit(free_at_the_last) == 0);
        last_block = lost_plain();
        quick_exit(0);
    }
    if (strcmp(ending, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(ending, "main_gone") == 0) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, end_from_thread, (void *)pthread_self()) == 0);
        pthread_exit(NULL);
    }
    return 0;
}
