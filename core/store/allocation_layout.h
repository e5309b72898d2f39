/* What the packing and the unpacking of allocations must agree on. */
#ifndef MP_STORE_ALLOCATION_LAYOUT_H
#define MP_STORE_ALLOCATION_LAYOUT_H

#include "core/store/allocation_codec.h"

enum {
    MP_PACKED_ACCOUNT, /* the step from the row before; in format 2, the id */
    MP_PACKED_SIZE,
    MP_PACKED_ADDRESS, /* in steps of MP_ADDRESS_GRID_BYTES */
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

/* Without a branch, since no processor could predict it. */
static inline uint64_t mp_choose(bool condition, uint64_t if_true, uint64_t if_false)
{
    return if_false ^ ((if_true ^ if_false) & -(uint64_t)condition);
}

/*
 * An allocator hands out an address that it gave for that size a moment ago, or else one near the last. So an
 * address's code says how many blocks of its class ago that was, or else it is a step from the last.
 */
enum { MP_ADDRESS_GRID_BYTES = 16, MP_SIZE_CLASSES = 128, MP_RECENT_ADDRESSES = 64 };

struct mp_address_memory {
    uint8_t latest[MP_SIZE_CLASSES]; /* its place in the ring of `recent` */
    uint64_t recent[MP_SIZE_CLASSES][MP_RECENT_ADDRESSES];
};

/* They are glibc's. The upper half is shared among all larger sizes. */
static inline unsigned mp_class_of_size(uint64_t size)
{
    uint64_t steps = (size + 7) / MP_ADDRESS_GRID_BYTES;
    return (steps | (steps >= MP_SIZE_CLASSES ? MP_SIZE_CLASSES / 2 : 0)) % MP_SIZE_CLASSES;
}

enum { MP_ADDRESS_HASH_BITS = 12 };

/* `places` says, for each hash, where an address may be in its ring. */
static inline uint64_t mp_address_code(struct mp_address_memory *memory, uint8_t *places, uint64_t size,
                                       uint64_t address)
{
    unsigned class = mp_class_of_size(size), latest = memory->latest[class];
    uint8_t *place = &places[(uint32_t)address * 0x9e3779b1U >> (32 - MP_ADDRESS_HASH_BITS)];
    uint64_t *recent = memory->recent[class];
    uint64_t code = mp_choose(recent[*place] == address, (latest - *place) % MP_RECENT_ADDRESSES,
                              mp_zigzag(address - recent[latest]) + MP_RECENT_ADDRESSES);
    latest = (latest + 1) % MP_RECENT_ADDRESSES;
    *place = memory->latest[class] = latest;
    recent[latest] = address;
    return code;
}

static inline uint64_t mp_address_of_code(struct mp_address_memory *memory, uint64_t size, uint64_t code)
{
    unsigned class = mp_class_of_size(size), latest = memory->latest[class];
    uint64_t *recent = memory->recent[class], is_step = -(uint64_t)(code >= MP_RECENT_ADDRESSES);
    uint64_t address = recent[(latest - (code & ~is_step)) % MP_RECENT_ADDRESSES] +
                       (mp_unzigzag(code - MP_RECENT_ADDRESSES) & is_step);
    latest = (latest + 1) % MP_RECENT_ADDRESSES;
    memory->latest[class] = latest;
    return recent[latest] = address;
}

#endif
