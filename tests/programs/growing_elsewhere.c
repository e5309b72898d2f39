/* Growth that is no plain leak, beside warm-ups and traffic that look a little like it. */
#include <memprof.h>
#include <poll.h>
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

static void everything(int step)
{
    if (step == STEPS / 2)
        memprof_message("half");
    (step < STEPS / 2 ? first_half : second_half)();
    map_segment(PAGES_BYTES);
    munmap(map_scratch(PAGES_BYTES), PAGES_BYTES);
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

/* Touches more and more of one mapping, until standard input ends. */
static void fill_arena(int is_raw)
{
    const size_t size = 1 << 30;
    char *arena = is_raw ? (char *)syscall(SYS_mmap, NULL, size, RW, PRIVATE, -1, 0) : reserve_arena(size);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    CHECK(puts("filling") >= 0 && fflush(stdout) == 0);
    for (size_t used = 0; used < size && poll(&(struct pollfd){.events = POLLIN}, 1, 2) == 0;
         used += PAGES_BYTES)
        memset(arena + used, 1, PAGES_BYTES);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        fill_arena(strcmp(argv[1], "raw") == 0);
        return 0;
    }
    pid_t child = fork();
    for (int step = 0; step < (child ? STEPS : STEPS / 2); step++) {
        free(keep(malloc(100)));
        if (child)
            everything(step);
        else
            in_child();
        usleep(STEP_US);
    }
    if (child)
        reap(child);
    return 0;
}
