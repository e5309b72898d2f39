#include "core/collector/scan/scan.h"

#include <errno.h>

#include "core/collector/ledger/heap.h"
#include "core/collector/ledger/tracked.h"
#include "core/collector/memory/forks.h"
#include "core/collector/scan/roots.h"

/* A block that was not recorded may hold the only pointer to one that was. */
static const char *why_not_wanted(const struct mp_collector *collector)
{
    const struct mp_ledger *ledger = collector->ledger;
    if (!ledger->options->leak_scan)
        return "the leak scan was turned off";
    if (ledger->sample_bytes)
        return "allocations were sampled";
    if (ledger->lost_events || collector->control->lost_events)
        return "events were lost";
    return ledger->has_gaps ? "recording was paused" : NULL;
}

GArray *mp_scan_prepare(const struct mp_collector *collector, const struct mp_process *process,
                        const struct mp_exit_state *state)
{
    return why_not_wanted(collector) || state->single_threaded ? NULL : mp_threads_stop(process, state);
}

static bool is_inside_realloc(const struct mp_process *process)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->threads);
    for (void *thread; g_hash_table_iter_next(&iterator, &thread, NULL);)
        if (((const struct mp_thread *)thread)->resizing.key)
            return true;
    return false;
}

/* Why a block that was not reached need not be lost. */
static const char *why_incomplete(const struct mp_process *process, const struct mp_exit_state *state)
{
    if (process->forked && !process->heritage->blocks)
        return "it was forked from a process whose blocks were not listed";
    if (process->malloc_replaced && !process->used_malloc && !process->forked)
        return "the program has its own malloc";
    if (is_inside_realloc(process))
        return "a thread was inside realloc at the exit";
    if (state->mappings_missed)
        return "it made too many mappings before memprof had started";
    return state->tls_bytes_above ? NULL : "the C library does not say where thread-local storage lies";
}

static const char *why_unreadable(const mp_layout *layout)
{
    if (layout->remote.error == ESRCH)
        return "the process was killed during the leak scan";
    return layout->remote.error || !layout->maps->len ? "the system does not let memprof read its memory"
                                                      : NULL;
}

static void give_verdict(struct mp_ledger *ledger, const struct mp_block *block, enum mp_leak_kind kind,
                         uint64_t time_ns)
{
    struct mp_account *account = mp_accounts_get(ledger, block->account_id);
    struct mp_amount weight = mp_heap_weight(ledger, block, account->kind == MP_ACCOUNT_TRACKED);
    mp_accounts_touch(ledger, account);
    mp_amount_add(&account->site->leaks[kind], weight);
    if (kind == MP_LEAK_REACHABLE)
        return;
    account->lost_bytes += weight.bytes;
    enum mp_change_kind change = kind == MP_LEAK_LOST ? MP_CHANGE_LOST : MP_CHANGE_INDIRECT;
    mp_heap_add_change(ledger, (struct mp_change_row){mp_block_id(block), time_ns, change, 0});
}

/*
 * An allocator of the program's own may know its blocks by index or free them all at once, so the want of a
 * pointer proves nothing. They share the fate of the heap block that they lie in, if any.
 */
static void judge_tracked(struct mp_ledger *ledger, const struct mp_process *process,
                          const struct mp_graph *graph, uint64_t time_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->tracked);
    for (void *pool; g_hash_table_iter_next(&iterator, NULL, &pool);) {
        MP_TABLE_EACH (&((struct mp_tracked_pool *)pool)->blocks, slot) {
            uint32_t arena = graph ? mp_block_index_find(&graph->index, slot->key) : MP_NO_BLOCK;
            bool is_held = arena == MP_NO_BLOCK || graph->nodes[arena].kind == MP_LEAK_REACHABLE;
            give_verdict(ledger, &slot->block, is_held ? MP_LEAK_REACHABLE : MP_LEAK_INDIRECT, time_ns);
        }
    }
}

/* Returns NULL, or why there are no verdicts. */
static const char *judge(const struct mp_roots *roots, uint64_t time_ns)
{
    struct mp_ledger *ledger = roots->collector->ledger;
    struct mp_graph *graph = roots->graph;
    mp_roots_follow(roots);
    const char *failure = graph->unreached ? why_incomplete(roots->process, roots->state) : NULL;
    if (failure)
        return failure;
    mp_graph_classify(graph);
    if (roots->layout->remote.error)
        return why_unreadable(roots->layout);
    for (uint32_t i = 0; i < graph->index.count; i++)
        give_verdict(ledger, &graph->index.blocks[i].block, graph->nodes[i].kind, time_ns);
    judge_tracked(ledger, roots->process, graph, time_ns);
    return NULL;
}

void mp_scan(const struct mp_collector *collector, struct mp_process *process, mp_layout *layout,
             const struct mp_exit_state *state, const GArray *threads, uint64_t time_ns)
{
    const char *failure = why_not_wanted(collector);
    if (!failure && !process->blocks.count) {
        judge_tracked(collector->ledger, process, NULL, time_ns);
    } else if (!failure && !(failure = why_unreadable(layout))) {
        /* A pointer to a child's block was written after the fork, which gave it a page of its own. */
        bool is_last_fork = process->forked && !process->heritage->has_forked;
        struct mp_graph graph;
        mp_graph_init(&graph, &process->blocks, layout, is_last_fork ? MP_PAGES_UNSHARED : MP_PAGES_USED);
        failure = judge(&(struct mp_roots){collector, process, layout, state, threads, &graph}, time_ns);
        mp_graph_destroy(&graph);
    }
    process->leak_scan = failure ? failure : "done";
}
