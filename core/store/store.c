/* Hands work from the collector's thread to the writer's, in order and in bounded memory. */
#include "core/store/store.h"

#include "core/store/record_queue.h"
#include "core/store/writer.h"

enum job_kind { JOB_EVENTS, JOB_ZONES, JOB_ROWS, JOB_COMMIT, JOB_STOP, JOB_KINDS };
enum { BATCH_KINDS = JOB_ZONES + 1 };

enum {
    QUEUED_BATCHES = 2, /* of each kind; then the collector waits */
    QUEUED_ROW_JOBS = 32,
    ROW_JOB_BYTES = 64 << 10,
};

struct job {
    enum job_kind kind;
    void *payload;
};

struct mp_store {
    struct mp_writer *writer;
    GThread *thread;
    struct mp_record_queue rows; /* not yet queued */
    char *failure;               /* set once, atomically */

    /*
     * The writer's thread keeps the latest allocations unpacked until the next ones come. Most of their
     * survivors are freed meanwhile, and a free costs least, to write and to read, in its block's own row.
     */
    struct mp_event_batch *held;

    GMutex mutex;
    GCond job_added, job_done;
    GQueue jobs; /* the first is being done */
    int queued[JOB_KINDS];
    GQueue spare_batches[BATCH_KINDS]; /* the warmest first */
    GPtrArray *all_batches;
};

static void note_failure(struct mp_store *store)
{
    if (!store->failure)
        g_atomic_pointer_set(&store->failure, mp_writer_failure(store->writer));
}

static void recycle(struct mp_store *store, enum job_kind kind, void *batch)
{
    g_mutex_lock(&store->mutex);
    g_queue_push_head(&store->spare_batches[kind], batch);
    g_mutex_unlock(&store->mutex);
}

static void write_held(struct mp_store *store)
{
    if (store->held) {
        mp_writer_allocations(store->writer, &store->held->allocations);
        recycle(store, JOB_EVENTS, g_steal_pointer(&store->held));
    }
}

static void write_events(struct mp_store *store, struct mp_event_batch *batch)
{
    mp_writer_changes(store->writer, batch, store->held ? &store->held->allocations : NULL);
    if (batch->allocations.count == 0) {
        recycle(store, JOB_EVENTS, batch);
        return;
    }
    write_held(store);
    store->held = batch;
}

static void do_job(struct mp_store *store, const struct job *job)
{
    switch (job->kind) {
    case JOB_EVENTS:
        write_events(store, job->payload);
        break;
    case JOB_ZONES:
        mp_writer_zones(store->writer, job->payload);
        recycle(store, job->kind, job->payload);
        break;
    case JOB_ROWS:
        mp_writer_rows(store->writer, job->payload);
        g_byte_array_unref(job->payload);
        break;
    default:
        write_held(store);
        mp_writer_commit(store->writer);
    }
    note_failure(store);
}

static void *write_jobs(void *data)
{
    struct mp_store *store = data;
    for (bool stopped = false; !stopped;) {
        g_mutex_lock(&store->mutex);
        while (g_queue_is_empty(&store->jobs))
            g_cond_wait(&store->job_added, &store->mutex);
        g_autofree struct job *job = g_queue_peek_head(&store->jobs);
        g_mutex_unlock(&store->mutex);

        do_job(store, job);
        stopped = job->kind == JOB_STOP;

        g_mutex_lock(&store->mutex);
        g_queue_pop_head(&store->jobs);
        store->queued[job->kind]--;
        g_mutex_unlock(&store->mutex);
        g_cond_signal(&store->job_done);
    }
    return NULL;
}

struct mp_store *mp_store_create(const char *path, uint64_t max_bytes, GError **error)
{
    struct mp_writer *writer = mp_writer_create(path, max_bytes, error);
    if (!writer)
        return NULL;
    struct mp_store *store = g_new0(struct mp_store, 1);
    store->writer = writer;
    store->rows.bytes = g_byte_array_new();
    store->all_batches = g_ptr_array_new_with_free_func(g_free);
    g_mutex_init(&store->mutex);
    g_cond_init(&store->job_added);
    g_cond_init(&store->job_done);
    store->thread = g_thread_try_new("memprof-store", write_jobs, store, error);
    if (store->thread)
        return store;
    mp_writer_finish(writer, false);
    mp_store_close(store);
    return NULL;
}

