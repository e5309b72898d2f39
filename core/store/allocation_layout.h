/* What the packing and the unpacking of allocations must agree on. */
#ifndef MP_STORE_ALLOCATION_LAYOUT_H
#define MP_STORE_ALLOCATION_LAYOUT_H

#include "core/store/allocation_codec.h"

enum {
    MP_PACKED_ACCOUNT,
    MP_PACKED_SIZE,
    MP_PACKED_ADDRESS, /* in words */
    MP_PACKED_ADDRESS_REST,
    MP_PACKED_ALLOC, /* in ticks, which are steps of MP_TIME_GRID_NS */
    MP_PACKED_ALLOC_REST,
    MP_PACKED_CONTEXT,
    MP_PACKED_SHARED_COLUMNS,
    MP_PACKED_ID_GAP = MP_PACKED_SHARED_COLUMNS, /* survivors only: the freed rows fill the gaps */
    MP_PACKED_FREE = MP_PACKED_SHARED_COLUMNS,   /* freed rows only, as are the next */
    MP_PACKED_FREE_REST,
    MP_PACKED_FREE_CONTEXT, /* in format 2, the freeing thread's id xor the allocating one's */
    MP_PACKED_FREE_CALLERS,
};

static const struct mp_part_layout mp_allocation_layouts[MP_ALLOCATION_PARTS] = {
    [MP_SURVIVORS] = {MP_PACKED_ID_GAP + 1, MP_PACKED_ID_GAP + 1, {[MP_PACKED_ALLOC] = MP_COLUMN_NOISE}},
    [MP_FREED] = {MP_PACKED_FREE_CALLERS + 1,
                  MP_PACKED_FREE_CONTEXT + 1,
                  {[MP_PACKED_ALLOC] = MP_COLUMN_NOISE, [MP_PACKED_FREE] = MP_COLUMN_NOISE}},
};

enum { MP_PACKED_THREAD, MP_PACKED_ZONE, MP_PACKED_FRAME, MP_PACKED_ZONE_NODE };

static const struct mp_part_layout mp_context_layout = {.column_count = MP_PACKED_ZONE_NODE + 1,
                                                        .format_2_column_count = MP_PACKED_FRAME + 1};

/* A row mostly has the size of the last one of its account. Accounts share this many memories of it. */
enum { MP_ACCOUNT_SLOTS = 1024 };

/* A free within this many ticks of its allocation says nothing about when the next row is freed. */
enum { MP_BRIEF_LIFETIME_TICKS = 64 };

/*
 * An allocator hands out the neighbour of the last block of that size, or an address that it gave out a
 * moment ago. So an address's code is a short step, or else one of the recent addresses, or else a long step.
 */
enum { MP_WORD_BYTES = 8, MP_SIZE_CLASSES = 1024, MP_SHORT_STEPS = 64, MP_RECENT_ADDRESSES = 64 };

struct mp_address_memory {
    uint64_t last_by_size[MP_SIZE_CLASSES], recent[MP_RECENT_ADDRESSES];
};

static inline uint64_t *mp_last_of_size(struct mp_address_memory *memory, uint64_t size)
{
    return &memory->last_by_size[MIN((size + MP_WORD_BYTES - 1) / MP_WORD_BYTES, MP_SIZE_CLASSES - 1)];
}

static inline uint64_t *mp_recent_slot(struct mp_address_memory *memory, uint64_t words)
{
    return &memory->recent[(uint32_t)words * 0x9e3779b1U / (UINT32_MAX / MP_RECENT_ADDRESSES + 1)];
}

/* Without a branch, since no processor could predict it. */
static inline uint64_t mp_choose(bool condition, uint64_t if_true, uint64_t if_false)
{
    return if_false ^ ((if_true ^ if_false) & -(uint64_t)condition);
}

static inline uint64_t mp_address_code(struct mp_address_memory *memory, uint64_t size, uint64_t words)
{
    uint64_t step = mp_delta(mp_last_of_size(memory, size), words), *recent = mp_recent_slot(memory, words);
    uint64_t code =
        mp_choose(*recent == words, (uint64_t)(recent - memory->recent), step) + MP_RECENT_ADDRESSES;
    *recent = words;
    return mp_choose(step < MP_SHORT_STEPS, step, code);
}

static inline uint64_t mp_address_of_code(struct mp_address_memory *memory, uint64_t size, uint64_t code)
{
    _Static_assert(MP_SHORT_STEPS == MP_RECENT_ADDRESSES, "one offset serves both kinds of code");
    uint64_t *last = mp_last_of_size(memory, size), rest = code - MP_RECENT_ADDRESSES;
    uint64_t stepped = *last + mp_unzigzag(MIN(code, rest));
    uint64_t words =
        mp_choose(rest < MP_RECENT_ADDRESSES, memory->recent[rest % MP_RECENT_ADDRESSES], stepped);
    return *last = *mp_recent_slot(memory, words) = words;
}

#endif
