/*
 * usage: paced FRAMES. A game's loop at 60 Hz, with 40,000 allocations and frees in each frame, from 32
 * stacks of 8 to 15 frames. It prints the median and the longest time that a frame's work took, in
 * microseconds.
 */
#include <time.h>

#include "tests/programs/common.h"

enum { FRAME_NS = 16666667, MAX_FRAMES = 3600, JOBS = 200, JOB_ALLOCATIONS = 100, SLOTS = 4096 };

static void *slots[SLOTS];
static uint64_t state;

SITE void replace_block(void)
{
    uint64_t random = next_random(&state);
    free(slots[random % SLOTS]);
    slots[random % SLOTS] = keep(malloc(16 + (random >> 32) % 16 * 16));
}

SITE void run_job(int levels)
{
    if (levels)
        run_job(levels - 1);
    for (int i = 0; !levels && i < JOB_ALLOCATIONS; i += 4) {
        replace_block();
        replace_block();
        replace_block();
        replace_block();
    }
    keep(slots);
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int by_value(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other;
}

int main(int argc, char **argv)
{
    static int work_us[MAX_FRAMES];
    int count = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    CHECK(count > 0 && count <= MAX_FRAMES);
    /* As a game does, it loads before its first frame. */
    for (int i = 0; i < SLOTS; i++)
        replace_block();
    long long due_ns = now_ns();
    for (int frame = 0; frame < count; frame++) {
        due_ns += FRAME_NS;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due_ns / 1000000000, due_ns % 1000000000}, NULL);
        long long start_ns = now_ns();
        for (int job = 0; job < JOBS; job++)
            run_job(2 + job % 8);
        work_us[frame] = (int)((now_ns() - start_ns) / 1000);
    }
    qsort(work_us, count, sizeof *work_us, by_value);
    fprintf(stderr, "%d %d\n", work_us[count / 2], work_us[count - 1]);
    return 0;
}
