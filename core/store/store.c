/* Hands work from the collector's thread to the writer's, in order and in bounded memory. */
#include "core/store/store.h"

#include <stdatomic.h>

#include "core/base/sparse.h"
#include "core/base/worker.h"
#include "core/store/packing.h"
#include "core/store/record_queue.h"
#include "core/store/writer.h"

enum job_kind {
    JOB_EVENTS,
    JOB_ZONES,
    JOB_ROWS,
    JOB_DRAFT_ROWS,
    JOB_COMMIT,
    JOB_BRIEF_COMMIT,
    JOB_STOP,
    JOB_KINDS
};
enum { BATCH_KINDS = JOB_ZONES + 1 };

enum {
    QUEUED_BATCHES = 2, /* of each kind; then the collector waits */
    QUEUED_ROW_JOBS = 32,
    ROW_JOB_BYTES = 60 << 10, /* so that the last record does not double its array */
    CLIENT_POLL_US = 10000,
    /* After so many commits with no batch beyond the ones that they bring, a burst is over. */
    QUIET_COMMITS = 4,
};

struct job {
    enum job_kind kind;
    void *payload;
};

struct mp_store {
    struct mp_record_queue rows; /* not yet queued */
    GQueue draft_rows;           /* of a draft, which has nothing further: the earlier ones */

    struct mp_writer *writer;
    struct mp_packing *packing;
    GThread *thread;
    uint64_t record_count, commit_count;

    /* The writer's thread sets these. */
    char *failure; /* once, atomically */
    _Atomic uint64_t settled_count;
    _Atomic bool needs_commit;
    bool has_asked_for_commit;
    uint64_t submitted_count;
    int batches_since_commit, quiet_commits;

    GMutex mutex;
    GCond job_added, job_done;
    GQueue jobs; /* the first is being done */
    int queued[JOB_KINDS];
    GQueue spare_batches[BATCH_KINDS]; /* the warmest first */
    GPtrArray *all_batches;
    void (*wake)(void *data);
    void *wake_data;
};

static void note_failure(struct mp_store *store)
{
    if (!store->failure)
        g_atomic_pointer_set(&store->failure, mp_writer_failure(store->writer));
}

static void recycle(struct mp_store *store, enum job_kind kind, void *batch)
{
    if (!batch)
        return;
    g_mutex_lock(&store->mutex);
    g_queue_push_head(&store->spare_batches[kind], batch);
    g_mutex_unlock(&store->mutex);
}

/* Batches take turns, so it needs a few commits to find each of them spare. */
static void shrink_after_burst(struct mp_store *store)
{
    static const size_t sizes[BATCH_KINDS] = {sizeof(struct mp_event_batch), sizeof(struct mp_zone_batch)};
    bool is_quiet = store->batches_since_commit <= BATCH_KINDS;
    store->batches_since_commit = 0;
    store->quiet_commits = is_quiet ? MIN(store->quiet_commits + 1, 3 * QUIET_COMMITS) : 0;
    if (store->quiet_commits < QUIET_COMMITS || store->quiet_commits == 3 * QUIET_COMMITS)
        return;
    if (store->quiet_commits == QUIET_COMMITS)
        mp_packing_shrink(store->packing);
    g_mutex_lock(&store->mutex);
    for (int kind = 0; kind < BATCH_KINDS; kind++)
        for (GList *spare = store->spare_batches[kind].head; spare; spare = spare->next)
            mp_discard_pages(spare->data, sizes[kind]);
    g_mutex_unlock(&store->mutex);
}

static void submit_rows(struct mp_store *store, GByteArray *rows)
{
    mp_writer_submit(store->writer, &(struct mp_write){.kind = MP_WRITE_RECORDS, .bytes = {rows}});
    g_byte_array_unref(rows);
}

/* Ends a draft, and gives its rows piece by piece. */
static void take_apart(struct mp_store *store, struct mp_store *draft,
                       void (*take_rows)(struct mp_store *store, GByteArray *rows))
{
    g_queue_push_tail(&draft->draft_rows, draft->rows.bytes);
    for (GByteArray *rows; (rows = g_queue_pop_head(&draft->draft_rows));) {
        if (rows->len > 0)
            take_rows(store, rows);
        else
            g_byte_array_unref(rows);
    }
    g_free(draft);
}

static void submit_commit(struct mp_store *store, bool is_brief)
{
    struct mp_store *draft = mp_store_new_draft();
    mp_packing_write_rows(store->packing, draft);
    take_apart(store, draft, submit_rows);

    recycle(store, JOB_EVENTS, mp_packing_commit(store->packing, is_brief && !store->has_asked_for_commit));
    store->submitted_count++;
    store->has_asked_for_commit = false;
    if (!is_brief)
        shrink_after_burst(store);
}

static void do_job(struct mp_store *store, const struct job *job)
{
    store->batches_since_commit += (int)job->kind < BATCH_KINDS;
    switch (job->kind) {
    case JOB_EVENTS:
        recycle(store, job->kind, mp_packing_add_events(store->packing, job->payload));
        break;
    case JOB_ZONES:
        mp_packing_add_zones(store->packing, job->payload);
        recycle(store, job->kind, job->payload);
        break;
    case JOB_ROWS:
    case JOB_DRAFT_ROWS:
        submit_rows(store, job->payload);
        break;
    default:
        submit_commit(store, job->kind == JOB_BRIEF_COMMIT);
    }
}

/* NULL if the writer has something to do first. */
static struct job *await_job(struct mp_store *store, enum mp_writer_state state)
{
    g_mutex_lock(&store->mutex);
    while (g_queue_is_empty(&store->jobs) && state == MP_WRITER_CURRENT)
        g_cond_wait(&store->job_added, &store->mutex);
    if (g_queue_is_empty(&store->jobs) && state != MP_WRITER_BEHIND)
        g_cond_wait_until(&store->job_added, &store->mutex, g_get_monotonic_time() + CLIENT_POLL_US);
    struct job *job = g_queue_peek_head(&store->jobs);
    g_mutex_unlock(&store->mutex);
    return job;
}

