#include "core/collector/session/requests.h"

#include <memprof.h>
#include <string.h>

#include "core/collector/scan/threads.h"
#include "wire/futex.h"

enum {
    MANY_ALLOCATIONS = 100000,
    /* How long the program may wait for names that are nearly there. */
    POOLS_WAIT_US = 100000,
    UNLOAD_WAIT_US = 2000,
};

struct mp_requests {
    struct mp_recording *recording;
    struct mp_process_watch *watch;
    GThreadPool *file_reader; /* reading a symbol table may take long */
    GPtrArray *postponed;     /* to try again after the next pass */
    uint64_t claims_seen[MP_MAILBOX_SLOTS];
};

/* Our copy of a request. */
struct job {
    struct mp_requests *requests;
    struct mp_mailbox_request *slot;
    struct mp_request_body body;
    char *text;
    struct mp_image *image; /* the sender's, if known. Only ordered calls may follow it. */
    pid_t pid;              /* the image's */
    GArray *threads;        /* from mp_threads_stop */
    GHashTable *modules;    /* the ids of those to detach before the answer */
    bool is_done;           /* it only waits for a commit */
};

static void answer(struct job *job, bool granted)
{
    job->body.refused = !granted;
    job->slot->body = job->body;
    job->slot->state = MP_REQUEST_DONE;
    mp_futex_wake(&job->slot->state);
    g_clear_pointer(&job->threads, g_array_unref);
    g_clear_pointer(&job->modules, g_hash_table_unref);
    g_free(job->text);
    g_free(job);
}

static bool open_module(struct job *job, struct mp_modules *modules)
{
    const struct mp_module_file *file = mp_modules_at(modules, job->pid, job->body.module.address, job->text);
    if (file) {
        job->body.module.id = file->id;
        job->body.module.first_range = file->first_range;
        job->body.module.range_count = file->range_count;
    }
    return file != NULL;
}

static bool find_symbol(struct job *job, struct mp_modules *modules)
{
    const struct mp_module_file *file = mp_modules_at(modules, job->pid, job->body.symbol.address, "");
    job->body.symbol.offset = file && file->symbols ? mp_module_find_function(file->symbols, job->text) : 0;
    return true;
}

static bool detach_modules(struct job *job, struct mp_modules *modules)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, job->modules);
    for (void *id; g_hash_table_iter_next(&iterator, &id, NULL);)
        mp_modules_detach(modules, GPOINTER_TO_UINT(id));
    return true;
}

static void read_files(void *data, void *modules)
{
    struct job *job = data;
    if (job->modules)
        answer(job, detach_modules(job, modules));
    else
        answer(job,
               job->body.kind == MP_REQUEST_SYMBOL ? find_symbol(job, modules) : open_module(job, modules));
}

struct mp_requests *mp_requests_new(struct mp_recording *recording, struct mp_process_watch *watch)
{
    struct mp_requests *requests = g_new0(struct mp_requests, 1);
    requests->recording = recording;
    requests->watch = watch;
    requests->file_reader = g_thread_pool_new(read_files, recording->modules, 1, true, NULL);
    requests->postponed = g_ptr_array_new();
    return requests;
}

/* A file that a process lets go of may be overwritten, so the resolver gets copies of those that it needs. */
static void answer_once_files_are_safe(struct job *job)
{
    const struct mp_recording *recording = job->requests->recording;
    struct mp_resolver *resolver = recording->resolver;
    if (recording->finished || mp_resolver_wait(resolver, UNLOAD_WAIT_US)) {
        answer(job, true);
        return;
    }
    g_autoptr(GArray) maps = job->body.kind == MP_REQUEST_FLUSH ? mp_maps_read(job->pid) : NULL;
    g_autoptr(GHashTable) mapped = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; maps && i < maps->len; i++)
        g_hash_table_add(mapped, (char *)g_array_index(maps, struct mp_mapping, i).path);
    job->modules = g_hash_table_new(NULL, NULL);
    for (uint32_t id = mp_resolver_named_count(resolver) + 1; id <= mp_resolver_count(resolver); id++) {
        const struct mp_module_file *module = mp_resolver_address(resolver, id)->module;
        if (module && !g_hash_table_contains(mapped, module->path))
            g_hash_table_add(job->modules, GUINT_TO_POINTER(module->id));
    }
    g_thread_pool_push(job->requests->file_reader, job, NULL);
}

