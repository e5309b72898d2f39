/*
 * usage: limits STEP...
 * A step is `threads`, `work`, `large`, or the initials of flags for mlockall, or U for munlockall.
 */
#include <stdbool.h>
#include <sys/mman.h>

#include "common.h"

LEAK_AND_CHURN(1007, 2003)

enum { AREA_BYTES = 256 << 10, STACK_BYTES = 64 << 10 };

static char globals[AREA_BYTES];

static void *idle(void *unused)
{
    churn_here(1);
    pause();
    return unused;
}

static void *churn(void *unused)
{
    churn_here(20000);
    return unused;
}

static int start_thread(pthread_t *thread, void *(*work)(void *))
{
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0);
    return pthread_create(thread, &attributes, work, NULL);
}

static void use_up_threads(void)
{
    pthread_t thread;
    for (int count = 0; start_thread(&thread, idle) == 0; count++)
        CHECK(count < 1000);
}

static bool is_locked(const void *address)
{
    FILE *maps = keep(fopen("/proc/self/smaps", "r"));
    bool is_there = false, found = false;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        void *start, *end;
        if (sscanf(line, "%p-%p ", &start, &end) == 2)
            is_there = (uintptr_t)address - (uintptr_t)start < (uintptr_t)end - (uintptr_t)start;
        found |= is_there && strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0 && strstr(line, " lo ");
    }
    CHECK(fclose(maps) == 0);
    return found;
}

static char *map(size_t size_bytes)
{
    return mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Prints what became of it: the outcome, and which kinds of memory are locked. */
static void lock(const char *step)
{
    static const char *old_mapping, *block;
    old_mapping = old_mapping ? old_mapping : map(AREA_BYTES);
    block = block ? block : keep(malloc(100));
    int flags = (strchr(step, 'C') ? MCL_CURRENT : 0) | (strchr(step, 'F') ? MCL_FUTURE : 0) |
                (strchr(step, 'O') ? MCL_ONFAULT : 0);
    int failure = (strchr(step, 'U') ? munlockall() : mlockall(flags)) == 0 ? 0 : errno;
    char *new_mapping = map(AREA_BYTES);
    unsigned char residence[AREA_BYTES / 4096];
    CHECK(new_mapping != MAP_FAILED && mincore((void *)old_mapping, 1, residence) == 0);
    printf("%s: errno %d, code %d, libc %d, globals %d, stack %d, heap %d, old %d, resident %d, new %d\n",
           step, failure, is_locked(lock), is_locked(stdout), is_locked(globals + AREA_BYTES / 2),
           is_locked(&flags), is_locked(block), is_locked(old_mapping), residence[0] & 1,
           is_locked(new_mapping));
    CHECK(munmap(new_mapping, AREA_BYTES) == 0 && fflush(stdout) == 0);
}

/* New threads and processes need memory of memprof's. */
static void work(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(start_thread(&threads[i], churn) == 0);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    pid_t pid = fork();
    if (pid == 0)
        exit(churn(NULL) != NULL);
    reap(pid);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "threads") == 0)
            use_up_threads();
        else if (strcmp(argv[i], "work") == 0)
            work();
        else if (strcmp(argv[i], "large") == 0)
            CHECK(map(64 << 20) != MAP_FAILED);
        else
            lock(argv[i]);
    }
    leak_here(7);
    return 0;
}
