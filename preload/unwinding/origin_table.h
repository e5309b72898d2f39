/* The origins that the collector knows for one ring, by their hashes. An origin's place here is its slot. */
#ifndef MP_PRELOAD_UNWINDING_ORIGIN_TABLE_H
#define MP_PRELOAD_UNWINDING_ORIGIN_TABLE_H

#include "wire/hash.h"

enum { MP_ORIGIN_WAYS = 4 };

/*
 * A slot's place tells the high bits of its hash. In their stead it holds those of the origin that came two
 * after it the last time.
 */
struct mp_origin_table {
    uint64_t *hashes;  /* made odd; even in a free slot */
    uint64_t low_bits; /* those of a hash that its slot holds */
    uint8_t shift;     /* from a hash to a slot: only so many are in use as have been needed */
    uint8_t least_shift;
    uint32_t added_count, last_slots[2];
};

/* `hashes` is zeroed, and `slot_count` a power of two. */
void mp_origin_table_init(struct mp_origin_table *table, uint64_t *hashes, uint32_t slot_count);

MP_INLINE uint64_t mp_origin_hash(uint64_t tags_hash, uint64_t stack_hash)
{
    return mp_hash_mix(tags_hash, stack_hash);
}

MP_INLINE uint32_t mp_origin_table_first_way(const struct mp_origin_table *table, uint64_t hash)
{
    return (uint32_t)(hash >> table->shift) & -MP_ORIGIN_WAYS;
}

MP_INLINE void mp_origin_table_prefetch(const struct mp_origin_table *table, uint64_t hash)
{
    __builtin_prefetch(table->hashes + mp_origin_table_first_way(table, hash));
}

/* Whether a slot that may be that of `hash` is so. */
MP_INLINE bool mp_origin_table_holds(const struct mp_origin_table *table, uint32_t slot, uint64_t hash)
{
    return !((table->hashes[slot] ^ (hash | 1)) & table->low_bits);
}

/* Origins with one hash count as one. It does not branch on the way, which cannot be predicted. */
MP_INLINE bool mp_origin_table_find(const struct mp_origin_table *table, uint64_t hash, uint32_t *slot)
{
    uint32_t first = mp_origin_table_first_way(table, hash), way = 0;
    const uint64_t *ways = table->hashes + first;
#pragma GCC unroll 4
    for (uint32_t i = 1; i < MP_ORIGIN_WAYS; i++)
        way |= i * ((uint32_t)ways[i] == (uint32_t)(hash | 1));
    *slot = first + way;
    return mp_origin_table_holds(table, *slot, hash);
}

/*
 * A large table misses the cache, but origins often come in the same order again. So this notes that `hash`,
 * at `slot`, has come now, and fetches the origin that is likely to come after the next. The next itself
 * often comes sooner than memory can answer.
 */
MP_INLINE void mp_origin_table_look_ahead(struct mp_origin_table *table, uint64_t hash, uint32_t slot)
{
    uint64_t *earlier = &table->hashes[table->last_slots[1]];
    *earlier = (*earlier & table->low_bits) | (hash & ~table->low_bits);
    table->last_slots[1] = table->last_slots[0];
    table->last_slots[0] = slot;
    mp_origin_table_prefetch(table, table->hashes[slot]);
}

/* Gives a slot to a hash that has none. Other origins may lose theirs. */
uint32_t mp_origin_table_add(struct mp_origin_table *table, uint64_t hash);

#endif
