/* Our copy of a request from a process or a command. */
#ifndef MP_SESSION_REQUEST_H
#define MP_SESSION_REQUEST_H

#include <glib.h>

#include "wire/mailbox.h"

/* The way back to a sender. */
typedef void mp_answer_delivery(void *channel, const struct mp_request_body *body, const void *text,
                                size_t text_bytes);

struct mp_request {
    struct mp_request_body body; /* the answer carries it back */
    char *text;
    pid_t pid; /* the sending process, in our pid namespace; 0 for a command */
    mp_answer_delivery *deliver;
    void *channel;
};

/* `process` and `pid` are the sender's. */
struct mp_request *mp_request_new(const struct mp_mailbox_request *message, uint32_t process, pid_t pid,
                                  mp_answer_delivery *deliver, void *channel);

/*
 * Each request gets one answer, which frees it. Any thread may give it, also after the sender has gone on or
 * died. `text` may be NULL, and is cut to MP_REQUEST_TEXT_BYTES.
 */
void mp_request_answer(struct mp_request *request, bool granted, const char *text);

/* Grants it, with at most MP_REQUEST_TEXT_BYTES. */
void mp_request_answer_bytes(struct mp_request *request, const void *bytes, size_t size_bytes);

/* Grants it, with as many of `rows` from `body.read.first` on as fit, and frees those. */
void mp_request_answer_rows(struct mp_request *request, GArray *rows);

#endif
