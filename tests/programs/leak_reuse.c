/* Holds blocks from memory that once was a stack, or that is easily passed over. Nothing is lost. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "common.h"

enum { STACK_BYTES = 64 << 10, PAGE_BYTES = 4096, NODES = 100 };

static ucontext_t scheduler, fiber;
static void **volatile head;

SITE void **reachable_block(size_t size)
{
    return keep(calloc(1, size));
}

static void push(void **node)
{
    *node = head;
    head = node;
}

/* They take the start of the block that was freed last. */
static void push_nodes(void)
{
    for (int i = 0; i < NODES; i++)
        push(reachable_block(48));
}

static void finish(void)
{
}

static void suspend(void)
{
    CHECK(swapcontext(&fiber, &scheduler) == 0);
}

static void *run_fiber(void (*body)(void))
{
    void *stack = reachable_block(STACK_BYTES);
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, body, 0);
    CHECK(swapcontext(&scheduler, &fiber) == 0);
    return stack;
}

static void returned_fiber(void)
{
    free(run_fiber(finish));
    push_nodes();
}

static void suspended_fiber(void)
{
    free(run_fiber(suspend));
    push_nodes();
}

static void pool_of_stacks(void)
{
    push_nodes();
    push(run_fiber(finish));
}

static void *install_signal_stack(void)
{
    stack_t stack = {.ss_sp = reachable_block(STACK_BYTES), .ss_size = STACK_BYTES};
    CHECK(sigaltstack(&stack, NULL) == 0);
    return stack.ss_sp;
}

static void signal_stack(void)
{
    free(install_signal_stack());
    head = reachable_block(STACK_BYTES);
    for (int i = 0; i < NODES; i++)
        head[i] = reachable_block(48);
}

static void ignore(int number)
{
    (void)number;
}

static void used_signal_stack(void)
{
    void *stack = install_signal_stack();
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_ONSTACK}, NULL) == 0);
    raise(SIGUSR1);
    free(stack);
    push_nodes();
}

static void *fork_and_fill(void *locals)
{
    pid_t child = fork();
    for (int i = 0; child == 0 && i < NODES; i++)
        ((void *volatile *)locals)[i] = reachable_block(48);
    if (child == 0)
        exit(0);
    reap(child);
    return NULL;
}

static void fork_on_thread(void)
{
    void *locals[NODES];
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fork_and_fill, locals) == 0 && pthread_join(thread, NULL) == 0);
}

static void fill_and_protect(void **page)
{
    *page = reachable_block(48);
    CHECK(mprotect(page, PAGE_BYTES, PROT_READ) == 0);
}

static void read_only(void)
{
    int both = PROT_READ | PROT_WRITE;
    fill_and_protect(mmap(NULL, PAGE_BYTES, both, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    fill_and_protect(mmap(NULL, PAGE_BYTES, both, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0));
    fill_and_protect((void *)syscall(SYS_mmap, NULL, PAGE_BYTES, both, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void large_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, 128 << 10) > 0);
    for (int i = 0; i < 10000; i++) {
        void *block = reachable_block(48);
        CHECK(write(ends[1], &block, sizeof block) == sizeof block);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"returned_fiber", returned_fiber},
                 {"suspended_fiber", suspended_fiber},
                 {"pool_of_stacks", pool_of_stacks},
                 {"signal_stack", signal_stack},
                 {"used_signal_stack", used_signal_stack},
                 {"fork_on_thread", fork_on_thread},
                 {"read_only", read_only},
                 {"large_pipe", large_pipe}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (argc == 2 && strcmp(argv[1], cases[i].name) == 0)
            cases[i].run();
    return 0;
}
