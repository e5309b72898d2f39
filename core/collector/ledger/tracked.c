#include "core/collector/ledger/tracked.h"

#include <inttypes.h>

#include "core/collector/ledger/inheritance.h"

enum {
    MAX_ALIGNMENT_PADDING = 64,
    MAX_ROUNDING_BYTES = 32,
    FIRST_TIDY_COUNT = 64,
    PROMPT_FREE_NS = 1000000, /* how long another thread may take from memprof_track_free to free */
};

/* A process's own blocks in one pool. */
struct tracked_pool {
    uint16_t pool_id;
    bool was_discarded;
    struct mp_blocks blocks;
    GHashTable *adopted; /* the addresses of the heap blocks that were reported to it, and some stale ones */
    guint fresh_count;   /* of those, when the stale ones last went */
};

struct mp_tracked {
    GHashTable *pools; /* by id */
    struct tracked_pool *latest;
    GHashTable *unpooled;         /* their addresses, and some stale ones */
    uint64_t unpooled_ns;         /* since when there have been any */
    uint32_t unpooling_thread_id; /* of the first of them */
};

static void free_pool(void *data)
{
    struct tracked_pool *pool = data;
    mp_blocks_destroy(&pool->blocks);
    g_hash_table_unref(pool->adopted);
    g_free(pool);
}

struct mp_tracked *mp_tracked_new(void)
{
    struct mp_tracked *tracked = g_new0(struct mp_tracked, 1);
    tracked->pools = g_hash_table_new_full(NULL, NULL, NULL, free_pool);
    tracked->unpooled = g_hash_table_new(NULL, NULL);
    return tracked;
}

void mp_tracked_destroy(struct mp_tracked *tracked)
{
    g_hash_table_unref(tracked->pools);
    g_hash_table_unref(tracked->unpooled);
    g_free(tracked);
}

static struct tracked_pool *find_other_pool(struct mp_tracked *tracked, uint16_t pool_id)
{
    struct tracked_pool *pool = g_hash_table_lookup(tracked->pools, GUINT_TO_POINTER(pool_id));
    if (!pool) {
        pool = g_new0(struct tracked_pool, 1);
        pool->pool_id = pool_id;
        mp_blocks_init(&pool->blocks);
        pool->adopted = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(tracked->pools, GUINT_TO_POINTER(pool_id), pool);
    }
    return tracked->latest = pool;
}

MP_INLINE struct tracked_pool *find_pool(struct mp_tracked *tracked, uint16_t pool_id)
{
    struct tracked_pool *latest = tracked->latest;
    return MP_LIKELY(latest && latest->pool_id == pool_id) ? latest : find_other_pool(tracked, pool_id);
}

static const char *pool_name(const struct mp_heap *heap, uint16_t pool_id)
{
    return mp_pool_table_get(heap->accounts->pools, pool_id)->name;
}

static void unpool(struct mp_heap *heap, struct mp_thread *thread, uint64_t address,
                   const struct mp_block *block, uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    struct mp_tracked *tracked = process->tracked;
    if (!process->unpooled_bytes) {
        tracked->unpooled_ns = time_ns;
        tracked->unpooling_thread_id = thread->context.row.thread_id;
    }
    if (g_hash_table_size(tracked->unpooled) > FIRST_TIDY_COUNT + 2 * process->blocks.count) {
        g_hash_table_remove_all(tracked->unpooled);
        MP_BLOCKS_EACH (&process->blocks, walk)
            if (!mp_block_id(&walk.block))
                g_hash_table_add(tracked->unpooled, (void *)walk.address);
    }
    g_hash_table_add(tracked->unpooled, (void *)address);
    mp_heap_end_block(heap, thread, address, block, time_ns);
    mp_blocks_put(&process->blocks, address, mp_block(0, mp_block_size(block), block->account_id));
    process->unpooled_bytes += mp_block_size(block);
}

static void repool(struct mp_heap *heap, struct mp_thread *thread, uint64_t address,
                   const struct mp_block *block, struct mp_account_key key, uint64_t time_ns)
{
    thread->process->unpooled_bytes -= mp_block_size(block);
    mp_blocks_put(&thread->process->blocks, address,
                  mp_heap_begin_block(heap, thread, mp_heap_account_here(heap, thread, key), address,
                                      mp_block_size(block), time_ns));
}

