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

enum mp_record_kind {
    MP_RECORD_ALLOC = 1,    /* address; size << 16 | origin slot */
    MP_RECORD_TRACK_ALLOC,  /* the same, from the program's own allocator */
    MP_RECORD_RESIZE_END,   /* the same; address 0 if the old block went and no recorded one came */
    MP_RECORD_FREE,         /* address */
    MP_RECORD_RESIZE_BEGIN, /* the old address */
    MP_RECORD_ZONE_BEGIN,   /* token << 32 | the site's name id */
    MP_RECORD_ZONE_END,     /* token */
    MP_RECORD_ORIGIN,       /* struct mp_origin_record; it has no stamp */
    MP_RECORD_NOTE,         /* struct mp_note_record */
    MP_RECORD_LAP_END,      /* one word, with no stamp: the next record is at the ring's start */
};

enum {
    MP_RECORD_KIND_MASK = (1 << MP_STAMP_SHIFT) - 1,
    MP_SLOT_BITS = 16,
    MP_MAX_DEPTH = 256,
    MP_MAX_WRAPPER_FRAMES = 64,
    MP_MAX_FRAMES = MP_MAX_DEPTH + MP_MAX_WRAPPER_FRAMES,
    MP_MAX_TEXT_BYTES = 8192,
    MP_NOTE_VALUES = 4,
    MP_RING_RESERVE_BYTES = MP_MAX_TEXT_BYTES + 3968, /* the most that a thread writes at once */
    MP_MODULE_SHIFT = 48,
};

/* The pool of a block that no scope or rule claims. An explicit jemalloc arena n is MP_FLAVOR_ARENA + n. */
enum { MP_FLAVOR_HEAP, MP_FLAVOR_ALIGNED, MP_FLAVOR_ARENA };

/* Says what a slot stands for in this ring's later allocations. */
struct mp_origin_record {
    uint64_t head;
    uint16_t slot, frame_count;
    uint16_t pool; /* a name id, or 0 */
    uint16_t flavor;
    uint64_t frames[]; /* module id << MP_MODULE_SHIFT | address in that module */
};

enum mp_note_kind {
    MP_NOTE_THREAD,      /* a thread takes over the ring: tid, whether it is a signal handler's; text: name */
    MP_NOTE_THREAD_NAME, /* tid (0: the writer); text */
    MP_NOTE_RESIZE_FAILED,   /* the block of the last MP_RECORD_RESIZE_BEGIN lives on */
    MP_NOTE_TAG,             /* address, pool */
    MP_NOTE_TRACK_FREE,      /* address, pool */
    MP_NOTE_TRACK_DISCARD,   /* pool */
    MP_NOTE_ZONE_NAME,       /* token; text */
    MP_NOTE_ZONE_TEXT,       /* token; text */
    MP_NOTE_ZONE_VALUE,      /* token, value */
    MP_NOTE_ZONE_COLOR,      /* token, colour */
    MP_NOTE_FRAME,           /* set (0 for the main one), enum memprof_frame_edge */
    MP_NOTE_MESSAGE,         /* colour; text */
    MP_NOTE_PLOT,            /* name, the bits of a double */
    MP_NOTE_PROBLEM,         /* enum mp_shim_problem; text: the detail */
    MP_NOTE_GPU_CREATE,      /* context, the bits of a double (ns a tick), valid bits; text: name */
    MP_NOTE_GPU_NAME,        /* context; text */
    MP_NOTE_GPU_CALIBRATE,   /* context, ticks, CLOCK_MONOTONIC */
    MP_NOTE_GPU_BEGIN,       /* zone, context, stream, colour; text: name */
    MP_NOTE_GPU_END,         /* zone */
    MP_NOTE_GPU_TIMES,       /* zone, start ticks, end ticks */
    MP_NOTE_GPU_DROP,        /* zone */
    MP_NOTE_MAP,             /* address, size, stamp, enum mp_mapping_kind << MP_SLOT_BITS | origin slot */
    MP_NOTE_UNMAP,           /* the same, for what was mapped before the stamp */
    MP_NOTE_FORKING,         /* a number for the fork, unique in the session */
    MP_NOTE_FORKED,          /* from the child: that number */
    MP_NOTE_ALLOCATOR_STATS, /* by enum mp_allocator_stat; UINT64_MAX where it has no such figure */
    MP_NOTE_KINDS
};

enum mp_mapping_kind {
    MP_MAPPING_ANONYMOUS,
    MP_MAPPING_SHARED, /* to unmap: the whole System V segment at that address */
    MP_MAPPING_FILE,
    MP_MAPPING_BREAK,
    MP_MAPPING_MOVED, /* both halves of an mremap: the new mapping is of the old one's kind */
    /* These have no origin. */
    MP_MAPPING_SHIM,
    MP_MAPPING_RINGS, /* which no child inherits */
    MP_MAPPING_KINDS
};

enum mp_allocator_stat { MP_STAT_ALLOCATED, MP_STAT_ACTIVE, MP_STAT_RESIDENT, MP_STAT_RETAINED };

enum mp_shim_problem {
    MP_PROBLEM_NULL_NAME,
    MP_PROBLEM_LONG_TEXT,
    MP_PROBLEM_LIMIT,
    MP_PROBLEM_UNSEEN_LIBRARY,
    MP_SHIM_PROBLEMS
};

/* Any event that is too rare to earn a record kind. */
struct mp_note_record {
    uint64_t head;
    uint32_t kind, text_bytes;
    uint64_t values[MP_NOTE_VALUES];
    char text[]; /* padded to a whole word */
};

/*
 * A position is lap << 32 | byte offset. A hook that begins before the ring's size may run on into the
 * reserve behind it; the next one ends the lap.
 */
struct mp_ring {
    alignas(64) _Atomic uint64_t written;
    alignas(64) _Atomic uint64_t consumed;
    _Atomic uint32_t waiting; /* a futex: 1 while the thread waits for room */
    alignas(64) uint64_t words[];
};

#define MP_RING_LAP (UINT64_C(1) << 32)

_Static_assert(sizeof(struct mp_origin_record) == 16 && sizeof(struct mp_note_record) == 48 &&
                   sizeof(struct mp_ring) == 128,
               "new layout: raise MP_WIRE_VERSION");

/* From one ring of a segment to the next. A spare cache line lets the reader look a little past any record.
 */
static inline size_t mp_ring_stride(size_t ring_bytes)
{
    return sizeof(struct mp_ring) + ring_bytes + MP_RING_RESERVE_BYTES + 64;
}

static inline bool mp_gpu_clock_is_usable(double tick_ns, uint64_t valid_bits)
{
    return tick_ns >= 1e-6 && tick_ns <= 1e9 && valid_bits >= 1 && valid_bits <= 64;
}

static inline size_t mp_note_words(size_t text_bytes)
{
    return (sizeof(struct mp_note_record) + text_bytes + 7) / 8;
}

#endif