static void give_rows(struct job *job, GArray *rows)
{
    size_t row_bytes = g_array_get_element_size(rows);
    size_t first = MIN(job->body.read.first, rows->len),
           count = MIN(rows->len - first, sizeof job->slot->text / row_bytes);
    if (count)
        memcpy(job->slot->text, rows->data + first * row_bytes, count * row_bytes);
    job->body.read.total = rows->len;
    g_array_unref(rows);
    answer(job, true);
}

static void report_exit(struct job *job, uint64_t time_ns)
{
    struct mp_recording *recording = job->requests->recording;
    struct mp_image *image = job->image;
    if (!image->over) {
        if (mp_ledger_awaits_child(recording->ledger, image->process, time_ns)) {
            g_ptr_array_add(job->requests->postponed, job);
            return;
        }
        mp_recording_count_lost_events(recording, time_ns);
        mp_processes_stop(mp_ledger_processes(recording->ledger), image->process, time_ns);
        /* The store's thread then writes during the scan. */
        if (image->process->total.count > MANY_ALLOCATIONS)
            mp_recording_commit(recording, time_ns, true);
        mp_ledger_examine(recording->ledger, image->process, &job->body.exit.state, job->threads, time_ns);
    }
    mp_process_watch_exit(image, job->body.exit.code, time_ns);
    /* `memprof run` says it itself. */
    if (image->message && !recording->control->observers)
        g_strlcpy(job->slot->text, image->message, MP_MESSAGE_BYTES);
    answer_once_files_are_safe(job);
}

static void set_mode(struct mp_control *control, bool paused)
{
    if (!paused || control->mode == MP_MODE_RECORDING)
        control->mode = paused ? MP_MODE_PAUSED : MP_MODE_RECORDING;
    control->epoch++;
}

/* A command expects the capture to show the outcome. */
static void obey_command(struct job *job, uint64_t time_ns)
{
    struct mp_recording *recording = job->requests->recording;
    enum mp_request_kind kind = job->is_done ? MP_REQUEST_SYNC : job->body.kind;
    job->is_done = true;
    if (kind == MP_REQUEST_MARK) {
        g_autofree char *text = g_utf8_make_valid(job->text, -1);
        mp_ledger_mark(recording->ledger, "mark", text, time_ns);
    } else if (kind != MP_REQUEST_SYNC) {
        mp_ledger_set_paused(recording->ledger, kind == MP_REQUEST_PAUSE, time_ns);
        set_mode(recording->control, kind == MP_REQUEST_PAUSE);
    }

    if (mp_process_watch_is_over(job->requests->watch)) {
        mp_recording_finish(recording, NULL, time_ns);
    } else if (mp_recording_commit(recording, time_ns, true)) {
        mp_store_wait(recording->store);
    } else {
        g_ptr_array_add(job->requests->postponed, job);
        return;
    }
    answer(job, true);
}

static void answer_in_order(void *data, uint64_t time_ns)
{
    struct job *job = data;
    struct mp_recording *recording = job->requests->recording;
    enum mp_request_kind kind = job->body.kind;
    if (recording->finished || kind == MP_REQUEST_HELLO) {
        answer(job, kind == MP_REQUEST_HELLO || kind == MP_REQUEST_SYNC || job->is_done);
    } else if (kind == MP_REQUEST_FLUSH) {
        answer_once_files_are_safe(job);
    } else if (kind == MP_REQUEST_EXIT) {
        report_exit(job, time_ns);
    } else if (kind == MP_REQUEST_READ_ZONES) {
        give_rows(job, mp_zones_by_name(&job->image->process->zones));
    } else if (kind == MP_REQUEST_READ_POOLS) {
        mp_recording_catch_up(recording, POOLS_WAIT_US, time_ns);
        give_rows(job, mp_ledger_pool_totals(recording->ledger));
    } else {
        obey_command(job, time_ns);
    }
}

static void answer_after_events(struct job *job)
{
    enum mp_request_kind kind = job->body.kind;
    bool needs_image = kind == MP_REQUEST_HELLO || kind == MP_REQUEST_EXIT || kind == MP_REQUEST_READ_ZONES;
    if (kind > MP_REQUEST_MARK || (needs_image && !job->image))
        answer(job, false);
    else
        mp_intake_after_events(job->requests->recording->intake, answer_in_order, job);
}

