/*
 * Loses ten blocks, and takes snapshots while threads keep their only pointers in awkward places. The
 * arguments are the number of snapshots, and then one word for each thread.
 */
#include <dirent.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "common.h"
#include "memprof.h"

enum { ITEMS = 64, FIBER_BYTES = 64 << 10 };

static atomic_bool is_over;
static atomic_int started;

SITE void *in_use(size_t size)
{
    return keep(malloc(size));
}

SITE void *lost_here(void *unused)
{
    for (int i = 0; i < 10; i++)
        keep(malloc(100));
    return unused;
}

static void **new_items(void **items)
{
    for (int i = 0; i < ITEMS; i++)
        items[i] = in_use(24);
    return keep(items);
}

static void free_items(void **items)
{
    for (int i = 0; i < ITEMS; i++)
        free(items[i]);
}

/* Large sizes are moved by the kernel. */
static void resize(uint64_t *seed)
{
    void **items = new_items(in_use(ITEMS * sizeof *items));
    for (int i = 0; i < 300; i++) {
        size_t more = next_random(seed) % (i % 10 ? 5000 : 2000000);
        items = keep(realloc(items, ITEMS * sizeof *items + more));
    }
    free_items(items);
    free(items);
}

static void link_and_unlink(uint64_t *seed)
{
    void **head = NULL;
    for (int i = 0; i < 1000; i++) {
        void **node = i % 2 ? in_use(8 + next_random(seed) % 500) : keep(aligned_alloc(64, 128));
        *node = head;
        head = node;
    }
    for (void **next; head; head = next) {
        next = *head;
        free(head);
    }
}

/* memmove keeps the ends of what it moves in vector registers. */
static void rotate(uint64_t *seed)
{
    void **items = new_items(in_use(ITEMS * sizeof *items));
    for (int i = 0; i < 100000; i++) {
        size_t count = 1 + next_random(seed) % (ITEMS - 1);
        void *first = items[0];
        memmove(items, items + 1, count * sizeof *items);
        items[count] = first;
    }
    free_items(items);
    free(items);
}

static void open_and_close(uint64_t *seed)
{
    FILE *file = keep(fopen("/dev/zero", "r"));
    *seed += (uint64_t)getc(file);
    fclose(file);
    closedir(keep(opendir("/")));
    free(keep(getcwd(NULL, 0)));
}

static void *exchange(void *block)
{
    free(block);
    return in_use(40);
}

static void start_thread(uint64_t *seed)
{
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, exchange, in_use(1 + next_random(seed) % 100)) == 0);
    CHECK(pthread_join(thread, &result) == 0);
    free(result);
}

static void remap(uint64_t *seed)
{
    size_t size = 4096;
    void **items = new_items(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (size_t i = 0, next; i < 300; i++, size = next) {
        next = 4096 * (1 + next_random(seed) % 100);
        CHECK((items = mremap(items, size, next, MREMAP_MAYMOVE)) != MAP_FAILED);
    }
    free_items(items);
    munmap(items, size);
}

static __thread ucontext_t scheduler, fiber;

static void run_fiber(void)
{
    void *items[ITEMS];
    new_items(items);
    for (int i = 0; i < 1000; i++) {
        void *block = in_use(56);
        swapcontext(&fiber, &scheduler);
        free(block);
    }
    free_items(items);
}

static void switch_fibers(uint64_t *seed)
{
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = in_use(FIBER_BYTES), .ss_size = FIBER_BYTES};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, run_fiber, 0);
    for (int i = 0; i <= 1000; i++) {
        void *block = in_use(1 + next_random(seed) % 100);
        swapcontext(&scheduler, &fiber);
        free(block);
    }
    free(fiber.uc_stack.ss_sp);
}

static void on_signal(int number)
{
    void *block = in_use((size_t)number);
    sched_yield();
    free(block);
}

static void take_signal(uint64_t *seed)
{
    void *block = in_use(1 + next_random(seed) % 100);
    raise(SIGUSR1);
    free(block);
}

static void *work(void *word)
{
    static const struct {
        const char *word;
        void (*step)(uint64_t *seed);
    } kinds[] = {{"realloc", resize},       {"malloc", link_and_unlink}, {"memmove", rotate},
                 {"files", open_and_close}, {"threads", start_thread},   {"mremap", remap},
                 {"fibers", switch_fibers}, {"signals", take_signal}};
    size_t kind = 0;
    while (strcmp(kinds[kind].word, word) != 0)
        CHECK(++kind < sizeof kinds / sizeof *kinds);
    for (uint64_t seed = (uint64_t)++started; !is_over;)
        kinds[kind].step(&seed);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    CHECK(argc > 2 && argc < 64 && signal(SIGUSR1, on_signal) != SIG_ERR);
    run_threads(1, lost_here);
    for (int i = 2; i < argc; i++)
        CHECK(pthread_create(&threads[i], NULL, work, argv[i]) == 0);
    while (started < argc - 2)
        usleep(1000);
    for (long count = strtol(argv[1], NULL, 10); count > 0; count--)
        memprof_snapshot(NULL);
    is_over = true;
    for (int i = 2; i < argc; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    return 0;
}
