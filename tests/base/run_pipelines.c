/*
 * usage: run_pipelines PIPELINES PIECES. Keeps that many pipelines at work at once. Prints how many pieces
 * were finished in order, and how many threads had been started by the last one.
 */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/pipeline.h"

struct counting {
    struct mp_pipeline *pipeline;
    long numbers[MP_PIPELINE_SLOTS], ordered_count;
};

static void negate(void *context, unsigned slot)
{
    ((struct counting *)context)->numbers[slot] *= -1;
}

static void count_ordered(void *context, unsigned slot)
{
    struct counting *counting = context;
    counting->ordered_count += -counting->numbers[slot] == counting->ordered_count + 1;
}

static int count_threads(void)
{
    g_autoptr(GDir) tasks = g_dir_open("/proc/self/task", 0, NULL);
    int count = 0;
    while (g_dir_read_name(tasks))
        count++;
    return count;
}

int main(int argc, char **argv)
{
    g_assert(argc == 3);
    long pipeline_count = strtol(argv[1], NULL, 10), piece_count = strtol(argv[2], NULL, 10);
    int first_threads = count_threads();
    g_autofree struct counting *all = g_new0(struct counting, pipeline_count);
    struct counting *end = all + pipeline_count;
    for (struct counting *one = all; one != end; one++)
        one->pipeline = mp_pipeline_new(negate, count_ordered, one, 10);
    for (long number = 1; number <= piece_count; number++) {
        for (struct counting *one = all; one != end; one++) {
            one->numbers[mp_pipeline_slot(one->pipeline)] = number;
            mp_pipeline_add(one->pipeline, 1);
        }
    }
    int helper_count = count_threads() - first_threads;
    long ordered_count = 0;
    for (struct counting *one = all; one != end; one++) {
        mp_pipeline_free(one->pipeline);
        ordered_count += one->ordered_count;
    }
    printf("%ld %d\n", ordered_count, helper_count);
    return 0;
}
