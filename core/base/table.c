#include "core/base/table.h"

#include <glib.h>
#include <string.h>

enum { FIRST_CAPACITY = 4 };

/*
 * How full a table is, in percent, after it has grown and before it grows again. Every collision is a
 * mispredicted branch, so only a large table is filled well.
 */
struct fullness {
    uint64_t least, most;
};

static struct fullness fullness_for(uint32_t count)
{
    if (count < 2000)
        return (struct fullness){10, 25};
    return count < 50000 ? (struct fullness){22, 45} : (struct fullness){54, 74};
}

static void resize(struct mp_table *table, uint32_t capacity)
{
    struct mp_table old = *table;
    /* Fresh pages from calloc would fault twice: when a probe reads them, and when it is filled. */
    table->slots = memset(g_new(struct mp_slot, capacity), 0, capacity * sizeof *table->slots);
    table->capacity = capacity;
    table->max_count = (uint32_t)(capacity * fullness_for(table->count).most / 100);
    if (old.count)
        MP_TABLE_EACH (&old, slot)
            *mp_table_probe(table, slot->key) = *slot;
    g_free(old.slots);
}

void mp_table_init(struct mp_table *table)
{
    *table = (struct mp_table){0};
    resize(table, FIRST_CAPACITY);
}

void mp_table_destroy(struct mp_table *table)
{
    g_free(table->slots);
    *table = (struct mp_table){0};
}

static uint32_t roomy_capacity(const struct mp_table *table)
{
    return FIRST_CAPACITY + (uint32_t)(table->count * UINT64_C(100) / fullness_for(table->count).least);
}

void mp_table_grow(struct mp_table *table)
{
    resize(table, roomy_capacity(table));
}

void mp_table_filter(struct mp_table *table, mp_slot_test *keeps, void *data)
{
    MP_TABLE_EACH (table, slot) {
        if (!keeps(slot, data)) {
            slot->key = 0;
            table->count--;
        }
    }
    resize(table, roomy_capacity(table));
}

void mp_table_shrink(struct mp_table *table)
{
    if (roomy_capacity(table) < table->capacity - table->capacity / 4)
        resize(table, roomy_capacity(table));
}
