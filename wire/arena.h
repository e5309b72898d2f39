/*
 * The arena: the memory that a program, and the children that it forks, share with the collector. It is one
 * huge, sparse memfd. A process takes segments from it as it needs them, with no descriptor and without
 * asking, so that works in any sandbox, as any user, and while the collector is stopped.
 */
#ifndef MP_WIRE_ARENA_H
#define MP_WIRE_ARENA_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/requests.h"

enum {
    MP_ARENA_UNIT_BYTES = 64 << 10,
    MP_ARENA_WORDS = 1 << 15,
    MP_SEGMENT_MAX_UNITS = 64, /* its bits in `taken` are in one word */
    MP_LATE_MODULES = 256,
    MP_FIRST_LATE_MODULE_ID = (1 << 16) - MP_LATE_MODULES,
};

#define MP_ARENA_MAX_BYTES ((uint64_t)MP_ARENA_WORDS * MP_SEGMENT_MAX_UNITS * MP_ARENA_UNIT_BYTES)

/* Where a segment is: its first unit * MP_SEGMENT_MAX_UNITS + its units - 1. Never 0. */
typedef uint32_t mp_segment_id;

/* A module that a process met while the collector did not answer. The collector opens it later. */
struct mp_late_module {
    struct mp_module_mark mark;
    char name[1000];
};

struct mp_arena_header {
    _Atomic mp_segment_id newest; /* heads the list of segments that the collector has yet to see */
    _Atomic uint32_t late_module_count;
    alignas(64) _Atomic uint64_t taken[MP_ARENA_WORDS]; /* a bit for each unit */
    struct mp_late_module late_modules[MP_LATE_MODULES];
};

enum { MP_ARENA_HEADER_UNITS = (sizeof(struct mp_arena_header) - 1) / MP_ARENA_UNIT_BYTES + 1 };

/* They differ in many bits, so that an overwritten header is noticed. */
enum mp_segment_kind {
    MP_SEGMENT_PROCESS = 0x636f7270,
    MP_SEGMENT_RINGS = 0x676e6972,
    MP_SEGMENT_RESERVE = 0x76736572
};

/* The start of every segment. A struct mp_member_record, or the rings, come after it. */
struct mp_segment_header {
    alignas(64) uint32_t kind;
    mp_segment_id older;   /* in the list of new segments */
    mp_segment_id process; /* for rings: whose they are */
    uint32_t ring_count, ring_bytes, slot_count;
};

/* One process's view of an arena. */
struct mp_arena {
    struct mp_arena_header *header;
    char *anchor;       /* one inaccessible page, from which mappings grow; NULL while it moves */
    char *spare_anchor; /* for a child that was forked at such a moment */
    uint64_t size_bytes;
};

static inline size_t mp_segment_bytes(mp_segment_id id)
{
    return (size_t)(id % MP_SEGMENT_MAX_UNITS + 1) * MP_ARENA_UNIT_BYTES;
}

static inline uint64_t mp_segment_offset(mp_segment_id id)
{
    return (uint64_t)(id / MP_SEGMENT_MAX_UNITS) * MP_ARENA_UNIT_BYTES;
}

/* Maps all of a memfd, or its start, where no core dump takes it. NULL sets errno. */
void *mp_shared_map(int fd, size_t size_bytes, int protection);
void mp_shared_unmap(void *memory, size_t size_bytes);

/* The descriptor is not needed afterwards. */
bool mp_arena_open(struct mp_arena *arena, int fd, uint64_t size_bytes);
void mp_arena_close(struct mp_arena *arena);

/* Only one thread at a time may call these two. A forked child does not inherit the mapping. */

/* A new, zeroed segment of at least `size_bytes`. NULL if the arena or the address space is full. */
struct mp_segment_header *mp_arena_take(struct mp_arena *arena, size_t size_bytes, mp_segment_id *id);

/* NULL if the id is impossible, or the address space is full. */
struct mp_segment_header *mp_arena_map(struct mp_arena *arena, mp_segment_id id);

/* Puts a segment whose header is filled on the collector's list. */
void mp_arena_publish(struct mp_arena *arena, struct mp_segment_header *segment, mp_segment_id id);

/* Unmaps a segment that nobody uses any more, and frees its memory and its place. */
void mp_arena_give_back(struct mp_arena *arena, struct mp_segment_header *segment, mp_segment_id id);

#endif
