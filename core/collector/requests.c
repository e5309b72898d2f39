#include "core/collector/requests.h"

#include <string.h>

#include "core/collector/ledger/zones.h"
#include "core/collector/memory/survey.h"
#include "core/collector/scan/scan.h"
#include "core/collector/tree.h"
#include "wire/futex.h"

enum { MANY_ALLOCATIONS = 100000 };

struct mp_requests {
    struct mp_collector *collector;
    GThreadPool *module_opener; /* reading a symbol table may take long */
    GPtrArray *hellos;          /* to answer once their starts are queued */
    uint64_t claims_seen[MP_MAILBOX_SLOTS];
};

/* Our copy of a request. */
struct job {
    struct mp_collector *collector;
    struct mp_request *slot;
    struct mp_request_body body;
    char *text;
    struct mp_image *image; /* the sender's, if known. Only ordered calls may follow it. */
    pid_t pid;              /* the image's */
    GArray *threads;        /* from mp_scan_prepare */
};

static void answer(struct job *job, bool granted)
{
    job->body.refused = !granted;
    job->slot->body = job->body;
    job->slot->state = MP_REQUEST_DONE;
    mp_futex_wake(&job->slot->state);
    if (job->threads)
        g_array_unref(job->threads);
    g_free(job->text);
    g_free(job);
}

static void open_module(void *data, void *unused)
{
    (void)unused;
    struct job *job = data;
    const struct mp_module_file *file =
        mp_modules_at(job->collector->modules, job->pid, job->body.module.address, job->text);
    if (file) {
        job->body.module.id = file->id;
        job->body.module.first_range = file->first_range;
        job->body.module.range_count = file->range_count;
    }
    answer(job, file != NULL);
}

struct mp_requests *mp_requests_new(struct mp_collector *collector)
{
    struct mp_requests *requests = g_new0(struct mp_requests, 1);
    requests->collector = collector;
    requests->module_opener = g_thread_pool_new(open_module, NULL, 1, true, NULL);
    requests->hellos = g_ptr_array_new();
    return requests;
}

void mp_requests_after_pass(struct mp_requests *requests)
{
    for (guint i = 0; i < requests->hellos->len; i++)
        answer(requests->hellos->pdata[i], true);
    g_ptr_array_set_size(requests->hellos, 0);
}

static GArray *pool_totals(struct mp_ledger *ledger)
{
    GArray *rows = g_array_new(false, true, sizeof(memprof_pool_totals));
    mp_accounts_gather(ledger);
    for (guint i = 0; i < ledger->pools->len; i++) {
        const struct mp_pool *pool = ledger->pools->pdata[i];
        memprof_pool_totals row = {.live_bytes = pool->counts.live.bytes,
                                   .live_count = pool->counts.live.count,
                                   .peak_bytes = MAX(pool->gauge.peak, pool->gauge.held),
                                   .total_bytes = pool->counts.total.bytes,
                                   .total_count = pool->counts.total.count};
        g_strlcpy(row.name, pool->name, sizeof row.name);
        if (row.total_count)
            g_array_append_val(rows, row);
    }
    return rows;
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
}

static void report_exit(struct job *job, uint64_t time_ns)
{
    struct mp_image *image = job->image;
    if (!image->over) {
        struct mp_ledger *ledger = job->collector->ledger;
        g_autoptr(mp_layout) layout = mp_layout_read(job->pid);
        mp_process_stop(ledger, image->process, time_ns);
        /* The store's thread then writes during the scan. */
        if (image->process->total.count > MANY_ALLOCATIONS)
            mp_collector_commit(job->collector, time_ns, true);
        mp_survey_at_exit(ledger, image->process, layout, time_ns);
        mp_scan(job->collector, image->process, layout, &job->body.exit.state, job->threads, time_ns);
    }
    mp_tree_exit(image, job->body.exit.code, time_ns);
    /* `memprof run` says it itself. */
    if (image->message && !job->collector->control->observers)
        g_strlcpy(job->slot->text, image->message, MP_MESSAGE_BYTES);
}

static void set_mode(struct mp_control *control, bool paused)
{
    if (!paused || control->mode == MP_MODE_RECORDING)
        control->mode = paused ? MP_MODE_PAUSED : MP_MODE_RECORDING;
    control->epoch++;
}

