#include "core/collector/ledger/heap.h"

#include <inttypes.h>

#include "core/collector/ledger/inheritance.h"
#include "core/store/schema/stacks.h"

struct mp_heap *mp_heap_new(struct mp_store *store, struct mp_levels *levels, struct mp_name_cache *names,
                            struct mp_problems *problems)
{
    struct mp_heap *heap = g_new0(struct mp_heap, 1);
    mp_event_log_init(&heap->log, store);
    heap->levels = levels;
    heap->accounts = levels->accounts;
    heap->problems = problems;
    heap->names = names;
    heap->new_free_stacks = g_array_new(false, false, sizeof(uint32_t));
    return heap;
}

void mp_heap_write(struct mp_heap *heap, struct mp_site_stacks *stacks, bool is_provisional)
{
    for (guint i = 0; i < heap->new_free_stacks->len; i++) {
        uint32_t stack = g_array_index(heap->new_free_stacks, uint32_t, i);
        struct mp_site_stack site;
        if (mp_site_stacks_find(stacks, stack, &site))
            MP_STORE(heap->log.store, free_stack, .callers_id = stack, .stack_id = site.id);
    }
    if (!is_provisional)
        g_array_set_size(heap->new_free_stacks, 0);
    mp_event_log_flush(&heap->log);
}

/* The pool of a block that no scope or rule claims. */
static uint16_t default_pool(struct mp_heap *heap, uint32_t entry)
{
    uint16_t *id = &heap->default_pool_ids[(uint16_t)entry];
    if (!*id) {
        g_autofree char *name = entry >= MP_ENTRY_ARENA
                                    ? g_strdup_printf("arena %u", entry - MP_ENTRY_ARENA)
                                    : g_strdup(mp_entry_point(entry).is_aligned ? "aligned" : "heap");
        *id = mp_pool_table_find(heap->accounts->pools, name)->id;
    }
    return *id;
}

struct mp_account_key mp_heap_key(struct mp_heap *heap, uint32_t stack, uint16_t scope_name_id,
                                  uint32_t entry)
{
    return (struct mp_account_key){.stack = stack,
                                   .rule_stack = heap->has_rules && !scope_name_id ? stack : 0,
                                   .pool_id = scope_name_id ? mp_heap_named_pool(heap, scope_name_id)
                                                            : default_pool(heap, entry),
                                   .scope_name_id = scope_name_id,
                                   .entry = entry};
}

struct mp_account *mp_heap_account_here(struct mp_heap *heap, const struct mp_thread *thread,
                                        struct mp_account_key key)
{
    struct mp_zone_usage *zone = &thread->zones.top->node->memory;
    key.zone_id = zone->id;
    return mp_account_table_find(heap->accounts, &key, zone->id ? zone : NULL);
}

struct mp_account *mp_heap_find_account(struct mp_heap *heap, const struct mp_thread *thread,
                                        const struct mp_origin *origin, enum mp_allocated_by by)
{
    struct mp_account_key key =
        by == MP_BY_TRACKED_ALLOCATOR
            ? (struct mp_account_key){.stack = origin->stack,
                                      .kind = MP_ACCOUNT_TRACKED,
                                      .pool_id = mp_heap_named_pool(heap, origin->pool),
                                      .entry = origin->entry}
            : mp_heap_key(heap, origin->stack, origin->pool, origin->entry);
    key.is_own = by == MP_BY_OWN_MALLOC;
    return mp_heap_account_here(heap, thread, key);
}

const struct mp_account *mp_heap_recently_freed(const struct mp_heap *heap, const struct mp_process *process,
                                                uint64_t address)
{
    const struct mp_recent_free *recent = &heap->recent_frees[mp_heap_recent_index(address)];
    bool matches = recent->address == address && recent->process_id == process->identity.id;
    return matches ? mp_account_table_get(heap->accounts, recent->account_id) : NULL;
}

void mp_heap_report_stray_free(struct mp_heap *heap, const struct mp_thread *thread, uint64_t address,
                               uint64_t time_ns)
{
    /* The program's own operator delete may end in free. */
    if (heap->has_gaps || address == thread->last_hooked_free)
        return;
    const struct mp_account *account = mp_heap_recently_freed(heap, thread->process, address);
    if (account && thread->free_stack)
        mp_problem_at(heap->problems, "double_free", thread->free_stack, time_ns,
                      "this stack freed the block at 0x%" PRIx64 " a second time", address);
    else if (account)
        mp_problem_at(heap->problems, "double_free", account->key.stack, time_ns,
                      "the block at 0x%" PRIx64 " was freed twice. This stack only allocated it; "
                      "--free-stacks shows who freed it again",
                      address);
    /* A forked child may free what its parent allocated. */
    else if (!thread->process->identity.forked)
        mp_problem_at(heap->problems, "unmatched_free", thread->free_stack, time_ns,
                      "0x%" PRIx64 " was freed, but is no live block", address);
}

