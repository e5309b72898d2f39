#include "core/collector/ledger/verdict_table.h"

#include <stdlib.h>

struct kept_verdict {
    uint64_t address;
    uint32_t short_id; /* tells apart tracked blocks at one address */
    struct mp_verdict verdict;
};

struct mp_verdict_table *mp_verdict_table_new(void)
{
    struct mp_verdict_table table = {.unreachable = g_array_new(false, false, sizeof(struct kept_verdict)),
                                     .is_sorted = true};
    return g_memdup2(&table, sizeof table);
}

void mp_verdict_table_free(void *table)
{
    g_array_unref(((struct mp_verdict_table *)table)->unreachable);
    g_free(table);
}

static int compare_blocks(const void *left, const void *right)
{
    const struct kept_verdict *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return a->short_id < b->short_id ? -1 : a->short_id > b->short_id;
}

void mp_verdict_table_add(struct mp_verdict_table *table, const struct mp_slot *slot,
                          struct mp_verdict verdict)
{
    GArray *list = table->unreachable;
    table->last_id = MAX(table->last_id, mp_block_id(&slot->block));
    if (verdict.kind == MP_LEAK_REACHABLE)
        return;
    struct kept_verdict kept = {slot->key, (uint32_t)mp_block_id(&slot->block), verdict};
    if (list->len && compare_blocks(&g_array_index(list, struct kept_verdict, list->len - 1), &kept) > 0)
        table->is_sorted = false;
    g_array_append_val(list, kept);
}

struct mp_verdict mp_verdict_table_get(struct mp_verdict_table *table, const struct mp_slot *slot)
{
    GArray *list = table->unreachable;
    if (!table->is_sorted)
        g_array_sort(list, compare_blocks);
    table->is_sorted = true;
    struct kept_verdict wanted = {.address = slot->key, .short_id = (uint32_t)mp_block_id(&slot->block)};
    const struct kept_verdict *kept =
        list->len ? bsearch(&wanted, list->data, list->len, sizeof wanted, compare_blocks) : NULL;
    return kept ? kept->verdict : (struct mp_verdict){MP_LEAK_REACHABLE, 0};
}

static void clear_last_snapshot(void *data)
{
    struct mp_last_snapshot *last = data;
    g_clear_pointer(&last->verdicts, mp_verdict_table_free);
    g_clear_pointer(&last->group_ids, g_array_unref);
}

void mp_last_snapshot_release(struct mp_last_snapshot *last)
{
    g_rc_box_release_full(last, clear_last_snapshot);
}
