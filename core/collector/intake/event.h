/* What passes from the rings to the ledger: checked, in order of time, and in the collector's own memory. */
#ifndef MP_COLLECTOR_EVENT_H
#define MP_COLLECTOR_EVENT_H

#include "wire/ring.h"

struct mp_origin;
struct mp_process;
struct mp_thread;

/* A ring, as the ledger sees it. */
struct mp_event_source {
    struct mp_process *process;
    struct mp_thread *thread; /* whichever owns the ring at present */
};

/* Beyond enum mp_record_kind. */
enum { MP_EVENT_CORRUPT = MP_RECORD_KIND_MASK + 1 };

struct mp_note {
    enum mp_note_kind kind;
    uint64_t values[MP_NOTE_VALUES];
    struct mp_origin *origin; /* of a note that has a stack; may be NULL */
    char text[];              /* valid UTF-8 */
};

struct mp_event {
    uint64_t time_ns;
    uint64_t kind : 16, size : 48;
    struct mp_event_source *source;
    uint64_t value; /* the record's second word: an address or a token */
    union {
        struct mp_origin *origin;
        struct mp_origin *const *origin_slot; /* only while it is being read */
        struct mp_note *note;                 /* the ledger frees it */
    };
};

#endif
