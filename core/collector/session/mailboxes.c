#include "core/collector/session/mailboxes.h"

#include <string.h>

#include "wire/futex.h"

struct mp_mailboxes {
    struct mp_recording *recording;
    struct mp_process_watch *watch;
    uint64_t claims_seen[MP_MAILBOX_SLOTS];
};

struct mp_mailboxes *mp_mailboxes_new(struct mp_recording *recording, struct mp_process_watch *watch)
{
    return g_memdup2(&(struct mp_mailboxes){.recording = recording, .watch = watch},
                     sizeof(struct mp_mailboxes));
}

static void deliver(void *channel, const struct mp_request_body *body, const void *text, size_t text_bytes)
{
    struct mp_mailbox_request *slot = channel;
    slot->body = *body;
    memcpy(slot->text, text, text_bytes);
    slot->state = MP_REQUEST_DONE;
    mp_futex_wake(&slot->state);
}

void mp_mailboxes_poll(struct mp_mailboxes *mailboxes, struct mp_requests *requests)
{
    struct mp_mailbox *mailbox = &mailboxes->recording->control->mailbox;
    uint32_t posted = mailbox->posted ? atomic_exchange(&mailbox->posted, 0) : 0;
    /* Deaths first: a request may come from a process that has already seen one. */
    mp_process_watch_poll(mailboxes->watch);
    for (; posted; posted &= posted - 1) {
        struct mp_mailbox_request *slot = &mailbox->slots[__builtin_ctz(posted)];
        uint32_t expected = MP_REQUEST_POSTED;
        if (!atomic_compare_exchange_strong(&slot->state, &expected, MP_REQUEST_TAKEN))
            continue;
        struct mp_request *request = g_new(struct mp_request, 1);
        *request = (struct mp_request){.body = slot->body, .deliver = deliver, .channel = slot};
        request->text = g_strndup(slot->text, strnlen(slot->text, sizeof slot->text));
        const struct mp_image *image = mp_process_watch_image(mailboxes->watch, request->body.process);
        request->pid = image ? image->pid : 0;
        mp_requests_take(requests, request);
    }
}

/* A sender can be killed at any step, also before it has an image. */
static bool is_abandoned(const struct mp_mailboxes *mailboxes, const struct mp_mailbox_request *slot,
                         pid_t sender)
{
    uint32_t state = slot->state, process = slot->body.process;
    if (state == MP_REQUEST_POSTED || state == MP_REQUEST_TAKEN)
        return false;
    return mp_has_exited(sender) ||
           (state == MP_REQUEST_DONE && process && !mp_process_watch_image(mailboxes->watch, process));
}

void mp_mailboxes_tidy(struct mp_mailboxes *mailboxes)
{
    struct mp_mailbox *mailbox = &mailboxes->recording->control->mailbox;
    for (int i = 0; i < MP_MAILBOX_SLOTS; i++) {
        struct mp_mailbox_request *slot = &mailbox->slots[i];
        uint64_t claim = slot->claim;
        bool overdue = claim && claim == mailboxes->claims_seen[i];
        mailboxes->claims_seen[i] = claim;
        if (slot->state == MP_REQUEST_POSTED)
            mailbox->posted |= UINT32_C(1) << i;
        else if (overdue && is_abandoned(mailboxes, slot, (pid_t)claim) && slot->claim == claim)
            mp_mailbox_end(slot);
    }
}

void mp_mailboxes_wake_all(struct mp_mailboxes *mailboxes)
{
    for (int i = 0; i < MP_MAILBOX_SLOTS; i++)
        mp_futex_wake(&mailboxes->recording->control->mailbox.slots[i].state);
}