bool mp_heap_release_inherited(struct mp_heap *heap, const struct mp_process *process, uint64_t address)
{
    const struct mp_block *inherited = mp_inheritance_release(process->inheritance, address);
    if (inherited)
        process->inheritance->bytes -= mp_heap_weight(heap, inherited).bytes;
    return inherited != NULL;
}

void mp_heap_free_unknown(struct mp_heap *heap, const struct mp_thread *thread, uint64_t address,
                          uint64_t time_ns)
{
    if (!mp_heap_release_inherited(heap, thread->process, address))
        mp_heap_report_stray_free(heap, thread, address, time_ns);
}

static struct mp_thread *thread_resizing(const struct mp_process *process, uint64_t address,
                                         const struct mp_block *block)
{
    MP_THREADS_EACH (process, thread)
        if (thread->resizing.key == address && thread->resizing.block.id_and_size == block->id_and_size)
            return thread;
    return NULL;
}

/* An address is given out while we hold it live: usually a realloc on another thread has yet to return. */
static void displace(struct mp_heap *heap, const struct mp_event *event, struct mp_spot spot)
{
    struct mp_block block = mp_blocks_read(&event->source->process->blocks, event->value, spot.entry);
    struct mp_thread *resizer = thread_resizing(event->source->process, event->value, &block);
    if (!resizer && !heap->has_gaps)
        mp_problem_at(
            heap->problems, "double_alloc", mp_heap_account_of(heap, &block)->key.stack, event->time_ns,
            "the block at 0x%" PRIx64 " that this stack allocated was given out again; its free was not seen",
            event->value);
    mp_heap_release(heap, resizer ? resizer : event->source->thread, event->value, spot, event->time_ns);
}

struct mp_bucket_entry *mp_heap_insert_slowly(struct mp_heap *heap, const struct mp_event *event)
{
    struct mp_blocks *blocks = &event->source->process->blocks;
    struct mp_spot spot = mp_blocks_locate(mp_blocks_home(blocks, event->value), event->value);
    if (spot.entry)
        displace(heap, event, spot);
    return mp_blocks_insert(blocks, event->value);
}

static void release_resized(struct mp_heap *heap, struct mp_thread *thread, struct mp_slot old,
                            uint64_t time_ns)
{
    struct mp_spot spot = mp_blocks_locate(mp_blocks_home(&thread->process->blocks, old.key), old.key);
    struct mp_block block =
        spot.entry ? mp_blocks_read(&thread->process->blocks, old.key, spot.entry) : (struct mp_block){0};
    /* A block that was unknown when the realloc began may have been taken over from the parent since. */
    bool is_old =
        spot.entry && (old.block.account_id ? block.id_and_size == old.block.id_and_size
                                            : mp_inheritance_covers(thread->process->inheritance, &block));
    if (is_old)
        mp_heap_release(heap, thread, old.key, spot, time_ns);
    else if (old.key && !old.block.account_id)
        mp_heap_free_unknown(heap, thread, old.key, time_ns);
}

struct mp_account *mp_heap_end_resize(struct mp_heap *heap, const struct mp_event *event,
                                      struct mp_thread *thread)
{
    const struct mp_slot old = thread->resizing;
    thread->resizing = (struct mp_slot){0};
    if (MP_UNLIKELY(heap->has_free_stacks))
        mp_heap_set_free_stack(heap, thread, event->origin);
    release_resized(heap, thread, old, event->time_ns);
    thread->free_stack = 0;
    if (!event->value)
        return NULL;

    struct mp_account *account = mp_heap_account(heap, thread, event->origin);
    if (!mp_block_id(&old.block) || !mp_heap_account_of(heap, &old.block)->id)
        return account;
    /* The block stays in its pool. */
    const struct mp_account_key *before = &mp_heap_account_of(heap, &old.block)->key;
    struct mp_account_key key = account->key;
    if (key.pool_id != before->pool_id || key.rule_stack != before->rule_stack || key.kind != before->kind) {
        key.pool_id = before->pool_id;
        key.rule_stack = before->rule_stack;
        key.kind = before->kind;
        account = mp_heap_account_here(heap, thread, key);
    }
    if (event->size > mp_block_size(&old.block))
        mp_account_add_regrown(account, mp_heap_weight(heap, &old.block));
    return account;
}

void mp_heap_move(struct mp_heap *heap, struct mp_thread *thread, uint64_t address,
                  const struct mp_block *block, struct mp_account *account, uint64_t time_ns)
{
    struct mp_account *from = mp_heap_account_of(heap, block);
    struct mp_amount weight = mp_heap_weight(heap, block);
    uint64_t id = mp_block_id(block);
    bool is_prompt = id == thread->last_allocation_id;
    mp_account_count_allocation(heap->accounts, from, mp_amount_less((struct mp_amount){0}, weight));
    mp_account_count_allocation(heap->accounts, account, weight);
    mp_blocks_put(&thread->process->blocks, address, mp_block(id, mp_block_size(block), account->id));
    mp_event_log_tag(&heap->log, &thread->context, id, account->id, is_prompt, time_ns);
    mp_levels_move(heap->levels, from, mp_heap_rise(thread, account, id, mp_block_size(block), time_ns),
                   is_prompt);
}
