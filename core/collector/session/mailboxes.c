#include "core/collector/session/mailboxes.h"

#include <string.h>

struct slot {
    struct mp_segment *segment; /* it keeps the mailbox mapped */
    struct mp_mailbox *mailbox;
    int index;
};

static void deliver(void *channel, const struct mp_request_body *body, const void *text, size_t text_bytes)
{
    g_autofree struct slot *slot = channel;
    struct mp_mailbox *mailbox = slot->mailbox;
    mailbox->slots[slot->index].body = *body;
    memcpy(mailbox->slots[slot->index].text, text, text_bytes);
    mailbox->states[slot->index] = MP_REQUEST_DONE;
    mp_futex_wake(&mailbox->states[slot->index]);
    mp_segment_unref(slot->segment);
}

/* -1 if none is waiting. */
static int find_oldest(const struct mp_mailbox *mailbox)
{
    int oldest = -1;
    for (int i = 0; i < MP_MAILBOX_SLOTS; i++)
        if (mailbox->states[i] == MP_REQUEST_POSTED &&
            (oldest < 0 || (int32_t)(mailbox->serials[i] - mailbox->serials[oldest]) < 0))
            oldest = i;
    return oldest;
}

static struct mp_request *take(const struct mp_image *image, int index)
{
    struct mp_mailbox *mailbox = &image->member->record->mailbox;
    mailbox->states[index] = MP_REQUEST_TAKEN;
    struct slot slot = {mp_segment_ref(image->member->segment), mailbox, index};
    return mp_request_new(&mailbox->slots[index], image->process->identity.id, image->pid, deliver,
                          g_memdup2(&slot, sizeof slot));
}

static void take_module_request(struct mp_image *image, void *requests)
{
    const struct mp_mailbox *mailbox = &image->member->record->mailbox;
    int oldest = find_oldest(mailbox);
    if (oldest < 0 || mailbox->slots[oldest].body.kind != MP_REQUEST_MODULE)
        return;
    struct mp_request *request = take(image, oldest);
    /* The program may have written there since. */
    request->body.kind = MP_REQUEST_MODULE;
    mp_requests_take(requests, request);
}

void mp_mailboxes_take_module_requests(struct mp_process_watch *watch, struct mp_requests *requests)
{
    mp_process_watch_each_image(watch, take_module_request, requests);
}

/* The sender may have gone on to exec or to end, so the watch hears of that before it notices either. */
static void collect(struct mp_image *image, void *later)
{
    const struct mp_mailbox *mailbox = &image->member->record->mailbox;
    for (int count = 0, oldest; count < MP_MAILBOX_SLOTS && (oldest = find_oldest(mailbox)) >= 0; count++) {
        struct mp_request *request = take(image, oldest);
        uint32_t kind = request->body.kind;
        if (kind == MP_REQUEST_EXIT)
            mp_process_watch_note_exit(image, request->body.exit.code);
        if (kind == MP_REQUEST_EXPECT || kind == MP_REQUEST_SPAWNED || kind == MP_REQUEST_EXEC_FAILED) {
            mp_process_watch_expect(image, &request->body, request->text);
            mp_request_answer(request, true, NULL);
        } else {
            g_queue_push_tail(later, request);
        }
    }
}

void mp_mailboxes_poll(struct mp_members *members, struct mp_listener *listener,
                       struct mp_process_watch *watch, struct mp_requests *requests)
{
    GQueue later = G_QUEUE_INIT;
    for (struct mp_request *request; (request = mp_listener_take_request(listener));)
        g_queue_push_tail(&later, request);
    /* Taken first, so that what a new process's predecessor posted is in its mailbox by now. */
    g_autoptr(GPtrArray) new_members = mp_members_take_new(members);
    mp_process_watch_each_image(watch, collect, &later);
    for (guint i = 0; i < new_members->len; i++)
        collect(mp_process_watch_admit(watch, new_members->pdata[i]), &later);
    /* A request may come from one who has already seen a death. */
    mp_process_watch_poll(watch);
    for (struct mp_request *request; (request = g_queue_pop_head(&later));)
        mp_requests_take(requests, request);
}
