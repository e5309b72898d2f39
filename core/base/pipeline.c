#include "core/base/pipeline.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/base/worker.h"

/* With more, they would only wait for the thread that finishes. */
enum { MAX_HELPERS = 3 };

/* All pipelines share that number, since our threads count against the program's `ulimit -u`. */
static _Atomic unsigned all_helper_count;

struct mp_pipeline {
    mp_pipeline_step *prepare, *finish;
    void *context;
    size_t worthwhile_cost;
    size_t unhelped_cost; /* since it last tried to start helpers */
    GThread *helpers[MAX_HELPERS];
    unsigned helper_count;
    uint64_t finished;

    GMutex mutex;
    GCond has_work, has_prepared;
    uint64_t added, taken;
    unsigned idle_count;
    bool is_prepared[MP_PIPELINE_SLOTS];
    bool is_awaited, is_over;
};

struct mp_pipeline *mp_pipeline_new(mp_pipeline_step *prepare, mp_pipeline_step *finish, void *context,
                                    size_t worthwhile_cost)
{
    struct mp_pipeline pipeline = {prepare, finish, context, .worthwhile_cost = worthwhile_cost};
    return g_memdup2(&pipeline, sizeof pipeline);
}

/* The mutex is held before and after. False if no piece is waiting. */
static bool prepare_next(struct mp_pipeline *pipeline)
{
    if (pipeline->taken == pipeline->added)
        return false;
    unsigned slot = pipeline->taken++ % MP_PIPELINE_SLOTS;
    g_mutex_unlock(&pipeline->mutex);
    pipeline->prepare(pipeline->context, slot);
    g_mutex_lock(&pipeline->mutex);
    pipeline->is_prepared[slot] = true;
    if (pipeline->is_awaited)
        g_cond_signal(&pipeline->has_prepared);
    return true;
}

static void *help(void *data)
{
    struct mp_pipeline *pipeline = data;
    g_mutex_lock(&pipeline->mutex);
    while (!pipeline->is_over) {
        if (prepare_next(pipeline))
            continue;
        pipeline->idle_count++;
        g_cond_wait(&pipeline->has_work, &pipeline->mutex);
        pipeline->idle_count--;
    }
    g_mutex_unlock(&pipeline->mutex);
    return NULL;
}

static void start_helpers(struct mp_pipeline *pipeline)
{
    unsigned most = MIN(g_get_num_processors() - 1, MAX_HELPERS);
    for (GThread *helper;
         all_helper_count++ < most && (helper = mp_start_thread("memprof-help", help, pipeline, NULL));)
        pipeline->helpers[pipeline->helper_count++] = helper;
    all_helper_count--;
    pipeline->unhelped_cost = 0;
}

static void finish_oldest(struct mp_pipeline *pipeline)
{
    unsigned slot = pipeline->finished++ % MP_PIPELINE_SLOTS;
    g_mutex_lock(&pipeline->mutex);
    while (!pipeline->is_prepared[slot]) {
        if (prepare_next(pipeline))
            continue;
        pipeline->is_awaited = true;
        g_cond_wait(&pipeline->has_prepared, &pipeline->mutex);
        pipeline->is_awaited = false;
    }
    pipeline->is_prepared[slot] = false;
    g_mutex_unlock(&pipeline->mutex);
    pipeline->finish(pipeline->context, slot);
}

unsigned mp_pipeline_slot(const struct mp_pipeline *pipeline)
{
    return pipeline->added % MP_PIPELINE_SLOTS;
}

void mp_pipeline_add(struct mp_pipeline *pipeline, size_t cost)
{
    if (!pipeline->helper_count) {
        pipeline->prepare(pipeline->context, 0);
        pipeline->finish(pipeline->context, 0);
        if ((pipeline->unhelped_cost += cost) >= pipeline->worthwhile_cost)
            start_helpers(pipeline);
        return;
    }
    g_mutex_lock(&pipeline->mutex);
    /* A lone piece is prepared sooner than a helper wakes. */
    bool wakes = ++pipeline->added - pipeline->taken > 1 && pipeline->idle_count;
    g_mutex_unlock(&pipeline->mutex);
    if (wakes)
        g_cond_signal(&pipeline->has_work);
    if (pipeline->added - pipeline->finished == MP_PIPELINE_SLOTS)
        finish_oldest(pipeline);
}

void mp_pipeline_finish_all(struct mp_pipeline *pipeline)
{
    while (pipeline->finished != pipeline->added)
        finish_oldest(pipeline);
}

void mp_pipeline_free(struct mp_pipeline *pipeline)
{
    mp_pipeline_finish_all(pipeline);
    g_mutex_lock(&pipeline->mutex);
    pipeline->is_over = true;
    g_mutex_unlock(&pipeline->mutex);
    if (pipeline->helper_count)
        g_cond_broadcast(&pipeline->has_work);
    for (unsigned i = 0; i < pipeline->helper_count; i++)
        g_thread_join(pipeline->helpers[i]);
    all_helper_count -= pipeline->helper_count;
    g_free(pipeline);
}
