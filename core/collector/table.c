#include "core/collector/table.h"

#include <glib.h>

enum { FIRST_CAPACITY = 4 };

static void resize(struct mp_table *table, uint32_t capacity)
{
    struct mp_table old = *table;
    table->slots = g_new0(struct mp_slot, capacity);
    table->capacity = capacity;
    table->max_count = table->dense ? capacity - capacity / 4 - 1 : capacity / 2;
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
    return FIRST_CAPACITY + (table->dense ? table->count * 2 - table->count / 8 : table->count * 4);
}

void mp_table_grow(struct mp_table *table)
{
    resize(table, roomy_capacity(table));
}

void mp_table_shrink(struct mp_table *table)
{
    if (roomy_capacity(table) < table->capacity - table->capacity / 4)
        resize(table, roomy_capacity(table));
}
