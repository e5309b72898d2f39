/* Decodes one ring. The program may have overwritten it, so each word is read once and checked. */
#ifndef MP_COLLECTOR_RING_READER_H
#define MP_COLLECTOR_RING_READER_H

#include "core/collector/intake/arenas.h"
#include "core/collector/intake/event.h"
#include "core/collector/intake/origins.h"
#include "core/collector/intake/timebase.h"

/* What a ring's records can refer to outside it. */
struct mp_ring_owner {
    struct mp_segment *(*take_reserve)(struct mp_ring_owner *owner,
                                       mp_segment_id id);                      /* NULL if not found yet */
    uint32_t (*open_late_module)(struct mp_ring_owner *owner, uint32_t index); /* returns its id */
};

struct mp_ring_reader {
    struct mp_event_source source;
    struct mp_ring *ring;
    uint32_t ring_bytes, slot_count;
    uint64_t position, written;
    uint64_t next_stamp; /* of the first unread event, after a call that returned true */
    struct mp_origin **slots;
    uint64_t origin_count; /* of those that it has sent */
    uint64_t position_at_unmapping, position_at_trimming, position_at_idle_check;
    struct mp_ring_owner *owner; /* may be NULL */
    struct mp_segment *reserve;  /* NULL unless `ring` is one */
    struct {
        struct mp_ring *ring;
        uint64_t position;
        uint32_t ring_bytes;
    } home;
    bool has_all_pages;
    bool introduced; /* it has said which thread it belongs to */
    bool corrupt;    /* from then on, its records are thrown away */
    bool corruption_told;
    uint32_t
        last_stack[1 + MP_MAX_FRAMES]; /* for each depth, the stack of the last origin record up to there */
};

/* What all readers share during one pass over the rings. */
struct mp_ring_pass {
    struct mp_timebase *timebase;
    struct mp_origins *origins;
    struct mp_event *next, *end; /* room for events */
};

void mp_ring_reader_init(struct mp_ring_reader *reader, struct mp_process *process, struct mp_ring *ring,
                         uint32_t ring_bytes, uint32_t slot_count);
void mp_ring_reader_destroy(struct mp_ring_reader *reader);

/* Notes how far the thread has written. True if there is an event to read. */
bool mp_ring_reader_look(struct mp_ring_reader *reader, struct mp_ring_pass *pass);

/* Reads events stamped up to `last_stamp`, while there is room. True if any remain. */
bool mp_ring_reader_read(struct mp_ring_reader *reader, struct mp_ring_pass *pass, uint64_t last_stamp);

/* Gives the room of what has been read back to the thread. */
void mp_ring_reader_release(struct mp_ring_reader *reader);

/* Drops the ring's pages from our own resident size, if any were read. They keep their contents. */
void mp_ring_reader_unmap(struct mp_ring_reader *reader);

#endif
