#include "core/collector/ledger/hooked_blocks.h"

#include "core/collector/heap/address_index.h"
#include "core/collector/ledger/inheritance.h"
#include "core/collector/ledger/tracked.h"

struct hooked_pool {
    uint16_t id;
    struct mp_address_index *index; /* of its tracked blocks */
};

struct mp_hooked_blocks {
    GArray *pools;
    bool has_looked, is_built_on_heap;
};

static struct mp_hooked_blocks *hooked_of(struct mp_process *process)
{
    if (!process->hooked) {
        process->hooked = g_new0(struct mp_hooked_blocks, 1);
        process->hooked->pools = g_array_new(false, false, sizeof(struct hooked_pool));
    }
    return process->hooked;
}

static struct hooked_pool *pool_at(const struct mp_hooked_blocks *hooked, guint index)
{
    return &g_array_index(hooked->pools, struct hooked_pool, index);
}

void mp_hooked_blocks_free(struct mp_hooked_blocks *hooked)
{
    for (guint i = 0; i < hooked->pools->len; i++)
        mp_address_index_free(pool_at(hooked, i)->index);
    g_array_unref(hooked->pools);
    g_free(hooked);
}

MP_INLINE struct hooked_pool *find_pool(struct mp_hooked_blocks *hooked, uint16_t id)
{
    for (guint i = 0; i < hooked->pools->len; i++)
        if (pool_at(hooked, i)->id == id)
            return pool_at(hooked, i);
    g_array_append_vals(hooked->pools, &(struct hooked_pool){id, mp_address_index_new()}, 1);
    return pool_at(hooked, hooked->pools->len - 1);
}

struct ending {
    struct mp_heap *heap;
    struct mp_thread *thread;
    uint16_t pool_id;
    uint64_t start, time_ns;
};

static bool end_if_overlapping(void *data, uint64_t address)
{
    const struct ending *ending = data;
    struct mp_block block = mp_tracked_find(ending->thread->process, ending->pool_id, address);
    if (block.account_id && address < ending->start && address + mp_block_size(&block) <= ending->start)
        return false;
    if (block.account_id)
        mp_tracked_free(ending->heap, ending->thread, ending->pool_id, address, ending->time_ns);
    return true;
}

void mp_heap_end_blocks_within(struct mp_heap *heap, struct mp_thread *thread, uint64_t start,
                               uint64_t size_bytes, uint64_t time_ns)
{
    const struct mp_hooked_blocks *hooked = thread->process->hooked;
    for (guint i = 0; i < hooked->pools->len; i++)
        mp_address_index_take(pool_at(hooked, i)->index, start, start + size_bytes, false, end_if_overlapping,
                              &(struct ending){heap, thread, pool_at(hooked, i)->id, start, time_ns});
}

static void allocate_tracked(struct mp_heap *heap, const struct mp_event *event)
{
    struct mp_thread *thread = event->source->thread;
    const struct hooked_pool *pool =
        find_pool(hooked_of(thread->process), mp_heap_named_pool(heap, event->origin->pool));
    struct ending ending = {heap, thread, pool->id, event->value, event->time_ns};
    mp_address_index_take(pool->index, event->value, event->value + MAX(event->size, 1U), true,
                          end_if_overlapping, &ending);
    if (mp_tracked_allocate(heap, event))
        mp_address_index_add(pool->index, event->value, event->size);
}

static void name_allocator(struct mp_process *process, bool serves_malloc, const char *name)
{
    char **known = &process->identity.allocator;
    if (!*known || (process->has_linked_allocator && !serves_malloc))
        return;
    g_autofree char *before = *known;
    *known = serves_malloc ? g_strdup_printf("%.64s", name) : g_strdup_printf("%s, %.64s", before, name);
    process->has_linked_allocator = true;
    mp_rss_leave_glibc(process->rss);
}

void mp_hooked_blocks_learn(struct mp_process *process, uint64_t facts, const char *name)
{
    process->linked_facts = (uint8_t)facts;
    process->identity.malloc_replaced &= !(facts & MP_LINKED_IS_KNOWN);
    if (*name)
        name_allocator(process, facts & MP_LINKED_IS_KNOWN, name);
}

