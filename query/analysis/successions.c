#include "query/analysis/successions.h"

#include "core/base/table.h"
#include "core/replay/timing_wheel.h"
#include "query/analysis/block_cursor.h"
#include "query/analysis/capture_facts.h"

enum { FEWEST_TO_PRUNE = 1 << 16 };

/* Ids count from 1 in each walk. The id is 0 where there is no block. */
struct block {
    int64_t id, size, free_ns;
    struct mp_source *source;
    uint32_t thread_id; /* while it waits for its free, the thread that frees it */
    bool is_chosen;
};

struct thread {
    int64_t last_id;        /* of a block that can be a successor */
    struct block latest[2]; /* of the heap, and tracked; until the thread's next free */
    struct block resized;   /* what it has passed to realloc */
};

struct mp_successions {
    const mp_scope *scope;
    GError **error;
    mp_block_cursor *blocks;
    mp_growers *growers;
    GPtrArray *sources;
    GArray *sources_by_account;
    int64_t whole_from_ns; /* before it, blocks are missing */
    guint walk_count;
    int64_t unseen_reallocs; /* that grew a block: the summary tier's, less those of the first walk */
    /* A bit for each id: its thread freed it straight after an allocation. Later walks skip many frees. */
    GArray *prompt_frees;

    /* The rest is for one walk. */
    const struct mp_succession_handler *handler;
    void *data;
    int64_t last_id;
    struct mp_table threads;
    struct thread *thread; /* the one that was last asked for */
    uint32_t thread_id;
    struct mp_table chains; /* by the id of their block */

    /* Each thread's latest block in each group, until it has succeeded another: its *candidate*. */
    GArray *candidates;        /* by group, for the first thread that allocated there */
    struct mp_table of_others; /* by group and thread */
    uint32_t prune_at;

    struct mp_timing_wheel wheel;
    GArray *waiting;     /* by the wheel's slot */
    struct block newest; /* most blocks are freed before the next is allocated, and need no wheel */
};

mp_successions *mp_successions_new(const mp_scope *scope, GError **error)
{
    mp_successions *all = g_new0(mp_successions, 1);
    all->scope = scope;
    all->error = error;
    all->growers = mp_growers_new();
    all->sources = g_ptr_array_new_with_free_func(g_free);
    all->sources_by_account = g_array_new(FALSE, TRUE, sizeof(struct mp_source *));
    all->prompt_frees = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    all->unseen_reallocs = mp_sql_integer(scope->db, error, "SELECT total(realloc_count) FROM site_totals");
    all->whole_from_ns = mp_capture_facts_read(scope->db, error).dropped_before_ns;
    return all;
}

void mp_successions_free(mp_successions *all)
{
    g_clear_pointer(&all->blocks, mp_block_cursor_end);
    mp_growers_free(all->growers);
    g_ptr_array_unref(all->sources);
    g_array_unref(all->sources_by_account);
    g_array_unref(all->prompt_frees);
    g_free(all);
}

const GPtrArray *mp_successions_sources(const mp_successions *all)
{
    return all->sources;
}

static struct mp_source *add_source(mp_successions *all, int64_t account_id)
{
    struct mp_source *source = g_new0(struct mp_source, 1);
    mp_stacks *stacks = all->scope->stacks;
    source->account = *all->blocks->account;
    source->callers_id = mp_stacks_of_account(stacks, account_id, all->error).callers_id;
    source->grower = mp_grower_of(
        all->growers, mp_stacks_whole(stacks, source->callers_id, source->account.stack_id, all->error),
        source->account.tracked);
    source->grower.hides_wrappers = source->callers_id <= 0;
    source->number = all->sources->len;
    g_ptr_array_add(all->sources, source);
    return source;
}

static inline struct mp_source *current_source(mp_successions *all)
{
    int64_t account_id = mp_block_get(all->blocks, MP_ALLOCATION_ACCOUNT_ID);
    struct mp_source **source = &MP_SLOT(all->sources_by_account, struct mp_source *, account_id);
    if (G_UNLIKELY(!*source))
        *source = add_source(all, account_id);
    return *source;
}

