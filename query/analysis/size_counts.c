#include "query/analysis/size_counts.h"

#include <glib.h>

#include "core/base/table.h"
#include "query/analysis/numbers.h"

/* The table spreads keys that step as addresses do, and has no key 0. */
enum { KEY_STEP = 16 };

struct mp_size_counts {
    struct mp_table table;
};

mp_size_counts *mp_size_counts_new(void)
{
    mp_size_counts *counts = g_new(mp_size_counts, 1);
    mp_table_init(&counts->table);
    return counts;
}

void mp_size_counts_free(mp_size_counts *counts)
{
    mp_table_destroy(&counts->table);
    g_free(counts);
}

void mp_size_counts_add(mp_size_counts *counts, int64_t size, int64_t count)
{
    uint64_t key = (uint64_t)size * KEY_STEP + 1;
    struct mp_slot *slot = mp_table_probe(&counts->table, key);
    if (slot->key)
        slot->number += (uint64_t)count;
    else
        mp_table_fill(&counts->table, slot, (struct mp_slot){.key = key, .number = (uint64_t)count});
}

static int smallest_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_slot *)left)->key, ((const struct mp_slot *)right)->key);
}

int64_t mp_size_counts_percentile(const mp_size_counts *counts, int percent)
{
    g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(struct mp_slot));
    uint64_t total = 0, seen = 0;
    MP_TABLE_EACH (&counts->table, slot) {
        g_array_append_val(sorted, *slot);
        total += slot->number;
    }
    g_array_sort(sorted, smallest_first);
    for (guint i = 0; i < sorted->len; i++) {
        seen += g_array_index(sorted, struct mp_slot, i).number;
        if ((int64_t)seen >= mp_percentile_rank((int64_t)total, percent))
            return (int64_t)(g_array_index(sorted, struct mp_slot, i).key / KEY_STEP);
    }
    return 0;
}

int64_t mp_size_counts_commonest(const mp_size_counts *counts)
{
    struct mp_slot best = {0};
    MP_TABLE_EACH (&counts->table, slot)
        if (!best.key || slot->number > best.number || (slot->number == best.number && slot->key < best.key))
            best = *slot;
    return (int64_t)(best.key / KEY_STEP);
}
