#include "core/collector/ledger/heap.h"

#include <inttypes.h>

#include "core/collector/ledger/problems.h"
#include "core/collector/memory/forks.h"
#include "core/store/estimate.h"

static void take_allocations(struct mp_ledger *ledger, uint64_t first_id)
{
    ledger->allocations = mp_store_take_allocations(ledger->store);
    ledger->allocations->first_id = first_id;
    ledger->context_epoch++;
}

void mp_heap_init(struct mp_ledger *ledger)
{
    take_allocations(ledger, 1);
    ledger->changes = mp_store_take_changes(ledger->store);
}

void mp_heap_next_allocations(struct mp_ledger *ledger)
{
    uint64_t next_id = ledger->allocations->first_id + ledger->allocations->count;
    mp_heap_next_changes(ledger);
    mp_store_put_allocations(ledger->store, ledger->allocations);
    take_allocations(ledger, next_id);
}

void mp_heap_next_changes(struct mp_ledger *ledger)
{
    mp_store_put_changes(ledger->store, ledger->changes);
    ledger->changes = mp_store_take_changes(ledger->store);
}

void mp_heap_write(struct mp_ledger *ledger)
{
    if (ledger->allocations->count)
        mp_heap_next_allocations(ledger);
    if (ledger->changes->count)
        mp_heap_next_changes(ledger);
}

struct mp_amount mp_heap_estimate(const struct mp_ledger *ledger, uint64_t id, uint64_t size)
{
    struct mp_estimate estimate = mp_estimate_block(ledger->sample_bytes, id, size);
    return (struct mp_amount){estimate.count, estimate.bytes};
}

const struct mp_account *mp_heap_recently_freed(const struct mp_ledger *ledger,
                                                const struct mp_process *process, uint64_t address)
{
    const struct mp_recent_free *recent = &ledger->recent_frees[mp_heap_recent_index(address)];
    bool matches = recent->address == address && recent->process_id == process->id;
    return matches ? mp_accounts_get(ledger, recent->account_id) : NULL;
}

void mp_heap_unknown_free(struct mp_ledger *ledger, const struct mp_process *process, uint64_t address,
                          uint64_t time_ns)
{
    if (ledger->has_gaps)
        return;
    mp_heritage_release(process->heritage, address);
    const struct mp_account *account = mp_heap_recently_freed(ledger, process, address);
    if (account)
        mp_problem_at(ledger, "double_free", account->site->stack_id, time_ns,
                      "the block at 0x%" PRIx64 " from this stack was freed twice", address);
    /* A forked child may free what its parent allocated. */
    else if (!process->forked)
        mp_problem_at(ledger, "unmatched_free", 0, time_ns, "0x%" PRIx64 " was freed, but is no live block",
                      address);
}

static struct mp_thread *thread_resizing(const struct mp_process *process, uint64_t address,
                                         const struct mp_block *block)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->threads);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        struct mp_thread *thread = key;
        if (thread->resizing.key == address && thread->resizing.block.id_and_size == block->id_and_size)
            return thread;
    }
    return NULL;
}

/* An address is given out while we hold it live: usually a realloc on another thread has yet to return. */
static void displace(struct mp_ledger *ledger, const struct mp_event *event, struct mp_spot spot)
{
    struct mp_process *process = event->source->process;
    const struct mp_thread *resizer = thread_resizing(process, event->value, spot.block);
    if (!resizer && !ledger->has_gaps)
        mp_problem_at(ledger, "double_alloc", mp_accounts_get(ledger, spot.block->account_id)->site->stack_id,
                      event->time_ns,
                      "the block at 0x%" PRIx64 " from this stack was given out again; its free was not seen",
                      event->value);
    mp_heap_release(ledger, resizer ? resizer : event->source->thread, event->value, spot, event->time_ns);
}

