/* Requests that need the collector's answer. */
#ifndef MP_WIRE_MAILBOX_H
#define MP_WIRE_MAILBOX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "wire/requests.h"

struct mp_control;

enum mp_request_state { MP_REQUEST_FILLING, MP_REQUEST_POSTED, MP_REQUEST_TAKEN, MP_REQUEST_DONE };

enum { MP_MAILBOX_SLOTS = 32 };

struct mp_mailbox_request {
    _Atomic uint64_t claim; /* 0 while the slot is free; else a serial number << 32 | the sender's pid */
    _Atomic uint32_t state; /* a futex */
    struct mp_request_body body;
    char text[MP_REQUEST_TEXT_BYTES];
};

struct mp_mailbox {
    _Atomic uint32_t posted; /* a bit for each slot */
    struct mp_mailbox_request slots[MP_MAILBOX_SLOTS];
};

/* An empty request holding `text`, which may be NULL. NULL if the collector is gone. */
struct mp_mailbox_request *mp_mailbox_begin(struct mp_control *control, enum mp_request_kind kind,
                                            const char *text);

/* Waits for the answer. False if the collector is gone or refuses. */
bool mp_mailbox_send(struct mp_control *control, struct mp_mailbox_request *request);
void mp_mailbox_end(struct mp_mailbox_request *request);

/* All three steps, for a request that has only a pid and text. */
bool mp_mailbox_simple(struct mp_control *control, enum mp_request_kind kind, pid_t pid, const char *text);

#endif
