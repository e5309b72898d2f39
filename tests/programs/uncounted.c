/* Puts 48 MiB where the argument says. Some ways hide it from the heap's figures; others only seem to. */
#include <dlfcn.h>
#include <memprof.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common.h"

enum { MIB = 1 << 20, BYTES = 48 * MIB, THREADS = 12, RW = PROT_READ | PROT_WRITE };
enum { PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

/* Each build has one large global, or the other would be its untouched remainder. */
#ifdef TABLE
static char global[BYTES];
#else
static char global[4 * BYTES];
#endif

static pthread_barrier_t barrier;
static void **list;

static char *touch(void *memory, size_t size)
{
    CHECK(memory != MAP_FAILED);
    return keep(memset(keep(memory), 1, size));
}

static void hold(void *block)
{
    *(void **)block = list;
    list = block;
}

static void free_all(void)
{
    for (void **next; list; list = next) {
        next = *list;
        free(list);
    }
}

static void mapped(void)
{
    touch(mmap(NULL, BYTES, RW, PRIVATE, -1, 0), BYTES);
}

static void mapped_briefly(void)
{
    CHECK(munmap(touch(mmap(NULL, BYTES, RW, PRIVATE, -1, 0), BYTES), BYTES) == 0);
}

static void mapped_often(void)
{
    for (int i = 0; i < 30; i++)
        mapped_briefly();
}

static void *map_raw(void)
{
    return touch((void *)syscall(SYS_mmap, NULL, BYTES, RW, PRIVATE, -1, 0), BYTES);
}

static void mapped_raw(void)
{
    map_raw();
}

static void mapped_raw_briefly(void)
{
    CHECK(syscall(SYS_munmap, map_raw(), BYTES) == 0);
}

static void mapped_by_workers(void)
{
    int ready[2], done[2];
    char byte = 0;
    CHECK(pipe(ready) == 0 && pipe(done) == 0);
    for (int i = 0; i < 6; i++) {
        if (fork() == 0) {
            close(done[1]);
            touch(mmap(NULL, BYTES / 6, RW, PRIVATE, -1, 0), BYTES / 6);
            CHECK(write(ready[1], &byte, 1) == 1 && read(done[0], &byte, 1) == 0);
            exit(0);
        }
    }
    for (int i = 0; i < 6; i++)
        CHECK(read(ready[0], &byte, 1) == 1);
    close(done[1]);
    while (wait(NULL) > 0)
        ;
}

static void from_break(void)
{
    touch(sbrk(BYTES), BYTES);
}

static void in_global(void)
{
    touch(global, BYTES);
}

static void malloc_unseen(size_t seen_bytes)
{
    void *(*real_malloc)(size_t) = dlsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), "malloc");
    for (int i = 0; i < BYTES / 4000; i++) {
        touch(real_malloc(4000), 4000);
        if (seen_bytes)
            hold(malloc(seen_bytes));
    }
}

static void unseen_apart(void)
{
    malloc_unseen(0);
}

static void unseen_among_seen(void)
{
    malloc_unseen(16);
}

static void in_another_namespace(void)
{
    CHECK(dlmopen(LM_ID_NEWLM, getenv("LIBRARY"), RTLD_NOW) != NULL);
}

static void tracked(void)
{
    char *arena = touch(mmap(NULL, BYTES, RW, PRIVATE, -1, 0), BYTES);
    for (int i = 0; i < BYTES / MIB; i++)
        memprof_track_alloc("arena", arena + (size_t)i * MIB, MIB);
    for (int i = 3; i < BYTES / MIB; i++)
        memprof_track_free("arena", arena + (size_t)i * MIB);
}

static void reserved(void)
{
    touch(mmap(NULL, 20L * BYTES, RW, PRIVATE | MAP_NORESERVE, -1, 0), MIB);
}

static void file_briefly(void)
{
    int file = memfd_create("file", 0);
    CHECK(ftruncate(file, BYTES) == 0);
    CHECK(munmap(touch(mmap(NULL, BYTES, RW, MAP_SHARED, file, 0), BYTES), BYTES) == 0);
}

