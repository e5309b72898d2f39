/* Notes: the events that are too rare to earn a record kind of their own. */
#ifndef MP_WIRE_NOTES_H
#define MP_WIRE_NOTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MP_MAX_TEXT_BYTES = 8192, MP_NOTE_VALUES = 4 };

enum mp_note_kind {
    MP_NOTE_THREAD,      /* a thread takes over the ring: tid, whether it is a signal handler's; text: name */
    MP_NOTE_THREAD_NAME, /* tid (0: the writer); text */
    MP_NOTE_RESIZE_FAILED,    /* the block of the last MP_RECORD_RESIZE_BEGIN lives on */
    MP_NOTE_TAG,              /* address, pool */
    MP_NOTE_TRACK_FREE,       /* address, pool, whether it has a stack, origin slot */
    MP_NOTE_TRACK_DISCARD,    /* pool, 0, and the same two */
    MP_NOTE_HOOKED_FREE,      /* as MP_NOTE_TRACK_FREE, with the pool 0 for the program's own malloc or new */
    MP_NOTE_HOOKED_RESIZING,  /* the same, before a call that may free the block */
    MP_NOTE_HOOKED_RESIZED,   /* the same, after one that has */
    MP_NOTE_LINKED_ALLOCATOR, /* enum mp_linked_fact, or'ed; text: its name, or nothing */
    MP_NOTE_ZONE_NAME,        /* token, whether the call counts under it; text */
    MP_NOTE_ZONE_TEXT,        /* token; text */
    MP_NOTE_ZONE_VALUE,       /* token, value */
    MP_NOTE_ZONE_COLOR,       /* token, colour */
    MP_NOTE_FRAME,            /* set (0 for the main one), enum memprof_frame_edge */
    MP_NOTE_FRAME_ON,         /* the function of --frame-on has been called */
    MP_NOTE_SWAP,             /* enum mp_swap, window */
    MP_NOTE_MESSAGE,          /* colour; text */
    MP_NOTE_PLOT,             /* name, the bits of a double */
    MP_NOTE_PROBLEM,          /* enum mp_shim_problem; text: the detail */
    MP_NOTE_GPU_CREATE,       /* context, ns a tick as a double, valid bits, whether by query; text: name */
    MP_NOTE_GPU_NAME,         /* context; text */
    MP_NOTE_GPU_CALIBRATE,    /* context, ticks, CLOCK_MONOTONIC */
    MP_NOTE_GPU_BEGIN,        /* zone, context, stream, colour; text: name */
    MP_NOTE_GPU_END,          /* zone */
    MP_NOTE_GPU_TIMES,        /* zone, start ticks, end ticks */
    MP_NOTE_GPU_DROP,         /* zone */
    MP_NOTE_MAP,              /* address, size, stamp, enum mp_mapping_kind << MP_SLOT_BITS | origin slot */
    MP_NOTE_UNMAP,            /* the same, for what was mapped before the stamp */
    MP_NOTE_FORKING,          /* a number for the fork, unique in the session */
    MP_NOTE_FORKED,           /* from the child: that number */
    MP_NOTE_ALLOCATOR_STATS,  /* by enum mp_allocator_stat; UINT64_MAX where it has no such figure */
    MP_NOTE_SUPPRESSIONS,     /* text: the next part of what __lsan_default_suppressions gave */
    MP_NOTE_ZONE_END_AT,      /* site: ends the innermost zone, if it began there */
    MP_NOTE_GPU_QUERY_BEGIN,  /* context, query, site, whether recording is paused */
    MP_NOTE_GPU_QUERY_END,    /* context, query: ends the innermost zone */
    MP_NOTE_GPU_QUERY_TIME,   /* context, query, ticks */
    MP_NOTE_FIBER,            /* its key, that of the thread's own stack, enum mp_switch_fact; text: name */
    MP_NOTE_KINDS
};

/* About a thread's switch to another fiber. They are or'ed. */
enum mp_switch_fact {
    MP_SWITCH_BEGINS = 1,  /* the fiber is new, so an earlier one with its key was abandoned */
    MP_SWITCH_ENDS = 2,    /* the one that was running has returned */
    MP_SWITCH_RENAMES = 4, /* there is no switch: what passed for the thread's own stack is this fiber */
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

/* About the allocators that have detours. */
enum mp_linked_fact {
    MP_LINKED_SERVES_MALLOC = 1,
    MP_LINKED_IS_KNOWN = 2,    /* the one that does */
    MP_LINKED_IS_PARTIAL = 4,  /* some calls of the program's own malloc or operator new are not seen */
    MP_LINKED_IS_ONLY_ONE = 8, /* the executable has its own operator new, and cannot reach malloc */
};

enum mp_allocator_stat { MP_STAT_ALLOCATED, MP_STAT_ACTIVE, MP_STAT_RESIDENT, MP_STAT_RETAINED };

/* Each one's name here, and its kind in the view `problems`. */
#define MP_SHIM_PROBLEM_KINDS(X) \
    X(NULL_NAME, "null_name") \
    X(LONG_TEXT, "long_text") \
    X(LIMIT, "limit") \
    X(UNBALANCED_POOL, "unbalanced_pool") \
    X(UNSEEN_LIBRARY, "unseen_library") \
    X(UNHOOKED_FUNCTION, "unhooked_function") \
    X(OWN_ALLOCATOR, "own_allocator")

#define MP_PROBLEM_AS_CONSTANT(name, kind) MP_PROBLEM_##name,
#define MP_PROBLEM_AS_KIND(name, kind) kind,

enum mp_shim_problem { MP_SHIM_PROBLEM_KINDS(MP_PROBLEM_AS_CONSTANT) MP_SHIM_PROBLEMS };

struct mp_note_record {
    uint64_t head;
    uint32_t kind, text_bytes;
    uint64_t values[MP_NOTE_VALUES];
    char text[]; /* padded to a whole word */
};

_Static_assert(sizeof(struct mp_note_record) == 48, "new layout: raise MP_WIRE_VERSION");

static inline bool mp_gpu_clock_is_usable(double tick_ns, uint64_t valid_bits)
{
    return tick_ns >= 1e-6 && tick_ns <= 1e9 && valid_bits >= 1 && valid_bits <= 64;
}

static inline size_t mp_note_words(size_t text_bytes)
{
    return (sizeof(struct mp_note_record) + text_bytes + 7) / 8;
}

#endif