void mp_tracked_repool(struct mp_heap *heap, struct mp_thread *thread, uint64_t time_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, thread->process->tracked->unpooled);
    for (void *address; g_hash_table_iter_next(&iterator, &address, NULL);) {
        struct mp_block block = mp_blocks_find(&thread->process->blocks, (uintptr_t)address);
        if (!block.account_id || mp_block_id(&block))
            continue;
        const struct mp_account_key *before = &mp_heap_account_of(heap, &block)->key;
        struct mp_account_key key = mp_heap_key(heap, before->stack, before->scope_name_id, before->entry);
        key.is_own = before->is_own;
        repool(heap, thread, (uintptr_t)address, &block, key, time_ns);
    }
    g_hash_table_remove_all(thread->process->tracked->unpooled);
}

void mp_tracked_before_allocation(struct mp_heap *heap, struct mp_thread *thread, uint64_t size,
                                  uint64_t time_ns)
{
    const struct mp_process *process = thread->process;
    const struct mp_tracked *tracked = process->tracked;
    bool is_overdue = tracked->unpooling_thread_id == thread->context.row.thread_id ||
                      time_ns - tracked->unpooled_ns > PROMPT_FREE_NS;
    if (is_overdue &&
        (uint64_t)process->held.bytes + process->unpooled_bytes + size > (uint64_t)process->peak_bytes)
        mp_tracked_repool(heap, thread, time_ns);
}

static void move_to_pool(struct mp_heap *heap, struct mp_thread *thread, uint64_t address,
                         const struct mp_block *block, uint16_t pool_id, enum mp_account_kind kind,
                         uint64_t time_ns)
{
    struct mp_account *from = mp_heap_account_of(heap, block);
    struct mp_account_key key = from->key;
    key.pool_id = pool_id;
    key.rule_stack = 0;
    key.kind = kind;
    if (!mp_block_id(block)) {
        repool(heap, thread, address, block, key, time_ns);
        return;
    }
    struct mp_account *account = mp_account_table_find(heap->accounts, &key, from->zone);
    if (account != from)
        mp_heap_move(heap, thread, address, block, account, time_ns);
}

void mp_tracked_tag(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id, uint64_t address,
                    uint64_t time_ns)
{
    struct mp_block block = mp_blocks_find(&thread->process->blocks, address);
    if (block.account_id)
        move_to_pool(heap, thread, address, &block, pool_id, MP_ACCOUNT_HEAP, time_ns);
    else if (!heap->has_gaps && !thread->process->identity.forked)
        mp_problem_at(heap->problems, "unmatched_tag", 0, time_ns,
                      "0x%" PRIx64 " was tagged as %s, but is no live heap block", address,
                      pool_name(heap, pool_id));
}

/* The account of a live heap block that was reported through memprof_track_alloc, or NULL. */
static const struct mp_account *adopting_account(const struct mp_heap *heap, struct mp_block block)
{
    const struct mp_account *account = mp_block_id(&block) ? mp_heap_account_of(heap, &block) : NULL;
    return account && account->kind == MP_ACCOUNT_ADOPTED ? account : NULL;
}

static bool is_adopted_by(const struct mp_heap *heap, struct mp_block block, uint16_t pool_id)
{
    const struct mp_account *account = adopting_account(heap, block);
    return account && account->key.pool_id == pool_id;
}

static void adopt(struct mp_heap *heap, struct mp_process *process, uint16_t pool_id, uint64_t address)
{
    struct tracked_pool *pool = find_pool(process->tracked, pool_id);
    if (g_hash_table_size(pool->adopted) >= FIRST_TIDY_COUNT + 2 * pool->fresh_count) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, pool->adopted);
        for (void *known; g_hash_table_iter_next(&iterator, &known, NULL);)
            if (!is_adopted_by(heap, mp_blocks_find(&process->blocks, (uintptr_t)known), pool_id))
                g_hash_table_iter_remove(&iterator);
        pool->fresh_count = g_hash_table_size(pool->adopted);
    }
    g_hash_table_add(pool->adopted, (void *)address);
}

