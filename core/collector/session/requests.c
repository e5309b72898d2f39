#include "core/collector/session/requests.h"

#include "core/collector/session/exits.h"

/* How long the program may wait for names that are nearly there. */
enum { POOLS_WAIT_US = 100000 };

struct mp_requests {
    struct mp_recording *recording;
    struct mp_process_watch *watch;
    struct mp_file_requests *files;
    struct mp_exits *exits;
    struct mp_stopping *stopping;
    struct mp_snapshots *snapshots;
};

/* A request that is answered once every earlier event has been applied. */
struct ordered_request {
    struct mp_requests *requests;
    struct mp_request *request;
    uint64_t commit_count; /* that the answer waits for, once the commit has been asked for */
};

struct mp_requests *mp_requests_new(struct mp_stopping *stopping)
{
    struct mp_recording *recording = stopping->recording;
    struct mp_process_watch *watch = stopping->watch;
    struct mp_snapshots *snapshots = stopping->snapshots;
    struct mp_requests *requests = g_new0(struct mp_requests, 1);
    requests->recording = recording;
    requests->watch = watch;
    requests->stopping = stopping;
    requests->snapshots = snapshots;
    requests->files = mp_file_requests_new(recording);
    requests->exits = mp_exits_new(recording, watch, requests->files);
    return requests;
}

static void after_events(struct mp_requests *requests, struct mp_request *request, mp_ordered_call *call)
{
    struct ordered_request ordered = {.requests = requests, .request = request};
    mp_intake_after_events(requests->recording->intake, call, g_memdup2(&ordered, sizeof ordered));
}

/* A command expects the capture to show the outcome. */
static void answer_once_committed(void *data, uint64_t time_ns)
{
    struct ordered_request *ordered = data;
    struct mp_recording *recording = ordered->requests->recording;
    if (recording->finished || mp_process_watch_is_over(ordered->requests->watch))
        mp_recording_finish(recording, NULL, time_ns);
    else if (!ordered->commit_count && !mp_snapshots_are_last(ordered->requests->snapshots) &&
             mp_recording_commit(recording, time_ns, true))
        ordered->commit_count = mp_store_commit_count(recording->store);

    if (recording->finished ||
        (ordered->commit_count && mp_store_has_settled(recording->store, ordered->commit_count))) {
        mp_request_answer(ordered->request, true,
                          recording->finished ? mp_store_final_path(recording->store) : NULL);
        g_free(ordered);
    } else {
        mp_intake_after_events(recording->intake, answer_once_committed, ordered);
    }
}

static void set_paused(struct mp_recording *recording, bool paused, uint64_t time_ns)
{
    struct mp_control *control = recording->control;
    mp_ledger_set_paused(recording->ledger, paused, time_ns);
    if (!paused || control->mode == MP_MODE_RECORDING)
        control->mode = paused ? MP_MODE_PAUSED : MP_MODE_RECORDING;
    control->epoch++;
}

static void obey_command(struct mp_recording *recording, const struct mp_request *request, uint64_t time_ns)
{
    if (request->body.kind == MP_REQUEST_MARK) {
        g_autofree char *text = g_utf8_make_valid(request->text, -1);
        mp_ledger_mark(recording->ledger, "mark", text, time_ns);
    } else {
        set_paused(recording, request->body.kind == MP_REQUEST_PAUSE, time_ns);
    }
}

static void answer_in_order(void *data, uint64_t time_ns)
{
    g_autofree struct ordered_request *ordered = data;
    struct mp_request *request = ordered->request;
    struct mp_recording *recording = ordered->requests->recording;
    const struct mp_image *image = mp_process_watch_image(ordered->requests->watch, request->body.process);
    enum mp_request_kind kind = request->body.kind;
    if (recording->finished || (kind == MP_REQUEST_READ_ZONES && !image)) {
        mp_request_answer(request, false, NULL);
    } else if (kind == MP_REQUEST_FLUSH) {
        mp_file_requests_answer_once_safe(ordered->requests->files, request, NULL);
    } else if (kind == MP_REQUEST_READ_ZONES) {
        mp_request_answer_rows(request, mp_zones_by_name(&image->process->zones));
    } else if (kind == MP_REQUEST_READ_POOLS) {
        mp_recording_catch_up(recording, POOLS_WAIT_US, time_ns);
        mp_request_answer_rows(request, mp_ledger_pool_totals(recording->ledger));
    } else {
        obey_command(recording, request, time_ns);
        answer_once_committed(g_steal_pointer(&ordered), time_ns);
    }
}

void mp_requests_take(struct mp_requests *requests, struct mp_request *request)
{
    switch (request->body.kind) {
    case MP_REQUEST_MODULE:
    case MP_REQUEST_SYMBOL:
    case MP_REQUEST_FUNCTIONS:
    case MP_REQUEST_DETOUR:
        mp_file_requests_take(requests->files, request);
        break;
    case MP_REQUEST_EXIT:
        mp_exits_take(requests->exits, request);
        break;
    case MP_REQUEST_SNAPSHOT:
    case MP_REQUEST_OWN_SNAPSHOT:
    case MP_REQUEST_FATAL_SIGNAL:
        mp_snapshots_take(requests->snapshots, request);
        break;
    case MP_REQUEST_ATTACH:
        if (requests->stopping->attachment)
            mp_attachment_begin(requests->stopping->attachment, requests->recording,
                                requests->stopping->listener, request);
        else
            mp_request_answer(request, false, NULL);
        break;
    case MP_REQUEST_STOP:
        mp_stopping_take(requests->stopping, request);
        break;
    case MP_REQUEST_SYNC:
        after_events(requests, request, answer_once_committed);
        break;
    case MP_REQUEST_FLUSH:
    case MP_REQUEST_READ_ZONES:
    case MP_REQUEST_READ_POOLS:
    case MP_REQUEST_PAUSE:
    case MP_REQUEST_RESUME:
    case MP_REQUEST_MARK:
        after_events(requests, request, answer_in_order);
        break;
    default:
        mp_request_answer(request, false, NULL);
    }
}
