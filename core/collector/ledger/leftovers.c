#include "core/collector/ledger/leftovers.h"

#include "core/collector/ledger/inheritance.h"
#include "core/collector/ledger/tracked.h"
#include "core/collector/ledger/verdict_table.h"
#include "core/store/schema/capture.h"
#include "core/store/schema/snapshots.h"

enum { RECENT_ACCOUNTS = 256 };

struct account_share {
    struct mp_account *account;
    struct mp_amount amount;
};

/* What one process left. */
struct remains {
    uint32_t process_id;
    GArray *shares;
};

struct mp_leftovers {
    struct mp_heap *heap;
    struct mp_groups *groups;
    GHashTable *by_executable; /* the struct remains of the latest to end */
    /*
     * What the parent's scan said of the blocks that a child took over. It stands if the child runs another
     * program, as the child of a spawn does, which may outlast its parent by a moment.
     */
    GHashTable *by_heir;
};

/* The end of one process. */
struct settlement {
    struct mp_leftovers *leftovers;
    struct mp_process *process, *heir;
    struct mp_thread *any_thread; /* of the process */
    struct mp_verdict_table *earlier;
    const struct mp_last_snapshot *snapshot; /* NULL unless its verdicts are the final ones */
    GArray *shares;                          /* NULL if the capture ends with it */
    struct mp_table share_indexes;           /* by account id */
    uint64_t time_ns;
    bool implies_reachable; /* readers take a block without a verdict for reachable */
};

static void free_remains(void *data)
{
    struct remains *remains = data;
    for (guint i = 0; i < remains->shares->len; i++)
        g_array_index(remains->shares, struct account_share, i).account->pin_count--;
    g_array_unref(remains->shares);
    g_free(remains);
}

struct mp_leftovers *mp_leftovers_new(struct mp_heap *heap, struct mp_groups *groups)
{
    struct mp_leftovers leftovers = {heap, groups,
                                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_remains),
                                     g_hash_table_new_full(NULL, NULL, NULL, mp_verdict_table_free)};
    return g_memdup2(&leftovers, sizeof leftovers);
}

static bool is_in_snapshot(const struct settlement *end, const struct mp_block *block)
{
    const struct mp_last_snapshot *last = end->snapshot;
    if (!last || (!last->has_taken_over && mp_inheritance_covers(end->process->inheritance, block)))
        return false;
    /* What came after a snapshot that was taken as it died had only just been handed to the program. */
    return mp_block_id(block) <= last->verdicts->last_id || last->leak_scan;
}

/* `index` counts the process's heap blocks and then its tracked ones. False if the block has no verdict. */
static bool find_verdict(const struct settlement *end, const struct mp_slot *slot, size_t index,
                         struct mp_verdict *verdict)
{
    const struct mp_process *process = end->process;
    if (process->verdicts) {
        *verdict = process->verdicts[index];
        verdict->group = g_array_index(process->group_ids, uint32_t, verdict->group);
    } else if (is_in_snapshot(end, &slot->block)) {
        *verdict = mp_verdict_table_get(end->snapshot->verdicts, slot);
        verdict->group = g_array_index(end->snapshot->group_ids, uint32_t, verdict->group);
    } else if (end->earlier && mp_block_id(&slot->block) <= end->earlier->last_id) {
        *verdict = mp_verdict_table_get(end->earlier, slot);
    } else {
        return false;
    }
    return true;
}

static void pass_verdict_on(const struct settlement *end, const struct mp_slot *slot,
                            struct mp_verdict verdict)
{
    struct mp_verdict_table *kept = g_hash_table_lookup(end->leftovers->by_heir, end->heir);
    if (!kept)
        g_hash_table_insert(end->leftovers->by_heir, end->heir, kept = mp_verdict_table_new());
    mp_verdict_table_add(kept, slot, verdict);
}

/* False if the heir has freed the block. */
static bool take_from_inheritance(const struct settlement *end, const struct mp_slot *slot,
                                  const struct mp_account *account)
{
    const struct mp_process *heir = end->heir;
    if (account->kind == MP_ACCOUNT_TRACKED)
        return !g_hash_table_contains(heir->inheritance->released_tracked, (void *)slot->key) &&
               !mp_tracked_has_replaced(heir->tracked, account, slot->key);
    return mp_inheritance_take(heir->inheritance, slot) &&
           !mp_blocks_find(&heir->blocks, slot->key).account_id;
}

