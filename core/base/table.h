/* A hash table from non-zero 64-bit keys, for whatever is looked up on every event. */
#ifndef MP_BASE_TABLE_H
#define MP_BASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#include "core/base/block.h"
#include "wire/hash.h"

/* A part of the address space, as the table of live blocks keeps it. */
struct mp_region {
    struct mp_bucket *buckets;
    uint32_t bucket_count;
    uint16_t count;
    bool is_shared; /* a copy of the table may have the same buckets */
};

struct mp_slot {
    uint64_t key; /* 0: empty */
    union {
        void *pointer;
        uint64_t number;
        struct mp_block block;
        struct mp_region region;
    };
};

struct mp_table {
    struct mp_slot *slots;
    uint32_t capacity, count, max_count;
};

void mp_table_init(struct mp_table *table);
void mp_table_destroy(struct mp_table *table);
void mp_table_grow(struct mp_table *table);

/* Gives back room that its entries do not need. */
void mp_table_shrink(struct mp_table *table);

/*
 * Drops the entries that fail a test, which must not use the table. Filling a new one in their order would
 * take quadratic time: they all hash to its start while it is small.
 */
typedef bool mp_slot_test(struct mp_slot *slot, void *data);
void mp_table_filter(struct mp_table *table, mp_slot_test *keeps, void *data);

MP_INLINE struct mp_slot *mp_table_home(const struct mp_table *table, uint64_t key)
{
    /* Addresses step by 16. Without that factor, the golden ratio spreads a run of them evenly. */
    uint64_t hash = (key >> 4 | key << 60) * MP_GOLDEN_RATIO;
    return table->slots + ((hash >> 32) * table->capacity >> 32);
}

MP_INLINE struct mp_slot *mp_table_next(const struct mp_table *table, struct mp_slot *slot)
{
    return MP_LIKELY(++slot != table->slots + table->capacity) ? slot : table->slots;
}

/* The key's slot, or else the empty one for mp_table_fill. */
MP_INLINE struct mp_slot *mp_table_probe(const struct mp_table *table, uint64_t key)
{
    struct mp_slot *slot = mp_table_home(table, key);
    while (slot->key != key && slot->key)
        slot = mp_table_next(table, slot);
    return slot;
}

/* Filling and removing move other entries. */
MP_INLINE void mp_table_fill(struct mp_table *table, struct mp_slot *slot, struct mp_slot entry)
{
    *slot = entry;
    if (MP_UNLIKELY(++table->count > table->max_count))
        mp_table_grow(table);
}

MP_INLINE void mp_table_remove(struct mp_table *table, struct mp_slot *hole)
{
    for (struct mp_slot *slot = mp_table_next(table, hole); slot->key; slot = mp_table_next(table, slot)) {
        /* Unsigned distances order the slots going round the table. */
        uintptr_t home = (uintptr_t)mp_table_home(table, slot->key);
        if ((uintptr_t)hole - home < (uintptr_t)slot - home) {
            *hole = *slot;
            hole = slot;
        }
    }
    hole->key = 0;
    table->count--;
}

#define MP_TABLE_EACH(table, slot) \
    for (struct mp_slot * (slot) = (table)->slots; (slot) != (table)->slots + (table)->capacity; (slot)++) \
        if ((slot)->key)

/* The hash suits addresses. This makes a key of any other value but 0, and keeps distinct ones apart. */
MP_INLINE uint64_t mp_table_spread(uint64_t value)
{
    value *= MP_GOLDEN_RATIO;
    return value ^ value >> 29;
}

#endif
