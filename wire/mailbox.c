#include "wire/mailbox.h"

#include <string.h>

#include "wire/clock.h"
#include "wire/control.h"
#include "wire/futex.h"
#include "wire/text.h"

struct mp_mailbox_request *mp_mailbox_begin(struct mp_control *control, enum mp_request_kind kind,
                                            const char *text)
{
    uint64_t claim = mp_monotonic_ns() << 32 | (uint32_t)getpid();
    while (mp_collector_is_running(control)) {
        for (int i = 0; i < MP_MAILBOX_SLOTS; i++) {
            struct mp_mailbox_request *request = &control->mailbox.slots[i];
            uint64_t unclaimed = 0;
            if (!atomic_compare_exchange_strong(&request->claim, &unclaimed, claim))
                continue;
            memset(&request->body, 0, sizeof request->body);
            request->body.kind = kind;
            MP_JOIN(request->text, text ? text : "");
            return request;
        }
        mp_sleep_us(200);
    }
    return NULL;
}

bool mp_mailbox_send(struct mp_control *control, struct mp_mailbox_request *request)
{
    request->state = MP_REQUEST_POSTED;
    control->mailbox.posted |= UINT32_C(1) << (request - control->mailbox.slots);
    mp_collector_wake(control);
    for (uint32_t state; (state = request->state) == MP_REQUEST_POSTED || state == MP_REQUEST_TAKEN;) {
        if (!mp_collector_is_running(control))
            break;
        mp_futex_wait(&request->state, state, MP_PATIENCE_US);
    }
    return request->state == MP_REQUEST_DONE && !request->body.refused;
}

void mp_mailbox_end(struct mp_mailbox_request *request)
{
    request->state = MP_REQUEST_FILLING;
    request->claim = 0;
}

bool mp_mailbox_simple(struct mp_control *control, enum mp_request_kind kind, pid_t pid, const char *text)
{
    struct mp_mailbox_request *request = mp_mailbox_begin(control, kind, text);
    if (!request)
        return false;
    request->body.pid = pid;
    bool answered = mp_mailbox_send(control, request);
    mp_mailbox_end(request);
    return answered;
}