/* Until now it may only have passed calls on. */
static void note_first_own_block(struct mp_heap *heap, struct mp_process *process, uint64_t time_ns)
{
    process->has_own_blocks = true;
    if (!(process->linked_facts & MP_LINKED_IS_KNOWN))
        name_allocator(process, process->linked_facts & MP_LINKED_SERVES_MALLOC, "its own");
    if (process->linked_facts & MP_LINKED_IS_PARTIAL)
        mp_problem_about(heap->problems, "own_allocator", time_ns,
                         "some calls of the program's own malloc, free, operator new or delete are not seen: "
                         "they are inlined, or the function is too short to hold a jump");
}

static bool is_inside_heap_block(struct mp_process *process, uint64_t address)
{
    MP_BLOCKS_EACH (&process->blocks, walk)
        if (address - walk.address < mp_block_size(&walk.block))
            return true;
    return false;
}

/* False if the heap has another's block there. One whose id is above `last_id` is newer than the call. */
MP_INLINE bool release_own(struct mp_heap *heap, struct mp_thread *thread, uint64_t address, uint64_t last_id,
                           uint64_t time_ns)
{
    struct mp_blocks *blocks = &thread->process->blocks;
    struct mp_spot spot = mp_blocks_locate(mp_blocks_home(blocks, address), address);
    if (!spot.entry)
        return true;
    struct mp_block block = mp_blocks_read(blocks, address, spot.entry);
    if (!mp_heap_account_of(heap, &block)->key.is_own || mp_block_id(&block) > last_id)
        return false;
    mp_heap_release(heap, thread, address, spot, time_ns);
    return true;
}

static void allocate_own(struct mp_heap *heap, const struct mp_event *event)
{
    struct mp_thread *thread = event->source->thread;
    struct mp_process *process = thread->process;
    struct mp_hooked_blocks *hooked = hooked_of(process);
    if (!hooked->has_looked)
        hooked->is_built_on_heap = is_inside_heap_block(process, event->value);
    hooked->has_looked = true;
    if (hooked->is_built_on_heap || !release_own(heap, thread, event->value, UINT64_MAX, event->time_ns))
        return;
    if (!process->has_own_blocks)
        note_first_own_block(heap, process, event->time_ns);
    mp_heap_allocate(heap, event, thread, mp_blocks_home(&process->blocks, event->value),
                     mp_heap_account_as(heap, thread, event->origin, MP_BY_OWN_MALLOC));
}

void mp_hooked_blocks_allocate(struct mp_heap *heap, const struct mp_event *event)
{
    if (event->value)
        (event->origin->entry == MP_ENTRY_TRACK_HOOK ? allocate_tracked : allocate_own)(heap, event);
}

MP_INLINE bool release_from_pool(struct mp_heap *heap, struct mp_thread *thread,
                                 const struct hooked_pool *pool, uint64_t address, uint64_t last_id,
                                 uint64_t time_ns)
{
    struct mp_block block = mp_tracked_release(heap, thread, pool->id, address, last_id, time_ns);
    if (!block.account_id)
        return mp_tracked_release_other(heap, thread, pool->id, address, last_id, time_ns);
    if (mp_block_id(&block) <= last_id)
        mp_address_index_remove(pool->index, address, mp_block_size(&block));
    return true;
}

void mp_hooked_blocks_release(struct mp_heap *heap, struct mp_thread *thread, const struct mp_note *note,
                              uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    struct mp_hooked_blocks *hooked = hooked_of(process);
    uint64_t address = note->values[0];
    if (note->kind == MP_NOTE_HOOKED_RESIZING)
        thread->last_id_before_resize = heap->last_id;
    if (note->kind == MP_NOTE_HOOKED_RESIZING || !address)
        return;
    uint64_t last_id = note->kind == MP_NOTE_HOOKED_RESIZED ? thread->last_id_before_resize : UINT64_MAX;
    if (!note->values[1]) {
        if (process->identity.forked && !mp_blocks_find(&process->blocks, address).account_id)
            mp_heap_release_inherited(heap, process, address);
        thread->last_hooked_free = release_own(heap, thread, address, last_id, time_ns) ? address : 0;
        return;
    }
    /* Several pools may have one function that frees. */
    const struct hooked_pool *named = find_pool(hooked, mp_heap_named_pool(heap, note->values[1]));
    bool is_found = release_from_pool(heap, thread, named, address, last_id, time_ns);
    for (guint i = 0; i < hooked->pools->len && !is_found; i++)
        is_found = pool_at(hooked, i) != named &&
                   release_from_pool(heap, thread, pool_at(hooked, i), address, last_id, time_ns);
}