static void hand_over(const struct settlement *end, const struct mp_slot *slot,
                      const struct mp_account *account)
{
    struct mp_heap *heap = end->leftovers->heap;
    struct mp_process *heir = end->heir;
    heir->inheritance->has_taken_over = true;
    if (account->kind == MP_ACCOUNT_TRACKED) {
        mp_tracked_insert(heir->tracked, account, slot);
    } else {
        if (account->kind == MP_ACCOUNT_ADOPTED)
            mp_tracked_adopt(heap, heir, account, slot->key);
        mp_blocks_put(&heir->blocks, slot->key, slot->block);
        struct mp_amount weight = mp_heap_weight(heap, &slot->block);
        mp_process_lower(end->process, weight);
        mp_amount_add(&heir->held, weight);
        heir->inheritance->bytes -= weight.bytes;
    }
    mp_event_log_handover(&heap->log, mp_block_id(&slot->block), heir->identity.id, end->time_ns);
}

static void give_verdict(const struct settlement *end, const struct mp_block *block,
                         struct mp_account *account, struct mp_verdict verdict)
{
    struct mp_heap *heap = end->leftovers->heap;
    struct mp_amount weight = mp_heap_weight(heap, block);
    mp_account_add_leak(account, verdict.kind, weight);
    mp_account_touch(heap->accounts, account);
    if (verdict.kind != MP_LEAK_REACHABLE || !end->implies_reachable)
        mp_event_log_verdict(&heap->log, mp_block_id(block), verdict.kind, verdict.group, end->time_ns);
    if (verdict.group)
        mp_groups_count(end->leftovers->groups, verdict.group, verdict.kind, block->account_id, weight);
}

static void add_share(struct settlement *end, struct mp_account *account, struct mp_amount amount)
{
    uint64_t key = mp_table_spread(account->id);
    struct mp_slot *slot = mp_table_probe(&end->share_indexes, key);
    if (slot->key) {
        mp_amount_add(&g_array_index(end->shares, struct account_share, slot->number).amount, amount);
        return;
    }
    mp_table_fill(&end->share_indexes, slot, (struct mp_slot){.key = key, .number = end->shares->len});
    g_array_append_val(end->shares, ((struct account_share){account, amount}));
}

static void settle_block(struct settlement *end, const struct mp_slot *slot, size_t index)
{
    struct mp_heap *heap = end->leftovers->heap;
    struct mp_account *account = mp_heap_account_of(heap, &slot->block);
    struct mp_verdict verdict;
    bool has_verdict = find_verdict(end, slot, index, &verdict);
    if (end->heir && mp_inheritance_covers(end->heir->inheritance, &slot->block)) {
        if (take_from_inheritance(end, slot, account)) {
            hand_over(end, slot, account);
            if (has_verdict)
                pass_verdict_on(end, slot, verdict);
            return;
        }
        /* Whether a daemon frees a block just before or just after its parent's end must not matter. */
        if (end->any_thread && !(has_verdict && verdict.kind <= MP_LEAK_INDIRECT)) {
            mp_heap_end_block(heap, end->any_thread, slot->key, &slot->block, end->time_ns);
            return;
        }
    }
    if (has_verdict && (end->process->verdicts || is_in_snapshot(end, &slot->block) ||
                        end->process->status.ending == MP_ENDING_EXEC))
        give_verdict(end, &slot->block, account, verdict);
    if (end->shares)
        add_share(end, account, mp_heap_weight(heap, &slot->block));
}

/* Reachable blocks of one account, which need no event each. */
struct reachable_sum {
    uint32_t account_id;
    struct mp_amount amount;
};

static void settle_sum(struct settlement *end, struct reachable_sum *sum)
{
    if (!sum->amount.count)
        return;
    struct mp_account_table *accounts = end->leftovers->heap->accounts;
    struct mp_account *account = mp_account_table_get(accounts, sum->account_id);
    mp_account_add_leak(account, MP_LEAK_REACHABLE, sum->amount);
    mp_account_touch(accounts, account);
    if (end->shares)
        add_share(end, account, sum->amount);
}