/* Adds one of zeros if there is none. */
static inline void *find_or_add(struct mp_table *table, uint64_t number, size_t bytes)
{
    uint64_t key = mp_table_spread(number + 1);
    struct mp_slot *slot = mp_table_probe(table, key);
    if (G_LIKELY(slot->key))
        return slot->pointer;
    void *added = g_malloc0(bytes);
    mp_table_fill(table, slot, (struct mp_slot){.key = key, .pointer = added});
    return added;
}

static void free_table(struct mp_table *table)
{
    MP_TABLE_EACH (table, slot)
        g_free(slot->pointer);
    mp_table_destroy(table);
}

static inline struct thread *find_thread(mp_successions *all, uint32_t id)
{
    if (G_UNLIKELY(!all->thread || id != all->thread_id))
        all->thread = find_or_add(&all->threads, id, sizeof(struct thread));
    all->thread_id = id;
    return all->thread;
}

/* The result lasts until the next call. */
static inline struct block *find_candidate(mp_successions *all, uint32_t group, uint32_t thread_id)
{
    struct block *first = &MP_SLOT(all->candidates, struct block, group);
    if (G_UNLIKELY(!first->thread_id))
        first->thread_id = thread_id;
    return G_LIKELY(first->thread_id == thread_id)
               ? first
               : find_or_add(&all->of_others, (uint64_t)group << 32 | thread_id, sizeof(struct block));
}

static bool keep_candidate(struct mp_slot *slot, void *now_ns)
{
    const struct block *candidate = slot->pointer;
    bool is_live = candidate->id && candidate->free_ns > *(const int64_t *)now_ns;
    if (!is_live)
        g_free(slot->pointer);
    return is_live;
}

/* A server may have a thread for each request. */
static void prune_candidates(mp_successions *all, int64_t now_ns)
{
    mp_table_filter(&all->of_others, keep_candidate, &now_ns);
    all->prune_at = MAX(2 * all->of_others.count, FEWEST_TO_PRUNE);
}

static inline void *take_chain(mp_successions *all, int64_t id)
{
    if (all->chains.count == 0)
        return NULL;
    struct mp_slot *slot = mp_table_probe(&all->chains, mp_table_spread((uint64_t)id));
    if (!slot->key)
        return NULL;
    void *chain = slot->pointer;
    mp_table_remove(&all->chains, slot);
    return chain;
}

static inline void end_chain(mp_successions *all, int64_t id)
{
    void *chain = take_chain(all, id);
    if (chain)
        all->handler->end(all->data, chain);
}

static struct mp_succession describe(const struct block *old, const struct block *new)
{
    struct mp_succession step = {old->source, new->source, old->size, new->size, .is_chosen = new->is_chosen};
    for (unsigned kinship = 0; kinship < MP_KINSHIPS; kinship++)
        step.kinships |= (unsigned)(step.old->grower.groups[kinship] == step.new->grower.groups[kinship])
                         << kinship;
    return step;
}

static void follow(mp_successions *all, const struct mp_succession *step, int64_t old_id, int64_t new_id)
{
    void *chain = all->handler->follow(all->data, step, take_chain(all, old_id));
    if (!chain)
        return;
    end_chain(all, new_id);
    uint64_t key = mp_table_spread((uint64_t)new_id);
    mp_table_fill(&all->chains, mp_table_probe(&all->chains, key),
                  (struct mp_slot){.key = key, .pointer = chain});
}

/* The less two stacks share, the more the rest must fit. */
static bool is_plausible(const struct mp_succession *step)
{
    if (step->kinships >= 1U << MP_SAME_4_FRAMES)
        return true;
    return step->kinships ? step->is_adjacent || mp_succession_is_geometric(step)
                          : step->is_adjacent && mp_succession_is_geometric(step);
}

static inline bool outlasts(const struct block *candidate, const struct block *old)
{
    return candidate->id > old->id && candidate->free_ns > old->free_ns;
}

/* It is no longer a candidate in those of its groups. */
static void withdraw(mp_successions *all, const struct block *block, unsigned kinships)
{
    for (unsigned kinship = 0; kinship < MP_KINSHIPS; kinship++) {
        if (!(kinships & 1U << kinship))
            continue;
        struct block *candidate =
            find_candidate(all, block->source->grower.groups[kinship], block->thread_id);
        candidate->id = candidate->id == block->id ? 0 : candidate->id;
    }
}

