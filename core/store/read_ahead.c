#include "core/store/read_ahead.h"

#include <signal.h>

/* Unpacking takes up to a few times as long as what callers do with the rows. */
enum { MOST_THREADS = 3, SPARE_JOBS = 3 };

struct job {
    struct mp_unpacker *unpacker;
    struct mp_chunk *chunk;
    uint32_t columns;
    GAsyncQueue *done; /* gets the job itself */
};

struct mp_read_ahead {
    GThread *threads[MOST_THREADS];
    unsigned thread_count;
    GAsyncQueue *waiting; /* jobs; the queue itself ends a thread */
    struct job jobs[MOST_THREADS + SPARE_JOBS];
    uint64_t added, taken;
};

static void run(struct job *job)
{
    for (int column = 0; column < MP_CHUNK_COLUMNS; column++) {
        if (job->columns >> column & 1)
            mp_chunk_column(job->chunk, column);
    }
    job->chunk->asked_columns = 0;
    g_async_queue_push(job->done, job);
}

static void *run_jobs(void *waiting)
{
    for (void *job; (job = g_async_queue_pop(waiting)) != waiting;)
        run(job);
    return NULL;
}

struct mp_read_ahead *mp_read_ahead_new(void)
{
    unsigned wanted = MIN(g_get_num_processors() - 1, MOST_THREADS);
    struct mp_read_ahead *ahead = g_new0(struct mp_read_ahead, 1);
    ahead->waiting = g_async_queue_new();
    /* The extension runs in other people's programs, whose signals must reach their own threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    /* Naming them would need prctl. */
    while (ahead->thread_count < wanted &&
           (ahead->threads[ahead->thread_count] = g_thread_try_new(NULL, run_jobs, ahead->waiting, NULL)))
        ahead->thread_count++;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (ahead->thread_count == 0)
        g_clear_pointer(&ahead, mp_read_ahead_free);
    return ahead;
}

void mp_read_ahead_free(struct mp_read_ahead *ahead)
{
    for (unsigned i = 0; i < ahead->thread_count; i++)
        g_async_queue_push(ahead->waiting, ahead->waiting);
    for (unsigned i = 0; i < ahead->thread_count; i++)
        g_thread_join(ahead->threads[i]);
    g_async_queue_unref(ahead->waiting);
    for (size_t i = 0; i < G_N_ELEMENTS(ahead->jobs); i++) {
        g_clear_pointer(&ahead->jobs[i].unpacker, mp_unpacker_free);
        g_clear_pointer(&ahead->jobs[i].done, g_async_queue_unref);
    }
    g_free(ahead);
}

static struct job *job_at(struct mp_read_ahead *ahead, uint64_t number)
{
    return &ahead->jobs[number % (ahead->thread_count + SPARE_JOBS)];
}

struct mp_unpacker *mp_read_ahead_unpacker(struct mp_read_ahead *ahead)
{
    struct job *job = job_at(ahead, ahead->added);
    if (job == job_at(ahead, ahead->taken + ahead->thread_count + SPARE_JOBS - 1))
        return NULL;
    if (!job->unpacker)
        *job = (struct job){.unpacker = mp_unpacker_new(), .done = g_async_queue_new()};
    return job->unpacker;
}

void mp_read_ahead_add(struct mp_read_ahead *ahead, struct mp_chunk *chunk, uint32_t columns)
{
    struct job *job = job_at(ahead, ahead->added++);
    job->chunk = chunk;
    job->columns = columns;
    g_async_queue_push(ahead->waiting, job);
}

struct mp_chunk *mp_read_ahead_take(struct mp_read_ahead *ahead)
{
    if (ahead->taken == ahead->added)
        return NULL;
    struct job *first = job_at(ahead, ahead->taken++), *other;
    while (g_async_queue_length(first->done) == 0 && (other = g_async_queue_try_pop(ahead->waiting)))
        run(other);
    g_async_queue_pop(first->done);
    return first->chunk;
}