/* The caller holds the mutex. */
static void wait_until_fewer(struct mp_store *store, enum job_kind kind, int limit)
{
    while (store->queued[kind] >= limit)
        g_cond_wait(&store->job_done, &store->mutex);
}

static void push_job(struct mp_store *store, enum job_kind kind, void *payload)
{
    struct job job = {kind, payload};
    g_mutex_lock(&store->mutex);
    if (kind == JOB_ROWS)
        wait_until_fewer(store, kind, QUEUED_ROW_JOBS);
    g_queue_push_tail(&store->jobs, g_memdup2(&job, sizeof job));
    store->queued[kind]++;
    g_mutex_unlock(&store->mutex);
    g_cond_signal(&store->job_added);
}

static void push_rows(struct mp_store *store)
{
    if (store->rows.bytes->len > 0) {
        push_job(store, JOB_ROWS, store->rows.bytes);
        store->rows.bytes = g_byte_array_new();
    }
}

static void put(struct mp_store *store, enum job_kind kind, void *payload)
{
    push_rows(store);
    push_job(store, kind, payload);
}

void mp_store_record(struct mp_store *store, const struct mp_record_type *type, const void *record)
{
    mp_record_queue_add(&store->rows, type, record);
    if (store->rows.bytes->len >= ROW_JOB_BYTES)
        push_rows(store);
}

static void *take(struct mp_store *store, enum job_kind kind, size_t size_bytes)
{
    g_mutex_lock(&store->mutex);
    wait_until_fewer(store, kind, QUEUED_BATCHES + 1);
    void *batch = g_queue_pop_head(&store->spare_batches[kind]);
    g_mutex_unlock(&store->mutex);
    if (!batch) {
        batch = g_malloc(size_bytes);
        g_ptr_array_add(store->all_batches, batch);
    }
    return batch;
}

struct mp_event_batch *mp_store_take_events(struct mp_store *store)
{
    struct mp_event_batch *batch = take(store, JOB_EVENTS, sizeof *batch);
    batch->allocations.first_id = batch->allocations.count = batch->allocations.contexts.count = 0;
    batch->changes.count = 0;
    return batch;
}

struct mp_zone_batch *mp_store_take_zones(struct mp_store *store)
{
    struct mp_zone_batch *batch = take(store, JOB_ZONES, sizeof *batch);
    batch->count = batch->details_count = batch->text_bytes = 0;
    return batch;
}

void mp_store_put_events(struct mp_store *store, struct mp_event_batch *batch)
{
    put(store, JOB_EVENTS, batch);
}

void mp_store_put_zones(struct mp_store *store, struct mp_zone_batch *batch)
{
    put(store, JOB_ZONES, batch);
}

void mp_store_commit(struct mp_store *store)
{
    put(store, JOB_COMMIT, NULL);
}

void mp_store_wait(struct mp_store *store)
{
    push_rows(store);
    g_mutex_lock(&store->mutex);
    while (!g_queue_is_empty(&store->jobs))
        g_cond_wait(&store->job_done, &store->mutex);
    g_mutex_unlock(&store->mutex);
}

const char *mp_store_failure(struct mp_store *store)
{
    return g_atomic_pointer_get(&store->failure);
}

static void stop_thread(struct mp_store *store)
{
    if (store->thread) {
        put(store, JOB_STOP, NULL);
        g_thread_join(g_steal_pointer(&store->thread));
    }
}

void mp_store_finish(struct mp_store *store, bool complete)
{
    stop_thread(store);
    mp_writer_finish(store->writer, complete);
    note_failure(store);
}

void mp_store_close(struct mp_store *store)
{
    stop_thread(store);
    for (int kind = 0; kind < BATCH_KINDS; kind++)
        g_queue_clear(&store->spare_batches[kind]);
    g_ptr_array_unref(store->all_batches);
    mp_writer_close(store->writer);
    g_byte_array_unref(store->rows.bytes);
    g_mutex_clear(&store->mutex);
    g_cond_clear(&store->job_added);
    g_cond_clear(&store->job_done);
    g_free(store->failure);
    g_free(store);
}