static void beside_larger_heap(void)
{
    mapped();
    free(touch(malloc(BYTES + 8 * MIB), BYTES));
}

/* The allocator needs four times what they ask for. */
static void freed_tiny_blocks(void)
{
    for (int i = 0; i < BYTES / 48; i++)
        hold(malloc(8));
    free_all();
}

/* Each leaves its 4 MiB with the allocator, under a block that stays, before the next begins. */
static void *leave_slack(void *unused)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    for (int i = 0; i < BYTES / THREADS / 1000; i++)
        hold(touch(malloc(1000), 1000));
    keep(malloc(1000));
    free_all();
    pthread_mutex_unlock(&turn);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void slack_of_threads(void)
{
    pthread_barrier_init(&barrier, NULL, THREADS);
    run_threads(THREADS, leave_slack);
}

static void *use_stack(void *stays)
{
    char room[BYTES / THREADS];
    touch(room, sizeof room);
    pthread_barrier_wait(&barrier);
    while (stays)
        pause();
    return NULL;
}

static void start_threads(size_t guard_bytes, int is_own_stack, pthread_t *to_join)
{
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, 6 * MIB);
        pthread_attr_setguardsize(&attributes, guard_bytes);
        if (is_own_stack)
            pthread_attr_setstack(&attributes, mmap(NULL, 6 * MIB, RW, PRIVATE | MAP_STACK, -1, 0), 6 * MIB);
        CHECK(pthread_create(to_join ? &to_join[i] : &thread, &attributes, use_stack,
                             to_join ? NULL : &barrier) == 0);
    }
    pthread_barrier_wait(&barrier);
}

static void stacks(void)
{
    start_threads(4096, 0, NULL);
}

static void stacks_without_guard(void)
{
    start_threads(0, 0, NULL);
}

static void stacks_of_its_own(void)
{
    start_threads(0, 1, NULL);
}

static void stacks_briefly(void)
{
    pthread_t threads[THREADS];
    start_threads(0, 0, threads);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* The child holds large blocks and small ones, and slack, none of which it allocated. */
static void pass_on(pid_t (*make_child)(void))
{
    keep(touch(malloc(BYTES / 2), BYTES / 2));
    for (int i = 0; i < BYTES / 2 / 1000; i++)
        hold(touch(malloc(1000), 1000));
    keep(malloc(1000));
    pid_t pid = make_child();
    if (pid == 0) {
        free_all();
        exit(0);
    }
    reap(pid);
}

static void inherited(void)
{
    pass_on(fork);
}

/* It runs no fork handler, so nobody learns whose child it is. */
static void inherited_unannounced(void)
{
    pass_on(_Fork);
}

/* Half as much is written and freed, among blocks that are never written. The child has them too. */
static void untouched_blocks(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (int i = 0; i < BYTES / 60000; i++)
        keep(malloc(60000));
    keep(malloc(BYTES));
    for (int i = 0; i < BYTES / 2 / 1000; i++)
        hold(touch(malloc(1000), 1000));
    keep(malloc(1000));
    free_all();
    pid_t pid = fork();
    if (pid == 0)
        exit(0);
    reap(pid);
}

#define WAY(function) \
    { \
#function, function \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(mapped),
                WAY(mapped_briefly),
                WAY(mapped_often),
                WAY(mapped_raw),
                WAY(mapped_raw_briefly),
                WAY(mapped_by_workers),
                WAY(from_break),
                WAY(in_global),
                WAY(unseen_apart),
                WAY(unseen_among_seen),
                WAY(in_another_namespace),
                WAY(tracked),
                WAY(reserved),
                WAY(file_briefly),
                WAY(beside_larger_heap),
                WAY(freed_tiny_blocks),
                WAY(slack_of_threads),
                WAY(stacks),
                WAY(stacks_without_guard),
                WAY(stacks_of_its_own),
                WAY(stacks_briefly),
                WAY(inherited),
                WAY(inherited_unannounced),
                WAY(untouched_blocks)};
    CHECK(argc == 2);
    free(keep(malloc(100)));
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return 0;
        }
    return 1;
}
