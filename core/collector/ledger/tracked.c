#include "core/collector/ledger/tracked.h"

#include <inttypes.h>

#include "core/collector/ledger/heap.h"
#include "core/collector/ledger/problems.h"

enum { MAX_ALIGNMENT_PADDING = 64, MAX_ROUNDING_BYTES = 32, FIRST_TIDY_COUNT = 64 };

void mp_tracked_pool_free(void *tracked_pool)
{
    mp_table_destroy(&((struct mp_tracked_pool *)tracked_pool)->blocks);
    g_hash_table_unref(((struct mp_tracked_pool *)tracked_pool)->adopted);
    g_free(tracked_pool);
}

static struct mp_tracked_pool *tracked_pool(struct mp_process *process, struct mp_pool *pool)
{
    if (process->last_tracked && process->last_tracked->pool == pool)
        return process->last_tracked;
    struct mp_tracked_pool *tracked = g_hash_table_lookup(process->tracked, pool);
    if (!tracked) {
        tracked = g_new0(struct mp_tracked_pool, 1);
        tracked->pool = pool;
        mp_table_init(&tracked->blocks);
        tracked->adopted = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(process->tracked, pool, tracked);
    }
    return process->last_tracked = tracked;
}

/* A ghost's bytes never left its process's heap, so the new allocation must not add them again. */
static void revive(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t address,
                   struct mp_block *ghost, struct mp_account *account, uint64_t time_ns)
{
    mp_gauge_lower(&ledger->heap, mp_block_size(ghost), &ledger->latest_peak_ns);
    thread->process->held -= mp_block_size(ghost);
    *ghost = mp_heap_begin_block(ledger, thread, account, address, mp_block_size(ghost), time_ns, true);
}

static void make_ghost(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t address,
                       struct mp_block *block, uint64_t time_ns)
{
    mp_gauge_settle(&ledger->heap, &ledger->latest_peak_ns);
    mp_heap_end_block(ledger, thread, address, block, mp_heap_weight(ledger, block, false), time_ns);
    *block = mp_block(0, mp_block_size(block), block->account_id);
    thread->process->has_ghosts = true;
}

static void move_to_pool(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t address,
                         struct mp_block *block, struct mp_pool *pool, enum mp_account_kind kind,
                         uint64_t time_ns)
{
    struct mp_account *from = mp_accounts_get(ledger, block->account_id);
    if (!mp_block_id(block))
        revive(ledger, thread, address, block,
               mp_accounts_find(ledger, from->origin, thread->zone->place, pool, kind), time_ns);
    else if (from->pool != pool || from->kind != kind)
        mp_heap_move(ledger, block, mp_accounts_find(ledger, from->origin, from->place, pool, kind), thread,
                     time_ns);
}

void mp_tracked_tag(struct mp_ledger *ledger, struct mp_thread *thread, struct mp_pool *pool,
                    uint64_t address, uint64_t time_ns)
{
    struct mp_block *block = mp_blocks_find(&thread->process->blocks, address);
    if (block)
        move_to_pool(ledger, thread, address, block, pool, MP_ACCOUNT_HEAP, time_ns);
    else if (!ledger->has_gaps && !thread->process->forked)
        mp_problem_at(ledger, "unmatched_tag", 0, time_ns,
                      "0x%" PRIx64 " was tagged as %s, but is no live heap block", address, pool->name);
}

/* The account of a live heap block that was reported through memprof_track_alloc, or NULL. */
static const struct mp_account *adopting_account(const struct mp_ledger *ledger, const struct mp_block *block)
{
    const struct mp_account *account =
        block && mp_block_id(block) ? mp_accounts_get(ledger, block->account_id) : NULL;
    return account && account->kind == MP_ACCOUNT_ADOPTED ? account : NULL;
}

static struct mp_block *adopted_block(const struct mp_ledger *ledger, const struct mp_process *process,
                                      const struct mp_pool *pool, uint64_t address)
{
    struct mp_block *block = mp_blocks_find(&process->blocks, address);
    const struct mp_account *account = adopting_account(ledger, block);
    return account && account->pool == pool ? block : NULL;
}

void mp_tracked_adopt(struct mp_ledger *ledger, struct mp_process *process, struct mp_pool *pool,
                      uint64_t address)
{
    struct mp_tracked_pool *tracked = tracked_pool(process, pool);
    if (g_hash_table_size(tracked->adopted) >= FIRST_TIDY_COUNT + tracked->tidy_count) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, tracked->adopted);
        for (void *known; g_hash_table_iter_next(&iterator, &known, NULL);)
            if (!adopted_block(ledger, process, pool, (uintptr_t)known))
                g_hash_table_iter_remove(&iterator);
        tracked->tidy_count = 2 * g_hash_table_size(tracked->adopted);
    }
    g_hash_table_add(tracked->adopted, (void *)address);
}

/*
 * The first block carved from an arena has the arena's address too, but is much smaller. A GPU buffer may be
 * known by a handle from malloc, but is larger than any allocator would round that up to.
 */
static bool is_whole_block(const struct mp_block *block, uint64_t size)
{
    uint64_t block_size = mp_block_size(block);
    if (size >= block_size)
        return size - block_size <= MAX_ROUNDING_BYTES + block_size / 4;
    return block_size - size < MAX_ALIGNMENT_PADDING && size > block_size / 2;
}

static void release_tracked(struct mp_ledger *ledger, struct mp_thread *thread, const struct mp_slot *slot,
                            uint64_t time_ns)
{
    mp_heap_end_block(ledger, thread, slot->key, &slot->block, mp_heap_weight(ledger, &slot->block, true),
                      time_ns);
}