/* The usual end of a large heap: it has been scanned, and nearly all of it is reachable. */
static void settle_scanned_blocks(struct settlement *end)
{
    const struct mp_process *process = end->process;
    struct reachable_sum sums[RECENT_ACCOUNTS] = {0};
    for (size_t i = 0; i < process->blocks.count; i++) {
        const struct mp_slot *slot = &process->blocks.sorted[i];
        if (process->verdicts[i].kind != MP_LEAK_REACHABLE) {
            settle_block(end, slot, i);
            continue;
        }
        struct reachable_sum *sum = &sums[slot->block.account_id % RECENT_ACCOUNTS];
        if (sum->account_id != slot->block.account_id) {
            settle_sum(end, sum);
            *sum = (struct reachable_sum){.account_id = slot->block.account_id};
        }
        mp_amount_add(&sum->amount,
                      (struct mp_amount){.bytes = (int64_t)mp_block_size(&slot->block), .count = 1});
    }
    for (size_t i = 0; i < RECENT_ACCOUNTS; i++)
        settle_sum(end, &sums[i]);
}

static void settle_blocks(struct settlement *end)
{
    const struct mp_process *process = end->process;
    size_t block_count = process->blocks.count, index = 0;
    if (process->verdicts && end->implies_reachable && !end->heir &&
        !end->leftovers->heap->levels->sample_bytes)
        settle_scanned_blocks(end);
    else
        MP_BLOCKS_EACH (&process->blocks, walk)
            settle_block(end, &(struct mp_slot){.key = walk.address, .block = walk.block}, index++);
    g_autoptr(GArray) tracked = mp_tracked_list(process->tracked);
    for (guint i = 0; i < tracked->len; i++)
        settle_block(end, &g_array_index(tracked, struct mp_slot, i), block_count + i);
}

static void set_aside(const struct settlement *end)
{
    struct mp_heap *heap = end->leftovers->heap;
    for (guint i = 0; i < end->shares->len; i++) {
        const struct account_share *share = &g_array_index(end->shares, struct account_share, i);
        mp_account_add_live(heap->accounts, share->account,
                            mp_amount_less((struct mp_amount){0}, share->amount));
        mp_levels_lower(heap->levels, share->account, (uint64_t)share->amount.bytes, end->time_ns);
        share->account->pin_count++;
    }
    struct remains remains = {end->process->identity.id, end->shares};
    g_hash_table_insert(end->leftovers->by_executable, g_strdup(end->process->identity.executable),
                        g_memdup2(&remains, sizeof remains));
}

static const struct mp_last_snapshot *find_final_snapshot(const struct mp_process *process)
{
    return !process->verdicts && process->last_snapshot->id ? process->last_snapshot : NULL;
}

void mp_leftovers_settle(struct mp_leftovers *leftovers, struct mp_process *process, bool ends_capture,
                         uint64_t time_ns)
{
    if (!process->identity.executable)
        return;
    const struct mp_last_snapshot *snapshot = find_final_snapshot(process);
    if (snapshot)
        MP_STORE(leftovers->heap->log.store, final_snapshot, snapshot->id);
    if (snapshot && snapshot->leak_scan)
        process->leak_scan = snapshot->leak_scan;
    struct settlement end = {.leftovers = leftovers,
                             .process = process,
                             .snapshot = snapshot,
                             .heir = ends_capture ? NULL : mp_inheritance_heir(process),
                             .earlier = g_hash_table_lookup(leftovers->by_heir, process),
                             .shares = ends_capture ? NULL
                                                    : g_array_new(false, false, sizeof(struct account_share)),
                             .time_ns = time_ns,
                             .implies_reachable = g_str_equal(process->leak_scan, "done")};
    MP_THREADS_EACH (process, thread)
        end.any_thread = thread;
    mp_table_init(&end.share_indexes);
    if (!ends_capture || process->verdicts || end.snapshot || end.earlier)
        settle_blocks(&end);
    if (ends_capture)
        g_hash_table_remove(leftovers->by_executable, process->identity.executable);
    else
        set_aside(&end);
    mp_table_destroy(&end.share_indexes);
    g_hash_table_remove(leftovers->by_heir, process);
}

void mp_leftovers_finish(struct mp_leftovers *leftovers)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, leftovers->by_executable);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const struct remains *remains = value;
        for (guint i = 0; i < remains->shares->len; i++) {
            const struct account_share *share = &g_array_index(remains->shares, struct account_share, i);
            mp_account_add_live(leftovers->heap->accounts, share->account, share->amount);
        }
        MP_STORE(leftovers->heap->log.store, live_process, remains->process_id);
    }
    g_hash_table_remove_all(leftovers->by_executable);
}
