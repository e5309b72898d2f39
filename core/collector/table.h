/* A hash table from non-zero 64-bit keys, for live blocks and whatever else is looked up on every event. */
#ifndef MP_COLLECTOR_TABLE_H
#define MP_COLLECTOR_TABLE_H

#include <stddef.h>

#include "wire/arch.h"

struct mp_slot {
    uint64_t key; /* 0: empty */
    union {
        void *pointer;
        struct {
            uint64_t id_and_size; /* read through mp_block_id and mp_block_size */
            uint32_t size_low, account_id;
        };
    };
};

/* Emptier tables have fewer collisions, each of which is a mispredicted branch. */
enum mp_packing { MP_PACKING_USUAL, MP_PACKING_LOOSE, MP_PACKING_TIGHT };

struct mp_table {
    struct mp_slot *slots;
    uint32_t capacity, count, max_count;
    uint8_t packing; /* an enum mp_packing, from its next growth on */
};

void mp_table_init(struct mp_table *table);
void mp_table_destroy(struct mp_table *table);
void mp_table_grow(struct mp_table *table);

/* Gives back room that its entries do not need. */
void mp_table_shrink(struct mp_table *table);

MP_INLINE struct mp_slot *mp_table_home(const struct mp_table *table, uint64_t key)
{
    /* Addresses step by 16. Without that factor, the golden ratio spreads a run of them evenly. */
    uint64_t hash = (key >> 4 | key << 60) * UINT64_C(0x9e3779b97f4a7c15);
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

/* Ids and sizes have 48 bits each. */
MP_INLINE struct mp_slot mp_block(uint64_t address, uint64_t id, uint64_t size, uint32_t account_id)
{
    return (struct mp_slot){.key = address,
                            .id_and_size = id << 16 | size >> 32,
                            .size_low = (uint32_t)size,
                            .account_id = account_id};
}

MP_INLINE uint64_t mp_block_id(const struct mp_slot *block)
{
    return block->id_and_size >> 16;
}

MP_INLINE uint64_t mp_block_size(const struct mp_slot *block)
{
    return (block->id_and_size & 0xffff) << 32 | block->size_low;
}

#endif
