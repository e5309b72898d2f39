/* Growth that is no plain leak, beside warm-ups and traffic that look a little like it. */
#include <memprof.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common.h"

enum { STEPS = 1000, STEP_US = 2000, PAGES_BYTES = 16 << 10, RW = PROT_READ | PROT_WRITE };
enum { PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

#define MAPS(name) \
    SITE char *name(size_t size) \
    { \
        return keep(mmap(NULL, size, RW, PRIVATE, -1, 0)); \
    }
MAPS(map_segment)
MAPS(map_scratch)
MAPS(map_warm_up)
MAPS(reserve_arena)

#define LEAKS(name) \
    SITE void name(void) \
    { \
        keep(malloc(5000)); \
    }
LEAKS(first_half)
LEAKS(second_half)
LEAKS(in_child)
LEAKS(last_twentieth)

struct buffer {
    char *bytes;
    size_t used, room;
};

#define APPENDS(name) \
    SITE void name(void) \
    { \
        static struct buffer buffer; \
        if (buffer.used++ == buffer.room) \
            buffer.bytes = keep(realloc(buffer.bytes, 1000 * (buffer.room = 2 * buffer.room + 1))); \
    }
APPENDS(append_always)
APPENDS(append_at_first)

/* One site, which is three frames deep, with two callers. */
#define CALLS(name, callee) \
    SITE void name(void) \
    { \
        callee(); \
        keep(name); \
    }
LEAKS(add_entry)
CALLS(insert, add_entry)
CALLS(cache_put, insert)
CALLS(preload, cache_put)
CALLS(on_request, cache_put)

static void everything(int step, char *arena)
{
    if (step == STEPS / 2)
        memprof_message("half");
    (step < STEPS / 2 ? first_half : second_half)();
    map_segment(PAGES_BYTES);
    munmap(map_scratch(PAGES_BYTES), PAGES_BYTES);
    memset(arena + (size_t)step * PAGES_BYTES / 4, 1, PAGES_BYTES / 4);
    append_always();
    on_request();
    if (step < STEPS / 10) {
        map_warm_up(PAGES_BYTES);
        append_at_first();
        for (int i = 0; i < 50; i++)
            preload();
    }
    if (step >= STEPS * 19 / 20)
        last_twentieth();
}

/* With an argument, only memory that no site has grows. */
int main(int argc, char **argv)
{
    (void)argv;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    size_t arena_bytes = (size_t)STEPS * PAGES_BYTES;
    char *arena = argc > 1 ? (char *)syscall(SYS_mmap, NULL, arena_bytes, RW, PRIVATE, -1, 0)
                           : reserve_arena(arena_bytes);
    pid_t child = argc > 1 ? -1 : fork();
    for (int step = 0; step < (child ? STEPS : STEPS / 2); step++) {
        free(keep(malloc(100)));
        if (argc > 1)
            memset(arena + (size_t)step * PAGES_BYTES / 2, 1, PAGES_BYTES / 2);
        else if (child)
            everything(step, arena);
        else
            in_child();
        usleep(STEP_US);
    }
    if (child > 0)
        reap(child);
    return 0;
}