void mp_tracked_adopt(struct mp_heap *heap, struct mp_process *process, const struct mp_account *account,
                      uint64_t address)
{
    adopt(heap, process, account->key.pool_id, address);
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

static void displace(struct mp_heap *heap, const struct mp_event *event, uint16_t pool_id)
{
    struct mp_block block =
        mp_tracked_release(heap, event->source->thread, pool_id, event->value, UINT64_MAX, event->time_ns);
    /* Nobody promises that the frees of a hooked allocator are seen. */
    if (block.account_id && event->origin->entry == MP_ENTRY_TRACK_ALLOC)
        mp_problem_at(heap->problems, "double_alloc", mp_heap_account_of(heap, &block)->key.stack,
                      event->time_ns,
                      "the block at 0x%" PRIx64
                      " that this stack allocated was tracked in %s again without being freed",
                      event->value, pool_name(heap, pool_id));
}

bool mp_tracked_allocate(struct mp_heap *heap, const struct mp_event *event)
{
    struct mp_thread *thread = event->source->thread;
    uint16_t pool_id = mp_heap_named_pool(heap, event->origin->pool);
    struct mp_block heap_block = mp_blocks_find(&thread->process->blocks, event->value);
    /*
     * Under sampling most heap blocks are unknown, and treating the known ones differently would be a bias.
     */
    if (heap_block.account_id && is_whole_block(&heap_block, event->size) && !heap->levels->sample_bytes) {
        adopt(heap, thread->process, pool_id, event->value);
        move_to_pool(heap, thread, event->value, &heap_block, pool_id, MP_ACCOUNT_ADOPTED, event->time_ns);
        return false;
    }

    struct mp_blocks *blocks = &find_pool(thread->process->tracked, pool_id)->blocks;
    struct mp_bucket_entry *entry =
        mp_blocks_insert_at_home(blocks, mp_blocks_home(blocks, event->value), event->value);
    if (MP_UNLIKELY(!entry)) {
        displace(heap, event, pool_id);
        entry = mp_blocks_insert(blocks, event->value);
    }
    struct mp_account *account = mp_heap_account_as(heap, thread, event->origin, MP_BY_TRACKED_ALLOCATOR);
    mp_blocks_fill(blocks, event->value, entry,
                   mp_heap_begin_block(heap, thread, account, event->value, event->size, event->time_ns));
    return true;
}

static const struct mp_account *account_in_any_pool(const struct mp_heap *heap,
                                                    const struct mp_process *process, uint64_t address)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->tracked->pools);
    for (void *pool; g_hash_table_iter_next(&iterator, NULL, &pool);) {
        struct mp_block block = mp_blocks_find(&((struct tracked_pool *)pool)->blocks, address);
        if (block.account_id)
            return mp_heap_account_of(heap, &block);
    }
    return adopting_account(heap, mp_blocks_find(&process->blocks, address));
}

static bool is_tracked_by_ancestor(const struct mp_process *process, uint16_t pool_id, uint64_t address)
{
    while ((process = process->inheritance->parent))
        if (mp_tracked_find(process, pool_id, address).account_id)
            return true;
    return false;
}

struct mp_block mp_tracked_find(const struct mp_process *process, uint16_t pool_id, uint64_t address)
{
    return mp_blocks_find(&find_pool(process->tracked, pool_id)->blocks, address);
}

bool mp_tracked_release_other(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id,
                              uint64_t address, uint64_t last_id, uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    struct mp_block block = mp_blocks_find(&process->blocks, address);
    if (is_adopted_by(heap, block, pool_id)) {
        if (mp_block_id(&block) <= last_id)
            unpool(heap, thread, address, &block, time_ns);
        return true;
    }
    if (!is_tracked_by_ancestor(process, pool_id, address))
        return false;
    g_hash_table_add(process->inheritance->released_tracked, (void *)address);
    return true;
}

void mp_tracked_prefetch(const struct mp_process *process, uint64_t address)
{
    const struct tracked_pool *pool = process->tracked->latest;
    mp_bucket_prefetch(mp_blocks_home(pool ? &pool->blocks : &process->blocks, address).bucket);
}