struct mp_block *mp_heap_insert_slowly(struct mp_ledger *ledger, const struct mp_event *event)
{
    struct mp_blocks *blocks = &event->source->process->blocks;
    struct mp_spot spot = mp_blocks_locate(mp_blocks_home(blocks, event->value), event->value);
    if (spot.block)
        displace(ledger, event, spot);
    return mp_blocks_insert(blocks, event->value);
}

struct mp_account *mp_heap_end_resize(struct mp_ledger *ledger, const struct mp_event *event,
                                      struct mp_thread *thread)
{
    uint64_t old_address = thread->resizing.key;
    const struct mp_block old = thread->resizing.block;
    thread->resizing = (struct mp_slot){0};
    if (old.account_id) {
        struct mp_spot spot =
            mp_blocks_locate(mp_blocks_home(&thread->process->blocks, old_address), old_address);
        if (spot.block && spot.block->id_and_size == old.id_and_size)
            mp_heap_release(ledger, thread, old_address, spot, event->time_ns);
    } else if (old_address) {
        mp_heap_unknown_free(ledger, thread->process, old_address, event->time_ns);
    }
    if (!event->value)
        return NULL;

    struct mp_account *account = mp_heap_account(ledger, thread, event->origin);
    if (mp_block_id(&old)) {
        const struct mp_account *before = mp_accounts_get(ledger, old.account_id);
        if (before->pool != account->pool || before->kind != account->kind)
            account =
                mp_accounts_find(ledger, event->origin, thread->zone->place, before->pool, before->kind);
        if (event->size > mp_block_size(&old))
            mp_amount_add(&account->site->regrown, mp_heap_weight(ledger, &old, false));
    }
    return account;
}

/* A peak that is not settled yet must come after the move, or the sites' saved values would be out of date.
 */
static void carry_unsettled_peak(struct mp_gauge *gauge, const struct mp_rise *rise)
{
    if (gauge->latest.allocation_id == rise->allocation_id)
        gauge->latest.account_id = rise->account_id;
    gauge->latest.time_ns = rise->time_ns;
}

void mp_heap_move(struct mp_ledger *ledger, struct mp_block *block, struct mp_account *account,
                  const struct mp_thread *thread, uint64_t time_ns)
{
    struct mp_account *from = mp_accounts_get(ledger, block->account_id);
    struct mp_amount weight = mp_heap_weight(ledger, block, false);
    uint64_t id = mp_block_id(block), size = mp_block_size(block);
    struct mp_rise rise = mp_heap_rise(thread, account, id, size, time_ns);

    mp_accounts_touch(ledger, from);
    mp_amount_subtract(&from->total, weight);
    mp_amount_subtract(&from->pool->sizes[mp_size_bucket(size)], weight);
    mp_site_will_change(ledger, from->site, weight.bytes, time_ns);
    from->site->held -= weight.bytes;
    from->pool->gauge.held -= weight.bytes;
    carry_unsettled_peak(&from->pool->gauge, &rise);
    carry_unsettled_peak(&ledger->heap, &rise);
    mp_heap_credit(ledger, thread, account, id, size, weight, time_ns);

    block->account_id = account->id;
    if (id >= ledger->allocations->first_id)
        ledger->allocations->rows[id - ledger->allocations->first_id].account_id = account->id;
    else
        mp_heap_add_change(ledger, (struct mp_change_row){id, time_ns, MP_CHANGE_MOVED, account->id});
}

void mp_heap_retire(struct mp_ledger *ledger, const struct mp_block *block, uint64_t time_ns)
{
    struct mp_account *account = mp_accounts_get(ledger, block->account_id);
    bool tracked = account->kind == MP_ACCOUNT_TRACKED;
    uint64_t bytes = mp_heap_weight(ledger, block, tracked).bytes;
    if (!tracked)
        mp_gauge_lower(&ledger->heap, bytes, &ledger->latest_peak_ns);
    mp_heap_lower_site(ledger, account, bytes, time_ns);
}