void mp_tracked_allocate(struct mp_ledger *ledger, const struct mp_event *event)
{
    struct mp_thread *thread = event->source->thread;
    struct mp_pool *pool = mp_accounts_named_pool(ledger, event->origin->pool);
    struct mp_tracked_pool *tracked = tracked_pool(thread->process, pool);
    struct mp_block *heap_block = mp_blocks_find(&thread->process->blocks, event->value);
    /* Under sampling most heap blocks are unknown, and treating the known ones differently would be a bias.
     */
    if (heap_block && is_whole_block(heap_block, event->size) && !ledger->sample_bytes) {
        mp_tracked_adopt(ledger, thread->process, pool, event->value);
        move_to_pool(ledger, thread, event->value, heap_block, pool, MP_ACCOUNT_ADOPTED, event->time_ns);
        return;
    }

    struct mp_slot *slot = mp_table_probe(&tracked->blocks, event->value);
    if (slot->key) {
        mp_problem_at(ledger, "double_alloc", mp_accounts_get(ledger, slot->block.account_id)->site->stack_id,
                      event->time_ns,
                      "the block at 0x%" PRIx64
                      " from this stack was tracked in %s again without being freed",
                      event->value, pool->name);
        release_tracked(ledger, thread, slot, event->time_ns);
        mp_table_remove(&tracked->blocks, slot);
        slot = mp_table_probe(&tracked->blocks, event->value);
    }
    struct mp_account *account =
        mp_accounts_find(ledger, event->origin, thread->zone->place, pool, MP_ACCOUNT_TRACKED);
    struct mp_block block =
        mp_heap_begin_block(ledger, thread, account, event->value, event->size, event->time_ns, false);
    mp_table_fill(&tracked->blocks, slot, (struct mp_slot){.key = event->value, .block = block});
}

static const struct mp_account *account_in_any_pool(const struct mp_ledger *ledger,
                                                    struct mp_process *process, uint64_t address)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->tracked);
    for (void *tracked; g_hash_table_iter_next(&iterator, NULL, &tracked);) {
        const struct mp_slot *slot = mp_table_probe(&((struct mp_tracked_pool *)tracked)->blocks, address);
        if (slot->key)
            return mp_accounts_get(ledger, slot->block.account_id);
    }
    return adopting_account(ledger, mp_blocks_find(&process->blocks, address));
}

void mp_tracked_free(struct mp_ledger *ledger, struct mp_thread *thread, struct mp_pool *pool,
                     uint64_t address, uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    struct mp_table *blocks = &tracked_pool(process, pool)->blocks;
    struct mp_slot *slot = mp_table_probe(blocks, address);
    if (slot->key) {
        release_tracked(ledger, thread, slot, time_ns);
        mp_table_remove(blocks, slot);
        return;
    }
    struct mp_block *block = mp_blocks_find(&process->blocks, address);
    if (adopted_block(ledger, process, pool, address)) {
        make_ghost(ledger, thread, address, block, time_ns);
        return;
    }
    /* A block that operator new reported, and its owner again, is freed from both pools. */
    bool is_ghost = block && !mp_block_id(block);
    if (is_ghost && mp_accounts_get(ledger, block->account_id)->pool != pool)
        return;
    /* Some programs call free first. */
    const struct mp_account *account = mp_heap_recently_freed(ledger, process, address);
    if (!is_ghost && account && account->kind == MP_ACCOUNT_ADOPTED && account->pool == pool)
        return;
    account = account_in_any_pool(ledger, process, address);
    if (account)
        mp_problem_at(ledger, "wrong_pool_free", account->site->stack_id, time_ns,
                      "the block at 0x%" PRIx64 " from this stack is in %s, but was freed from %s", address,
                      account->pool->name, pool->name);
    else
        mp_heap_unknown_free(ledger, process, address, time_ns);
}

void mp_tracked_discard(struct mp_ledger *ledger, struct mp_thread *thread, struct mp_pool *pool,
                        uint64_t time_ns)
{
    struct mp_tracked_pool *tracked = tracked_pool(thread->process, pool);
    size_t count = tracked->blocks.count;
    MP_TABLE_EACH (&tracked->blocks, slot) {
        release_tracked(ledger, thread, slot, time_ns);
        slot->key = 0;
    }
    /* An arena that was once large must not make every later reset slow. */
    tracked->blocks.count = 0;
    if (tracked->blocks.capacity > 1024 + 64 * count)
        mp_table_shrink(&tracked->blocks);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, tracked->adopted);
    for (void *address; g_hash_table_iter_next(&iterator, &address, NULL);) {
        struct mp_block *block = adopted_block(ledger, thread->process, pool, (uintptr_t)address);
        if (block)
            make_ghost(ledger, thread, (uintptr_t)address, block, time_ns);
    }
    g_hash_table_remove_all(tracked->adopted);
}

void mp_tracked_settle(struct mp_ledger *ledger, struct mp_process *process, uint64_t time_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->threads);
    void *any_thread;
    if (!process->has_ghosts || !g_hash_table_iter_next(&iterator, &any_thread, NULL))
        return;
    struct mp_thread *thread = any_thread;
    MP_BLOCKS_EACH (&process->blocks, walk) {
        if (!mp_block_id(walk.block))
            revive(ledger, thread, walk.address, walk.block,
                   mp_heap_account(ledger, thread, mp_accounts_get(ledger, walk.block->account_id)->origin),
                   time_ns);
    }
}

void mp_tracked_retire(struct mp_ledger *ledger, struct mp_process *process, uint64_t time_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->tracked);
    for (void *tracked; g_hash_table_iter_next(&iterator, NULL, &tracked);)
        MP_TABLE_EACH (&((struct mp_tracked_pool *)tracked)->blocks, slot)
            mp_heap_retire(ledger, &slot->block, time_ns);
}