static void retry_postponed(struct mp_requests *requests)
{
    for (guint i = 0; i < requests->postponed->len; i++) {
        struct job *job = requests->postponed->pdata[i];
        job->image = mp_process_watch_image(requests->watch, job->body.process);
        answer_after_events(job);
    }
    g_ptr_array_set_size(requests->postponed, 0);
}

static void dispatch(struct mp_requests *requests, struct job *job)
{
    switch (job->body.kind) {
    case MP_REQUEST_HELLO:
        /* It goes on only after its start, so that none of its events can come before that. */
        job->image = mp_process_watch_hello(requests->watch, &job->body, job->text);
        job->body.process = job->image ? job->image->process->identity.id : 0;
        answer_after_events(job);
        break;
    case MP_REQUEST_RINGS:
        answer(job, job->image && mp_process_watch_add_rings(job->image, job->body.rings));
        break;
    case MP_REQUEST_MODULE:
    case MP_REQUEST_SYMBOL:
        g_thread_pool_push(requests->file_reader, job, NULL);
        break;
    case MP_REQUEST_EXPECT:
    case MP_REQUEST_SPAWNED:
    case MP_REQUEST_EXEC_FAILED:
        mp_process_watch_expect(requests->watch, &job->body, job->text);
        answer(job, true);
        break;
    default:
        if (job->body.kind == MP_REQUEST_EXIT && job->image && !job->body.exit.state.single_threaded &&
            !mp_ledger_why_no_scan(requests->recording->ledger))
            job->threads =
                mp_threads_stop(job->pid, job->image->process->identity.pid, &job->body.exit.state);
        answer_after_events(job);
    }
}

uint32_t mp_requests_posted(struct mp_requests *requests)
{
    _Atomic uint32_t *posted = &requests->recording->control->mailbox.posted;
    return *posted ? atomic_exchange(posted, 0) : 0;
}

void mp_requests_take(struct mp_requests *requests, uint32_t posted)
{
    retry_postponed(requests);
    for (; posted; posted &= posted - 1) {
        struct mp_mailbox_request *slot = &requests->recording->control->mailbox.slots[__builtin_ctz(posted)];
        uint32_t expected = MP_REQUEST_POSTED;
        if (!atomic_compare_exchange_strong(&slot->state, &expected, MP_REQUEST_TAKEN))
            continue;
        struct job *job = g_new(struct job, 1);
        *job = (struct job){.requests = requests, .slot = slot, .body = slot->body};
        job->text = g_strndup(slot->text, strnlen(slot->text, sizeof slot->text));
        job->image = mp_process_watch_image(requests->watch, job->body.process);
        job->pid = job->image ? job->image->pid : 0;
        dispatch(requests, job);
    }
}

/* A sender can be killed at any step, also before it has an image. */
static bool is_abandoned(const struct mp_requests *requests, const struct mp_mailbox_request *slot,
                         pid_t sender)
{
    uint32_t state = slot->state, process = slot->body.process;
    if (state == MP_REQUEST_POSTED || state == MP_REQUEST_TAKEN)
        return false;
    return mp_has_exited(sender) ||
           (state == MP_REQUEST_DONE && process && !mp_process_watch_image(requests->watch, process));
}

void mp_requests_tidy(struct mp_requests *requests)
{
    struct mp_mailbox *mailbox = &requests->recording->control->mailbox;
    for (int i = 0; i < MP_MAILBOX_SLOTS; i++) {
        struct mp_mailbox_request *slot = &mailbox->slots[i];
        uint64_t claim = slot->claim;
        bool overdue = claim && claim == requests->claims_seen[i];
        requests->claims_seen[i] = claim;
        if (slot->state == MP_REQUEST_POSTED)
            mailbox->posted |= UINT32_C(1) << i;
        else if (overdue && is_abandoned(requests, slot, (pid_t)claim) && slot->claim == claim)
            mp_mailbox_end(slot);
    }
}

void mp_requests_wake_all(struct mp_requests *requests)
{
    for (int i = 0; i < MP_MAILBOX_SLOTS; i++)
        mp_futex_wake(&requests->recording->control->mailbox.slots[i].state);
}