static void answer_in_order(void *data, uint64_t time_ns)
{
    struct job *job = data;
    struct mp_collector *collector = job->collector;
    enum mp_request_kind kind = job->body.kind;
    if (collector->finished) {
        answer(job, kind == MP_REQUEST_SYNC);
        return;
    }
    if (kind == MP_REQUEST_EXIT) {
        report_exit(job, time_ns);
    } else if (kind == MP_REQUEST_READ_ZONES) {
        give_rows(job, mp_zones_by_name(job->image->process));
    } else if (kind == MP_REQUEST_READ_POOLS) {
        give_rows(job, pool_totals(collector->ledger));
    } else if (kind == MP_REQUEST_MARK) {
        g_autofree char *text = g_utf8_make_valid(job->text, -1);
        mp_ledger_mark(collector->ledger, "mark", text, time_ns);
    } else if (kind == MP_REQUEST_PAUSE || kind == MP_REQUEST_RESUME) {
        mp_ledger_set_paused(collector->ledger, kind == MP_REQUEST_PAUSE, time_ns);
        set_mode(collector->control, kind == MP_REQUEST_PAUSE);
    }
    /* A command expects the capture to show the outcome. */
    if (kind >= MP_REQUEST_SYNC) {
        if (mp_tree_is_over(collector->tree)) {
            mp_collector_finish(collector, NULL, time_ns);
        } else {
            mp_collector_commit(collector, time_ns, true);
            mp_store_wait(collector->store);
        }
    }
    answer(job, true);
}

static void dispatch(struct mp_requests *requests, struct job *job)
{
    struct mp_tree *tree = requests->collector->tree;
    switch (job->body.kind) {
    case MP_REQUEST_HELLO:
        job->image = mp_tree_hello(tree, &job->body, job->text);
        job->body.process = job->image ? job->image->process->id : 0;
        if (job->image)
            g_ptr_array_add(requests->hellos, job);
        else
            answer(job, false);
        return;
    case MP_REQUEST_RINGS:
        answer(job, job->image && mp_tree_add_rings(job->image, job->body.rings));
        return;
    case MP_REQUEST_MODULE:
        g_thread_pool_push(requests->module_opener, job, NULL);
        return;
    case MP_REQUEST_EXPECT:
    case MP_REQUEST_SPAWNED:
    case MP_REQUEST_EXEC_FAILED:
        mp_tree_expect(tree, &job->body, job->text);
        answer(job, true);
        return;
    default:
        if (job->body.kind == MP_REQUEST_EXIT && job->image)
            job->threads = mp_scan_prepare(requests->collector, job->image->process, &job->body.exit.state);
        if (job->body.kind > MP_REQUEST_MARK ||
            (!job->image && (job->body.kind == MP_REQUEST_EXIT || job->body.kind == MP_REQUEST_READ_ZONES)))
            answer(job, false);
        else
            mp_collector_after_events(requests->collector, answer_in_order, job);
    }
}

uint32_t mp_requests_posted(struct mp_requests *requests)
{
    _Atomic uint32_t *posted = &requests->collector->control->mailbox.posted;
    return *posted ? atomic_exchange(posted, 0) : 0;
}

void mp_requests_take(struct mp_requests *requests, uint32_t posted)
{
    for (; posted; posted &= posted - 1) {
        struct mp_request *slot = &requests->collector->control->mailbox.slots[__builtin_ctz(posted)];
        uint32_t expected = MP_REQUEST_POSTED;
        if (!atomic_compare_exchange_strong(&slot->state, &expected, MP_REQUEST_TAKEN))
            continue;
        struct job *job = g_new(struct job, 1);
        *job = (struct job){.collector = requests->collector, .slot = slot, .body = slot->body};
        job->text = g_strndup(slot->text, strnlen(slot->text, sizeof slot->text));
        job->image = mp_tree_image(requests->collector->tree, job->body.process);
        job->pid = job->image ? job->image->pid : 0;
        dispatch(requests, job);
    }
}

/* A sender can be killed at any step, also before it has an image. */
static bool is_abandoned(const struct mp_requests *requests, const struct mp_request *slot, pid_t sender)
{
    uint32_t state = slot->state, process = slot->body.process;
    if (state == MP_REQUEST_POSTED || state == MP_REQUEST_TAKEN)
        return false;
    return mp_has_exited(sender) ||
           (state == MP_REQUEST_DONE && process && !mp_tree_image(requests->collector->tree, process));
}

void mp_requests_tidy(struct mp_requests *requests)
{
    struct mp_mailbox *mailbox = &requests->collector->control->mailbox;
    for (int i = 0; i < MP_MAILBOX_SLOTS; i++) {
        struct mp_request *slot = &mailbox->slots[i];
        uint64_t claim = slot->claim;
        bool overdue = claim && claim == requests->claims_seen[i];
        requests->claims_seen[i] = claim;
        if (slot->state == MP_REQUEST_POSTED)
            mailbox->posted |= UINT32_C(1) << i;
        else if (overdue && is_abandoned(requests, slot, (pid_t)claim) && slot->claim == claim)
            mp_request_end(slot);
    }
}

void mp_requests_wake_all(struct mp_requests *requests)
{
    for (int i = 0; i < MP_MAILBOX_SLOTS; i++)
        mp_futex_wake(&requests->collector->control->mailbox.slots[i].state);
}
