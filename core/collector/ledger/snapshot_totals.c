#include "core/collector/ledger/snapshot_totals.h"

#include "core/store/estimate.h"

struct total {
    uint32_t account_id;
    struct mp_verdict verdict;
    bool is_tracked;
    struct mp_amount amount;
};

struct mp_snapshot_totals {
    GArray *list;
    struct mp_table indexes;
};

static uint64_t key_of(uint32_t account_id, struct mp_verdict verdict)
{
    return (uint64_t)account_id << 32 | (uint64_t)verdict.kind << 29 | verdict.group;
}

static void add(struct mp_snapshot_totals *totals, struct total more)
{
    if (!more.amount.count)
        return;
    uint64_t key = mp_table_spread(key_of(more.account_id, more.verdict));
    struct mp_slot *slot = mp_table_probe(&totals->indexes, key);
    if (slot->key) {
        mp_amount_add(&g_array_index(totals->list, struct total, slot->number).amount, more.amount);
        return;
    }
    mp_table_fill(&totals->indexes, slot, (struct mp_slot){.key = key, .number = totals->list->len});
    g_array_append_val(totals->list, more);
}

MP_INLINE struct mp_amount weight_of(const struct mp_block *block, uint64_t sample_bytes)
{
    uint64_t id = mp_block_id(block), size = mp_block_size(block);
    /* One without an id counts nowhere: see tracked.h. */
    if (!id)
        return (struct mp_amount){0};
    struct mp_estimate weight = sample_bytes ? mp_estimate_block(sample_bytes, id, size)
                                             : (struct mp_estimate){.count = 1, .bytes = size};
    return (struct mp_amount){.bytes = (int64_t)weight.bytes, .count = (int64_t)weight.count};
}

struct mp_snapshot_totals *mp_snapshot_totals_count(const struct mp_scan_job *job,
                                                    const struct mp_verdict *verdicts, uint64_t sample_bytes)
{
    struct mp_snapshot_totals *totals = g_new(struct mp_snapshot_totals, 1);
    totals->list = g_array_new(false, false, sizeof(struct total));
    mp_table_init(&totals->indexes);
    /* Most blocks are reachable, and are spared the search for their total. */
    g_autofree struct mp_amount *reachable = g_new0(struct mp_amount, job->accounts.count);
    for (uint32_t i = 0; i < job->block_count; i++) {
        const struct mp_block *block = &job->blocks[i].block;
        if (verdicts[i].kind == MP_LEAK_REACHABLE)
            mp_amount_add(&reachable[job->accounts.numbers[block->account_id]],
                          weight_of(block, sample_bytes));
        else
            add(totals,
                (struct total){block->account_id, verdicts[i], false, weight_of(block, sample_bytes)});
    }
    for (uint32_t i = 0; i < job->accounts.count; i++)
        add(totals, (struct total){job->accounts.list[i].id, {MP_LEAK_REACHABLE, 0}, false, reachable[i]});
    for (uint32_t i = 0; i < job->tracked_count; i++) {
        const struct mp_block *block = &job->tracked[i].block;
        add(totals,
            (struct total){block->account_id, verdicts[job->block_count + i], true, weight_of(block, 0)});
    }
    return totals;
}

void mp_snapshot_totals_free(struct mp_snapshot_totals *totals)
{
    g_array_unref(totals->list);
    mp_table_destroy(&totals->indexes);
    g_free(totals);
}

static int compare_totals(const void *left, const void *right)
{
    const struct total *a = left, *b = right;
    uint64_t first = key_of(a->account_id, a->verdict), second = key_of(b->account_id, b->verdict);
    return first < second ? -1 : first > second;
}

static void add_to_row(struct mp_snapshot_record *row, const struct total *total)
{
    row->blocks += total->amount.count;
    row->bytes += total->amount.bytes;
    if (total->verdict.kind == MP_LEAK_UNKNOWN)
        row->unknown_bytes += total->amount.bytes;
    if (total->verdict.kind == MP_LEAK_LOST || total->verdict.kind == MP_LEAK_INDIRECT) {
        row->lost_blocks += total->amount.count;
        row->lost_bytes += total->amount.bytes;
    }
}

void mp_snapshot_totals_write(struct mp_snapshot_totals *totals, struct mp_store *store,
                              struct mp_groups *groups, const GArray *group_ids,
                              struct mp_snapshot_record *row)
{
    GArray *list = totals->list;
    for (guint i = 0; i < list->len; i++) {
        struct mp_verdict *verdict = &g_array_index(list, struct total, i).verdict;
        verdict->group = g_array_index(group_ids, uint32_t, verdict->group);
    }
    /* Two of the scan's groups may be one of the capture's. */
    g_array_sort(list, compare_totals);
    row->blocks = row->bytes = row->lost_blocks = row->lost_bytes = row->unknown_bytes = 0;
    for (guint i = 0; i < list->len;) {
        struct total total = g_array_index(list, struct total, i++);
        while (i < list->len && compare_totals(&total, &g_array_index(list, struct total, i)) == 0)
            mp_amount_add(&total.amount, g_array_index(list, struct total, i++).amount);
        if (!total.is_tracked)
            add_to_row(row, &total);
        mp_groups_use(groups, total.verdict.group);
        MP_STORE(store, snapshot_total, .snapshot_id = row->id, .account_id = total.account_id,
                 .kind = mp_leak_kind_name(total.verdict.kind), .group_id = total.verdict.group,
                 .bytes = total.amount.bytes, .blocks = total.amount.count);
    }
}