struct mp_block mp_tracked_release(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id,
                                   uint64_t address, uint64_t last_id, uint64_t time_ns)
{
    struct mp_blocks *blocks = &find_pool(thread->process->tracked, pool_id)->blocks;
    struct mp_spot spot = mp_blocks_locate(mp_blocks_home(blocks, address), address);
    if (!spot.entry)
        return (struct mp_block){0};
    struct mp_block block = mp_blocks_read(blocks, address, spot.entry);
    if (mp_block_id(&block) <= last_id) {
        mp_blocks_remove(blocks, address, spot);
        mp_heap_end_block(heap, thread, address, &block, time_ns);
    }
    return block;
}

void mp_tracked_free(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id, uint64_t address,
                     uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    if (mp_tracked_release(heap, thread, pool_id, address, UINT64_MAX, time_ns).account_id ||
        mp_tracked_release_other(heap, thread, pool_id, address, UINT64_MAX, time_ns))
        return;
    struct mp_block block = mp_blocks_find(&process->blocks, address);
    /* A block that operator new reported, and its owner again, is freed from both pools. */
    bool is_unpooled = block.account_id && !mp_block_id(&block);
    if (is_unpooled && mp_heap_account_of(heap, &block)->key.pool_id != pool_id)
        return;
    /* Some programs call free first. */
    const struct mp_account *account = mp_heap_recently_freed(heap, process, address);
    if (!is_unpooled && account && account->kind == MP_ACCOUNT_ADOPTED && account->key.pool_id == pool_id)
        return;

    account = account_in_any_pool(heap, process, address);
    if (account)
        mp_problem_at(heap->problems, "wrong_pool_free", account->key.stack, time_ns,
                      "the block at 0x%" PRIx64 " that this stack allocated is in %s, but was freed from %s",
                      address, pool_name(heap, account->key.pool_id), pool_name(heap, pool_id));
    else
        mp_heap_report_stray_free(heap, thread, address, time_ns);
}

void mp_tracked_discard(struct mp_heap *heap, struct mp_thread *thread, uint16_t pool_id, uint64_t time_ns)
{
    struct tracked_pool *pool = find_pool(thread->process->tracked, pool_id);
    size_t room = pool->blocks.most + pool->blocks.regions.capacity, count = pool->blocks.count;
    pool->was_discarded = true;
    MP_BLOCKS_EACH (&pool->blocks, walk)
        mp_tracked_release(heap, thread, pool_id, walk.address, UINT64_MAX, time_ns);
    /* An arena that was once large must not make every later reset slow. */
    if (room > 256 + 16 * count) {
        mp_blocks_destroy(&pool->blocks);
        mp_blocks_init(&pool->blocks);
    }

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, pool->adopted);
    for (void *address; g_hash_table_iter_next(&iterator, &address, NULL);) {
        struct mp_block block = mp_blocks_find(&thread->process->blocks, (uintptr_t)address);
        if (is_adopted_by(heap, block, pool_id))
            unpool(heap, thread, (uintptr_t)address, &block, time_ns);
    }
    g_hash_table_remove_all(pool->adopted);
}

GArray *mp_tracked_list(const struct mp_tracked *tracked)
{
    GArray *slots = g_array_new(false, false, sizeof(struct mp_slot));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, tracked->pools);
    for (void *pool; g_hash_table_iter_next(&iterator, NULL, &pool);)
        MP_BLOCKS_EACH (&((struct tracked_pool *)pool)->blocks, walk)
            g_array_append_val(slots, ((struct mp_slot){.key = walk.address, .block = walk.block}));
    return slots;
}

void mp_tracked_trim(struct mp_tracked *tracked)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, tracked->pools);
    for (void *pool; g_hash_table_iter_next(&iterator, NULL, &pool);) {
        struct mp_blocks *blocks = &((struct tracked_pool *)pool)->blocks;
        mp_blocks_trim(blocks);
        g_array_set_size(blocks->vacated, 0);
    }
}

bool mp_tracked_has_replaced(struct mp_tracked *tracked, const struct mp_account *account, uint64_t address)
{
    const struct tracked_pool *pool = find_pool(tracked, account->key.pool_id);
    return pool->was_discarded || mp_blocks_find(&pool->blocks, address).account_id;
}

void mp_tracked_insert(struct mp_tracked *tracked, const struct mp_account *account,
                       const struct mp_slot *slot)
{
    mp_blocks_put(&find_pool(tracked, account->key.pool_id)->blocks, slot->key, slot->block);
}