/* The best successor so far. */
struct choice {
    struct block block;
    struct mp_succession step;
    enum { NO_FIT, REPLACES, IS_LARGER, IS_GEOMETRIC } fit;
};

static void consider(mp_successions *all, const struct block *old, const struct block *candidate,
                     int64_t latest_id, struct choice *choice)
{
    struct choice other = {*candidate, describe(old, candidate), NO_FIT};
    other.step.is_adjacent = candidate->id == latest_id;
    if (candidate->size <= old->size)
        other.fit = other.step.kinships ? REPLACES : NO_FIT;
    else if (is_plausible(&other.step) &&
             (!all->handler->admits || all->handler->admits(all->data, &other.step)))
        other.fit = mp_succession_is_geometric(&other.step) ? IS_GEOMETRIC : IS_LARGER;
    if (other.fit > choice->fit)
        *choice = other;
}

/* Elements may be copied and destroyed in between, so the closest kin comes before the latest block. */
static void find_successor(mp_successions *all, const struct block *old, const struct block *latest)
{
    struct choice choice;
    choice.fit = NO_FIT;
    int64_t seen_id = 0;
    for (int kinship = MP_KINSHIPS; kinship >= 0 && choice.fit != IS_GEOMETRIC; kinship--) {
        const struct block *candidate =
            kinship > 0 ? find_candidate(all, old->source->grower.groups[kinship - 1], old->thread_id)
                        : latest;
        if (candidate->id != seen_id && outlasts(candidate, old) && !candidate->source->is_passed_over)
            consider(all, old, candidate, latest->id, &choice);
        seen_id = candidate->id;
    }
    if (choice.fit == NO_FIT) {
        end_chain(all, old->id);
        return;
    }
    withdraw(all, &choice.block, choice.fit == REPLACES ? choice.step.kinships : ~0U);
    follow(all, &choice.step, old->id, choice.block.id);
}

/*
 * Only a realloc ends a block at the very time of an allocation: its own, or that of another thread that got
 * the old address first. Either way, the freeing thread's next block is the new one.
 */
static inline void release(mp_successions *all, const struct block *old, int64_t now_ns)
{
    struct thread *thread = find_thread(all, old->thread_id);
    struct block *latest = &thread->latest[old->source->account.tracked];
    uint64_t *prompt = &MP_SLOT(all->prompt_frees, uint64_t, (guint)(old->id / 64)), bit = UINT64_C(1)
                                                                                           << old->id % 64;
    if (all->walk_count == 0)
        *prompt |= latest->id ? bit : 0;
    else if (!(*prompt & bit))
        latest->id = 0;
    if (old->free_ns == now_ns)
        thread->resized = *old;
    else if (old->id < thread->last_id && !old->source->is_dead_end)
        find_successor(all, old, latest);
    else
        end_chain(all, old->id);
    latest->id = 0;
}

/* Those that are due by now, when a block is allocated. */
static inline void release_due(mp_successions *all, int64_t now_ns)
{
    uint64_t due_ns, limit_ns = (uint64_t)now_ns + 1;
    bool is_due = all->newest.free_ns <= now_ns;
    if (all->newest.id && !is_due)
        MP_SLOT(all->waiting, struct block, mp_timing_wheel_push(&all->wheel, all->newest.free_ns)) =
            all->newest;
    for (size_t slot;
         all->wheel.least_key < limit_ns && (slot = mp_timing_wheel_pop(&all->wheel, limit_ns, &due_ns));)
        release(all, &g_array_index(all->waiting, struct block, slot), now_ns);
    if (all->newest.id && is_due)
        release(all, &all->newest, now_ns);
    all->newest.id = 0;
}

static inline void count_block(struct mp_source *source, int64_t size)
{
    if (source->count++ == 0 || size < source->smallest_size) {
        source->smallest_size = size;
        source->smallest_count = 0;
    }
    source->smallest_count += size == source->smallest_size;
}

