/*
 * One thread's ring of records. A record is 64-bit words, the first being its stamp and kind.
 *
 * A release is published before the real call, and an acquisition before the program sees the block. So
 * whatever an event depends on is in its ring before that event is stamped, and the collector may apply all
 * it can see up to any time already past, without asking what idle threads are doing.
 */
#ifndef MP_WIRE_RING_H
#define MP_WIRE_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/clock.h"
#include "wire/entry_points.h"
#include "wire/notes.h"

enum mp_record_kind {
    MP_RECORD_ALLOC = 1,       /* address; size << MP_SLOT_BITS | origin slot */
    MP_RECORD_TRACK_ALLOC,     /* the same, from the program's own allocator: see the entry point */
    MP_RECORD_RESIZE_END,      /* the same; address 0 if the old block went and no recorded one came */
    MP_RECORD_FREE_WITH_STACK, /* address; origin slot */
    MP_RECORD_FREE,            /* address */
    MP_RECORD_RESIZE_BEGIN,    /* the old address */
    MP_RECORD_ZONE_BEGIN,      /* token << 32 | mp_zone_stack_mark << 16 | the site's name id */
    MP_RECORD_ZONE_END,        /* token */
    MP_RECORD_TRACK_FREE,      /* pool << MP_POOL_SHIFT | address: the short form of the note of that name */
    MP_RECORD_HOOKED_FREE,     /* likewise */
    MP_RECORD_ORIGIN,          /* struct mp_origin_record; it has no stamp */
    MP_RECORD_NOTE,            /* struct mp_note_record */
    MP_RECORD_LAP_END,         /* one word, with no stamp: the next record is at the ring's start */
};

enum {
    MP_RECORD_KIND_MASK = (1 << MP_STAMP_SHIFT) - 1,
    MP_SLOT_BITS = 17,
    MP_SLOT_MASK = (1 << MP_SLOT_BITS) - 1,
    MP_MAX_DEPTH = 256,
    MP_MAX_WRAPPER_FRAMES = 64,
    MP_MAX_FRAMES = MP_MAX_DEPTH + MP_MAX_WRAPPER_FRAMES,
    MP_RING_MARGIN_BYTES = MP_MAX_TEXT_BYTES + 3968, /* the most that a thread writes at once */
    MP_MODULE_SHIFT = 48,
    MP_POOL_SHIFT = 48,
};

#define MP_ADDRESS_MASK ((UINT64_C(1) << MP_POOL_SHIFT) - 1)

static inline bool mp_is_zone_record(uint64_t kind)
{
    return kind - MP_RECORD_ZONE_BEGIN <= MP_RECORD_ZONE_END - MP_RECORD_ZONE_BEGIN;
}

/* Roughly where on its stack a zone begins, to tell zones of different stacks apart. */
static inline uint32_t mp_zone_stack_mark(uintptr_t sp)
{
    return (uint16_t)(sp >> 12);
}

/* Why a stack has no further frame. */
enum mp_stack_end {
    MP_STACK_WHOLE,       /* its thread or fiber began there */
    MP_STACK_NO_CALLERS,  /* it has `depth` useful frames, and no more were asked for */
    MP_STACK_TOO_DEEP,    /* there are more than MP_MAX_DEPTH */
    MP_STACK_WALK_FAILED, /* the caller could not be found */
};

/* Holds the place of a stack frame that is not the program's. */
#define MP_NO_FRAME UINT64_C(0)

/*
 * Says what a slot stands for in this ring's later records. Its stack is `frames`, innermost first, called
 * from the outermost `kept_count` frames of the stack in the ring's previous origin record.
 */
struct mp_origin_record {
    uint16_t kind; /* MP_RECORD_ORIGIN */
    uint16_t end;  /* an enum mp_stack_end */
    uint16_t kept_count, frame_count;
    uint32_t slot;
    uint16_t pool;     /* a name id, or 0 */
    uint16_t entry;    /* an enum mp_entry */
    uint64_t frames[]; /* module id << MP_MODULE_SHIFT | address in that module, or MP_NO_FRAME */
};

/*
 * A position is lap << 32 | byte offset. A hook that begins before the ring's size may run on into the
 * margin behind it; the next one ends the lap.
 */
struct mp_ring {
    alignas(64) _Atomic uint64_t written;
    _Atomic uint32_t successor; /* 0, or where the records go on after `written` */
    alignas(64) _Atomic uint64_t consumed;
    _Atomic uint32_t waiting;        /* a futex: 1 while the thread waits for room */
    _Atomic uint32_t trimming;       /* an enum mp_trimming */
    _Atomic uint32_t has_long_texts; /* for good, from before the first over MP_SHORT_TEXT_BYTES */
    alignas(64) uint64_t words[];
};

/*
 * The collector gives the pages of an idle ring back to the system. It asks, and raises the epoch, so that
 * the thread's next hook takes the slow path and refuses. Only a hook that had begun before can write
 * meanwhile, and the pages that it can reach stay.
 */
enum mp_trimming { MP_NOT_TRIMMING, MP_TRIMMING_ASKED, MP_TRIMMING_UNDER_WAY };
enum { MP_SHORT_TEXT_BYTES = 1024 };

/*
 * A new page of shared memory costs as much as a hundred events. So once a thread has written this much, it
 * wakes the collector, which gets the rest of its ring's pages from the system.
 */
enum { MP_BUSY_RING_BYTES = 128 << 10 };

#define MP_RING_LAP (UINT64_C(1) << 32)

/*
 * A thread whose ring is full while the collector is away goes on in a reserve ring, which is a segment of
 * its own, and then in further ones. Each is the `successor` of the one before, until the thread comes home
 * to its own ring. A session has only so many that the collector has not reached.
 */
enum { MP_RING_HOME = 1, MP_RESERVE_RING_BYTES = 1000 << 10, MP_MAX_UNREAD_RESERVES = 64 };

_Static_assert(sizeof(struct mp_origin_record) == 16 && sizeof(struct mp_ring) == 128,
               "new layout: raise MP_WIRE_VERSION");

/* From one ring of a segment to the next. A spare cache line lets the reader look past any record. */
static inline size_t mp_ring_stride(size_t ring_bytes)
{
    return sizeof(struct mp_ring) + ring_bytes + MP_RING_MARGIN_BYTES + 64;
}

#endif
