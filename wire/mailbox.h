/* Requests that need the collector's answer. */
#ifndef MP_WIRE_MAILBOX_H
#define MP_WIRE_MAILBOX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "wire/exit_state.h"

struct mp_control;

enum mp_request_kind {
    /* Answered at once. */
    MP_REQUEST_HELLO,       /* a process image begins; text: its program */
    MP_REQUEST_RINGS,       /* it has made more rings */
    MP_REQUEST_MODULE,      /* text: the loader's name for it */
    MP_REQUEST_SYMBOL,      /* text: a function of the module, which need not be exported */
    MP_REQUEST_EXPECT,      /* `pid` is about to exec; text: the program */
    MP_REQUEST_SPAWNED,     /* the same, but it may have said hello already */
    MP_REQUEST_EXEC_FAILED, /* takes back MP_REQUEST_EXPECT */
    /* Answered once every earlier event has been applied. */
    MP_REQUEST_FLUSH,
    MP_REQUEST_EXIT, /* the answer's text, if any, is for the user */
    MP_REQUEST_READ_ZONES,
    MP_REQUEST_READ_POOLS,
    MP_REQUEST_SYNC,
    MP_REQUEST_PAUSE,
    MP_REQUEST_RESUME,
    MP_REQUEST_MARK, /* text */
};

enum mp_request_state { MP_REQUEST_FILLING, MP_REQUEST_POSTED, MP_REQUEST_TAKEN, MP_REQUEST_DONE };

enum { MP_MAILBOX_SLOTS = 32, MP_REQUEST_TEXT_BYTES = 60 << 10 };

/* A segment of rings. */
struct mp_ring_segment {
    int32_t id;
    uint32_t ring_count, ring_bytes, slot_count;
};

struct mp_request_body {
    uint32_t kind;
    uint32_t process; /* the id that hello was answered with */
    pid_t pid;
    bool refused;
    union {
        struct {
            struct mp_ring_segment rings;
            pid_t parent_pid;
            bool forked;
            bool malloc_replaced; /* another malloc comes before the shim's */
            char allocator[64];
        } hello;
        struct mp_ring_segment rings;
        struct {
            uint64_t address; /* any address inside it */
            uint32_t id, first_range, range_count;
        } module;
        struct {
            uint64_t address; /* any address inside the module */
            uint64_t offset;  /* of the function from the module's load address; 0 if it has none */
        } symbol;
        struct {
            int32_t code;
            struct mp_exit_state state;
        } exit;
        struct {
            uint32_t first, total; /* the text holds as many rows from `first` on as fit */
        } read;
    };
};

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