/* `job` is the one that is done, or NULL. */
static void tell_progress(struct mp_store *store, const struct job *job, enum mp_writer_state state)
{
    note_failure(store);
    bool waits_in_vain = state == MP_WRITER_LOCKED_OUT || store->failure;
    uint64_t settled_count = waits_in_vain ? store->submitted_count : mp_writer_commit_count(store->writer);
    bool has_news = settled_count > store->settled_count;
    if (has_news)
        store->settled_count = settled_count;

    g_mutex_lock(&store->mutex);
    if (job) {
        g_queue_pop_head(&store->jobs);
        store->queued[job->kind]--;
    }
    if (!store->has_asked_for_commit && !store->queued[JOB_COMMIT] && mp_writer_needs_commit(store->writer))
        store->needs_commit = store->has_asked_for_commit = true;
    if (has_news && store->wake)
        store->wake(store->wake_data);
    g_mutex_unlock(&store->mutex);
    g_cond_signal(&store->job_done);
}

static void *write_jobs(void *data)
{
    struct mp_store *store = data;
    for (enum mp_writer_state state = MP_WRITER_CURRENT;;) {
        g_autofree struct job *job = await_job(store, state);
        if (job && job->kind == JOB_STOP)
            return NULL;
        if (job)
            do_job(store, job);
        state = mp_writer_catch_up(store->writer);
        tell_progress(store, job, state);
    }
}

struct mp_store *mp_store_new_draft(void)
{
    struct mp_store *draft = g_new0(struct mp_store, 1);
    draft->rows.bytes = g_byte_array_new();
    return draft;
}

struct mp_store *mp_store_create(struct mp_destination *destination, struct mp_store_limits limits,
                                 GError **error)
{
    struct mp_store *store = mp_store_new_draft();
    store->all_batches = g_ptr_array_new_with_free_func(g_free);
    g_mutex_init(&store->mutex);
    g_cond_init(&store->job_added);
    g_cond_init(&store->job_done);
    /* The thread comes first, so that failing to start it leaves no file. */
    store->thread = mp_start_thread("memprof-store", write_jobs, store, error);
    store->writer = store->thread ? mp_writer_create(destination, limits, error) : NULL;
    if (!store->writer) {
        mp_store_close(store);
        return NULL;
    }
    store->packing = mp_packing_new(store->writer);
    return store;
}

void mp_store_on_progress(struct mp_store *store, void (*wake)(void *data), void *data)
{
    g_mutex_lock(&store->mutex);
    store->wake = wake;
    store->wake_data = data;
    g_mutex_unlock(&store->mutex);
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
    if (kind == JOB_COMMIT)
        store->needs_commit = false;
    g_mutex_unlock(&store->mutex);
    g_cond_signal(&store->job_added);
}

static void push_rows(struct mp_store *store)
{
    if (store->rows.bytes->len == 0)
        return;
    if (store->writer)
        push_job(store, JOB_ROWS, store->rows.bytes);
    else
        g_queue_push_tail(&store->draft_rows, store->rows.bytes);
    store->rows.bytes = g_byte_array_new();
}

static void put(struct mp_store *store, enum job_kind kind, void *payload)
{
    push_rows(store);
    push_job(store, kind, payload);
}

void mp_store_record(struct mp_store *store, const struct mp_record_type *type, const void *record)
{
    mp_record_queue_add(&store->rows, type, record);
    store->record_count++;
    if (store->rows.bytes->len >= ROW_JOB_BYTES)
        push_rows(store);
}

/* They are in memory already, so there is no need to wait for room. */
static void put_draft_rows(struct mp_store *store, GByteArray *rows)
{
    put(store, JOB_DRAFT_ROWS, rows);
}

void mp_store_add_draft(struct mp_store *store, struct mp_store *draft)
{
    take_apart(store, draft, put_draft_rows);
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
    mp_zone_batch_clear(batch);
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
    store->commit_count++;
}

void mp_store_commit_briefly(struct mp_store *store)
{
    put(store, JOB_BRIEF_COMMIT, NULL);
    store->commit_count++;
}

uint64_t mp_store_record_count(const struct mp_store *store)
{
    return store->record_count;
}

uint64_t mp_store_commit_count(const struct mp_store *store)
{
    return store->commit_count;
}

bool mp_store_has_settled(const struct mp_store *store, uint64_t commit_count)
{
    return store->settled_count >= commit_count;
}

bool mp_store_needs_commit(struct mp_store *store)
{
    return store->needs_commit && atomic_exchange(&store->needs_commit, false);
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
    mp_store_commit(store);
    stop_thread(store);
    mp_writer_finish(store->writer, complete);
    note_failure(store);
    store->settled_count = store->commit_count;
}

const char *mp_store_final_path(const struct mp_store *store)
{
    return mp_writer_path(store->writer);
}

void mp_store_close(struct mp_store *store)
{
    stop_thread(store);
    for (int kind = 0; kind < BATCH_KINDS; kind++)
        g_queue_clear(&store->spare_batches[kind]);
    g_queue_clear(&store->jobs);
    g_ptr_array_unref(store->all_batches);
    g_clear_pointer(&store->packing, mp_packing_free);
    g_clear_pointer(&store->writer, mp_writer_close);
    g_byte_array_unref(store->rows.bytes);
    g_mutex_clear(&store->mutex);
    g_cond_clear(&store->job_added);
    g_cond_clear(&store->job_done);
    g_free(store->failure);
    g_free(store);
}