static inline void nominate(mp_successions *all, const struct block *block, int64_t now_ns)
{
    const struct mp_grower *grower = &block->source->grower;
    for (unsigned kinship = 0; kinship < MP_KINSHIPS; kinship++) {
        struct block *candidate = find_candidate(all, grower->groups[kinship], block->thread_id);
        bool may_be_element = grower->hides_wrappers && kinship == MP_SAME_STACK && candidate->id &&
                              candidate->free_ns > now_ns && candidate->size > block->size;
        if (!may_be_element)
            *candidate = *block;
    }
    if (G_UNLIKELY(all->of_others.count >= all->prune_at))
        prune_candidates(all, now_ns);
}

static inline void allocate(mp_successions *all)
{
    mp_block_cursor *blocks = all->blocks;
    int64_t now_ns = mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS);
    release_due(all, now_ns);
    struct mp_source *source = current_source(all);
    struct block block = {.id = ++all->last_id,
                          .size = mp_block_get(blocks, MP_ALLOCATION_SIZE),
                          .free_ns = mp_block_get(blocks, MP_ALLOCATION_FREE_NS),
                          .source = source,
                          .thread_id = (uint32_t)mp_block_get(blocks, MP_ALLOCATION_THREAD_ID),
                          .is_chosen =
                              blocks->chosen && now_ns >= all->scope->from_ns && now_ns < all->scope->to_ns};
    struct thread *thread = find_thread(all, block.thread_id);
    struct block *latest = &thread->latest[source->account.tracked];
    latest->id = 0;
    if (thread->resized.id && mp_block_is_last_of_its_time(blocks)) {
        struct mp_succession step = describe(&thread->resized, &block);
        step.is_realloc = step.old->meets_realloc = step.new->meets_realloc = true;
        mp_add(&all->unseen_reallocs, -(all->walk_count == 0 && step.new_size > step.old_size));
        follow(all, &step, thread->resized.id, block.id);
        thread->resized.id = 0;
    } else if (now_ns >= all->whole_from_ns) {
        if (all->walk_count == 0)
            count_block(source, block.size);
        nominate(all, &block, now_ns);
        *latest = block;
        thread->last_id = source->is_passed_over ? thread->last_id : block.id;
    }
    bool may_matter = !source->is_dead_end || source->meets_realloc;
    if (block.free_ns != INT64_MAX && may_matter) {
        all->newest = block;
        all->newest.thread_id = (uint32_t)mp_block_get(blocks, MP_ALLOCATION_FREE_THREAD_ID);
    }
}

static void begin_walk(mp_successions *all)
{
    struct mp_filter filter = mp_filter_all();
    filter.as_of_ns = 0; /* a later tag does not move the step */
    filter.is_read_once = true;
    if (all->blocks)
        mp_block_cursor_restart(all->blocks, &filter);
    else
        all->blocks = mp_block_cursor_begin(all->scope, &filter, all->error);
    all->last_id = 0;
    all->thread = NULL;
    all->prune_at = FEWEST_TO_PRUNE;
    all->candidates = g_array_new(FALSE, TRUE, sizeof(struct block));
    all->waiting = g_array_new(FALSE, TRUE, sizeof(struct block));
    mp_table_init(&all->threads);
    mp_table_init(&all->chains);
    mp_table_init(&all->of_others);
    mp_timing_wheel_init(&all->wheel);
}

static void end_walk(mp_successions *all)
{
    MP_TABLE_EACH (&all->chains, slot)
        all->handler->end(all->data, slot->pointer);
    mp_table_destroy(&all->chains);
    free_table(&all->threads);
    free_table(&all->of_others);
    g_array_unref(all->candidates);
    g_array_unref(all->waiting);
    mp_timing_wheel_clear(&all->wheel);
    all->walk_count++;
}

void mp_successions_walk(mp_successions *all, const struct mp_succession_handler *handler, void *data)
{
    bool may_find = all->walk_count == 0;
    for (guint i = 0; i < all->sources->len; i++) {
        struct mp_source *source = all->sources->pdata[i];
        /* The first walk does not follow a dead end's blocks, and so may have missed their reallocs. */
        source->meets_realloc |= all->unseen_reallocs != 0;
        may_find |= !source->is_passed_over || source->meets_realloc;
    }
    if (!may_find)
        return;
    all->handler = handler;
    all->data = data;
    begin_walk(all);
    while (mp_block_cursor_next_any(all->blocks))
        allocate(all);
    release_due(all, INT64_MAX);
    end_walk(all);
}
