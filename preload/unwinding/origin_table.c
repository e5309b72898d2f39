#include "preload/unwinding/origin_table.h"

/* Every page in use costs a fault here and one in the collector, so the table starts small. */
enum { FIRST_SLOT_BITS = 11, GROWTH_BITS = 2 };

static void set_shift(struct mp_origin_table *table, int shift)
{
    table->shift = shift > table->least_shift ? (uint8_t)shift : table->least_shift;
    table->low_bits = ((uint64_t)MP_ORIGIN_WAYS << table->shift) - 1;
}

static size_t slots_in_use(const struct mp_origin_table *table)
{
    return (size_t)1 << (64 - table->shift);
}

void mp_origin_table_init(struct mp_origin_table *table, uint64_t *hashes, uint32_t slot_count)
{
    *table =
        (struct mp_origin_table){.hashes = hashes, .least_shift = (uint8_t)(64 - __builtin_ctz(slot_count))};
    set_shift(table, 64 - FIRST_SLOT_BITS);
}

uint32_t mp_origin_table_add(struct mp_origin_table *table, uint64_t hash)
{
    /* An origin cannot move, so those that are still in use will be sent again. */
    if (++table->added_count > slots_in_use(table) / 2 && table->shift > table->least_shift) {
        set_shift(table, table->shift - GROWTH_BITS);
        table->added_count = 0;
        memset(table->hashes, 0, slots_in_use(table) * sizeof *table->hashes);
    }
    uint32_t first = mp_origin_table_first_way(table, hash), way = 0;
    for (uint32_t i = 0; i < MP_ORIGIN_WAYS; i++)
        way += table->hashes[first + i] & 1;
    if (way == MP_ORIGIN_WAYS)
        way = (uint32_t)(mp_hash_mix(hash, table->added_count) >> 32) % MP_ORIGIN_WAYS;
    table->hashes[first + way] = hash | 1;
    return first + way;
}
