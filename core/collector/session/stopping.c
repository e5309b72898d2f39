#include "core/collector/session/stopping.h"

#include "core/collector/system/tasks.h"

/* Copying a larger process would hold it up for longer than an attach may. */
enum { MAX_UNASKED_COPY_KIB = 512 << 10 };

void mp_stopping_take(struct mp_stopping *stopping, struct mp_request *request)
{
    g_queue_push_tail(&stopping->requests, request);
}

static void finish_in_order(void *data, uint64_t time_ns)
{
    const struct mp_stopping *stopping = data;
    if (!stopping->recording->finished && mp_process_watch_is_settling(stopping->watch)) {
        mp_intake_after_events(stopping->recording->intake, finish_in_order, data);
        return;
    }
    if (!stopping->recording->finished)
        mp_process_watch_report_awaited(stopping->watch, time_ns);
    mp_recording_take_no_more(stopping->recording);
    mp_recording_finish(stopping->recording, NULL, time_ns);
}

static void finish(void *data, const struct mp_request_body *body G_GNUC_UNUSED,
                   const void *text G_GNUC_UNUSED, size_t text_bytes G_GNUC_UNUSED)
{
    struct mp_stopping *stopping = data;
    mp_intake_after_events(stopping->recording->intake, finish_in_order, stopping);
}

static void add_if_small(struct mp_image *image, void *ids)
{
    g_autofree char *status = mp_tasks_read(image->pid, image->pid, "status");
    if (mp_tasks_number(status, "\nRssAnon:", 10) <= MAX_UNASKED_COPY_KIB)
        g_string_append_printf(ids, "%u,", image->process->identity.id);
}

void mp_stopping_poll(struct mp_stopping *stopping)
{
    struct mp_recording *recording = stopping->recording;
    bool is_wanted = stopping->requests.length ||
                     (stopping->attachment && mp_listener_has_lost_launcher(stopping->listener));
    if (!is_wanted || stopping->has_begun ||
        (stopping->attachment && mp_attachment_is_beginning(stopping->attachment)))
        return;
    stopping->has_begun = true;
    recording->options.snapshot_every_ns = recording->options.snapshot_above_bytes = 0;
    /* A last snapshot gives the verdicts that an exit would have. */
    g_autoptr(GString) text = g_string_new("stop\n");
    if (recording->options.leak_scan && !mp_ledger_is_paused(recording->ledger))
        mp_process_watch_each_image(stopping->watch, add_if_small, text);
    struct mp_mailbox_request message = {.body = {.kind = MP_REQUEST_SNAPSHOT, .snapshot.is_for_stop = true}};
    g_strlcpy(message.text, text->str, sizeof message.text);
    mp_snapshots_take(stopping->snapshots, mp_request_new(&message, 0, 0, finish, stopping));
}

static void announce_end(struct mp_control *control)
{
    uint32_t running = MP_SESSION_RUNNING;
    atomic_compare_exchange_strong(&control->state, &running, MP_SESSION_FINISHED);
    control->epoch++;
}

void mp_stopping_end(struct mp_stopping *stopping)
{
    struct mp_recording *recording = stopping->recording;
    mp_listener_tell_launcher(stopping->listener, MP_REQUEST_SYNC, mp_store_final_path(recording->store));
    announce_end(recording->control);
    g_autofree char *trouble = stopping->attachment ? mp_attachment_end(stopping->attachment) : NULL;
    if (stopping->attachment)
        mp_listener_tell_launcher(stopping->listener, MP_REQUEST_STOP, trouble ? trouble : "");
    for (struct mp_request *request; (request = g_queue_pop_head(&stopping->requests));)
        mp_request_answer(request, true, trouble);
}
