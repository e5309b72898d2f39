/*
 * Situations in which a leak scan could be wrong. The first argument names one, and a second has it take a
 * snapshot. Functions name their blocks' kind.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#include "common.h"
#include "memprof.h"

static void **volatile held[8];
static void **volatile early_page;
static const char *snapshot_name;

SITE void **reachable_here(size_t size)
{
    return keep(calloc(1, size));
}

SITE void **lost_here(void)
{
    return keep(calloc(1, 4096));
}

SITE void **inherited(size_t size)
{
    return keep(calloc(1, size));
}

SITE void fill_inherited(void)
{
    held[0][1] = reachable_here(10);
    held[1][100000] = reachable_here(20);
    held[2][100000] = reachable_here(30);
    held[3][8] = lost_here();
    free(keep(held[3]));
    held[3] = NULL;
}

static void fork_with(pid_t (*split)(void), int generations)
{
    held[0] = inherited(64);
    held[1] = inherited(1 << 20);
    held[2] = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    held[3] = inherited(512);
    for (int i = 0; i < generations; i++) {
        pid_t child = split();
        if (child) {
            reap(child);
            return;
        }
    }
    fill_inherited();
    if (snapshot_name)
        memprof_snapshot(snapshot_name);
}

/* The child's pages are shared again when it exits. */
static void fork_and_be_outlived(void)
{
    fork_with(fork, 1);
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    if (fork() == 0)
        _exit(close(ends[1]) || read(ends[0], &byte, 1));
}

static void *push_for_ever(void *index)
{
    void **volatile *head = &held[(intptr_t)index];
    for (size_t count = 1;; count++) {
        void **node = reachable_here(16);
        *node = *head;
        *head = count % 2 ? node : realloc(node, 32 + count % 512);
        if (count > 20000)
            usleep(10);
    }
    return NULL;
}

static void exit_while_linking(void)
{
    for (intptr_t i = 0; i < 8; i++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, push_for_ever, (void *)i) == 0);
    while (!held[7])
        usleep(100);
    lost_here();
}

static void *hold_on_stack(void *tid)
{
    void *volatile local = reachable_here(40);
    *(_Atomic pid_t *)tid = gettid();
    while (local)
        pause();
    return NULL;
}

/* A thread that has a tracer already cannot be stopped by another. */
static void be_traced(void)
{
    _Atomic pid_t *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (child == 0) {
        lost_here();
        CHECK(pthread_create(&(pthread_t){0}, NULL, hold_on_stack, shared) == 0);
    }
    while (!shared[child == 0])
        usleep(1000);
    if (child == 0)
        return;
    CHECK(ptrace(PTRACE_SEIZE, shared[0], NULL, NULL) == 0);
    shared[1] = 1;
    CHECK(waitpid(shared[0], NULL, __WALL) == shared[0]);
    reap(child);
}

SITE void contained_carved(char *arena)
{
    memprof_track_alloc("carved", arena + 64, 64);
    keep(arena);
}

SITE void reachable_carved(char *arena)
{
    memprof_track_alloc("carved", arena + 64, 32);
    keep(arena);
}

SITE void carve(void)
{
    static char fixed[256];
    contained_carved((char *)lost_here());
    reachable_carved((char *)(held[0] = reachable_here(4096)));
    reachable_carved(fixed);
}

SITE void guard_and_reserve(void)
{
    size_t page = (size_t)getpagesize();
    char *guarded = aligned_alloc(page, 3 * page);
    held[0] = (void **)guarded;
    *(void **)(guarded + 2 * page) = reachable_here(50);
    CHECK(mprotect(guarded + page, page, PROT_NONE) == 0);
    size_t reserved = (size_t)64 << 30;
    void **space =
        mmap(NULL, reserved, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        exit(SKIPPED);
    space[reserved / 16] = reachable_here(60);
    lost_here();
}

/* As a symbolizer does. The copy may land right beside the library that was loaded last. */
SITE void map_library_again(void)
{
    void *library = dlopen("libsqlite3.so.0", RTLD_NOW);
    int (*initialize)(void) = dlsym(library, "sqlite3_initialize");
    int (*extend)(void (*)(void)) = dlsym(library, "sqlite3_auto_extension");
    Dl_info loaded;
    CHECK(initialize && extend && dladdr((void *)initialize, &loaded));
    int fd = open(loaded.dli_fname, O_RDONLY);
    size_t size = (size_t)lseek(fd, 0, SEEK_END) & -(size_t)getpagesize();
    CHECK(mmap((char *)loaded.dli_fbase - size, size, PROT_READ, MAP_PRIVATE, fd, 0) != MAP_FAILED);
    CHECK(initialize() == 0 && extend(carve) == 0);
    held[0] = reachable_here(80);
    lost_here();
}

/* This runs before the shim has started. */
static void map_early(void)
{
    early_page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    keep(early_page);
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = map_early;

SITE void use_early_mapping(void)
{
    *early_page = reachable_here(70);
    lost_here();
}

SITE void leave_things_behind(void)
{
    held[0] = reachable_here(10);
    memprof_message("begin");
    lost_here();
    held[1] = reachable_here(20);
    void *until_shutdown = reachable_here(30);
    free(reachable_here(40));
    memprof_message("end");
    lost_here();
    free(until_shutdown);
}

SITE void *lost_large(void *unused)
{
    keep(malloc(100000));
    return unused;
}

/* The test pauses the recording between the checkpoints. */
SITE void hold_from_unrecorded(void)
{
    held[0] = reachable_here(10);
    checkpoint("waiting");
    held[1] = keep(calloc(1, 64));
    checkpoint("waiting");
    held[1][3] = reachable_here(20);
    run_threads(1, lost_large);
}

SITE void hold_many_pages(void)
{
    held[0] = memset(reachable_here(200000000), 1, 200000000);
    checkpoint("waiting");
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    snapshot_name = argv[2];
    if (strcmp(argv[1], "child") == 0)
        fork_with(fork, 1);
    else if (strcmp(argv[1], "grandchild") == 0)
        fork_with(fork, 2);
    else if (strcmp(argv[1], "outlived") == 0)
        fork_and_be_outlived();
    else if (strcmp(argv[1], "no_handlers") == 0)
        fork_with(_Fork, 1);
    else if (strcmp(argv[1], "linking") == 0)
        exit_while_linking();
    else if (strcmp(argv[1], "traced") == 0)
        be_traced();
    else if (strcmp(argv[1], "window") == 0)
        leave_things_behind();
    else if (strcmp(argv[1], "carved") == 0)
        carve();
    else if (strcmp(argv[1], "guarded") == 0)
        guard_and_reserve();
    else if (strcmp(argv[1], "library") == 0)
        map_library_again();
    else if (strcmp(argv[1], "paused") == 0)
        hold_from_unrecorded();
    else if (strcmp(argv[1], "large") == 0)
        hold_many_pages();
    else
        use_early_mapping();
    return 0;
}
