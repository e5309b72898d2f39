/* A process's requests that need the collector's answer. */
#ifndef MP_WIRE_MAILBOX_H
#define MP_WIRE_MAILBOX_H

#include <stdalign.h>
#include <stdatomic.h>

#include "wire/requests.h"

/* Any other value means that a slot is idle. These are far from what a wild write leaves. */
enum mp_request_state {
    MP_REQUEST_POSTED = 0x74736f70,
    MP_REQUEST_TAKEN = 0x656b6174,
    MP_REQUEST_DONE = 0x656e6f64
};

enum { MP_MAILBOX_SLOTS = 6 };

struct mp_mailbox_request {
    struct mp_request_body body;
    char text[MP_REQUEST_TEXT_BYTES];
};

struct mp_mailbox {
    alignas(64) _Atomic uint32_t states[MP_MAILBOX_SLOTS]; /* futexes */
    uint32_t serials[MP_MAILBOX_SLOTS]; /* the order of posting, for senders that went on without an answer */
    struct mp_mailbox_request slots[MP_MAILBOX_SLOTS];
};

#endif
