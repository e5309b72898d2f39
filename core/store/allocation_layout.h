/* What the packing and the unpacking of allocations must agree on. */
#ifndef MP_STORE_ALLOCATION_LAYOUT_H
#define MP_STORE_ALLOCATION_LAYOUT_H

#include "core/store/allocation_codec.h"

enum {
    MP_PACKED_ACCOUNT,
    MP_PACKED_SIZE,
    MP_PACKED_ADDRESS,
    MP_PACKED_ALLOC,
    MP_PACKED_CONTEXT,
    MP_PACKED_SHARED_COLUMNS,
    MP_PACKED_ID_GAP = MP_PACKED_SHARED_COLUMNS, /* survivors only: the freed rows fill the gaps */
    MP_PACKED_FREE = MP_PACKED_SHARED_COLUMNS,   /* freed rows only, as is the next */
    MP_PACKED_FREE_THREAD,
};

static const struct mp_part_layout mp_allocation_layouts[MP_ALLOCATION_PARTS] = {
    [MP_SURVIVORS] = {MP_PACKED_ID_GAP + 1, {[MP_PACKED_ALLOC] = MP_COLUMN_NOISE}},
    [MP_FREED] = {MP_PACKED_FREE_THREAD + 1,
                  {[MP_PACKED_ALLOC] = MP_COLUMN_NOISE, [MP_PACKED_FREE] = MP_COLUMN_NOISE}},
};

enum { MP_PACKED_THREAD, MP_PACKED_ZONE, MP_PACKED_FRAME, MP_PACKED_CONTEXT_COLUMNS };

static const struct mp_part_layout mp_context_layout = {.column_count = MP_PACKED_CONTEXT_COLUMNS};

/* A row resembles the last one of its account. Accounts share this many memories of it. */
enum { MP_ACCOUNT_SLOTS = 1024 };

/* A free within this many ticks of its allocation says nothing about when the next row is freed. */
enum { MP_BRIEF_LIFETIME_TICKS = 64 };

/* Swaps the expected value with 0. It is its own inverse. */
static inline uint64_t mp_swap_with_zero(uint64_t value, uint64_t expected)
{
    return value ^ (expected & -(uint64_t)((value == expected) | (value == 0)));
}

/* Rotated, so that the alignment takes no room. */
static inline uint64_t mp_address_words(uint64_t address)
{
    return address >> 3 | address << 61;
}

static inline uint64_t mp_words_to_address(uint64_t words)
{
    return words << 3 | words >> 61;
}

#endif
