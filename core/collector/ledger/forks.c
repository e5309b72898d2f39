#include "core/collector/ledger/forks.h"

#include "core/collector/ledger/inheritance.h"

enum {
    MAX_PENDING = 256, /* a fork that fails is never claimed */
    MAX_CLAIM_NS = 300000000,
    STALE_SECONDS = 60,
};

struct pending_fork {
    uint64_t number, last_id, time_ns;
    struct mp_process *parent; /* NULL once it has ended */
    struct mp_amount heap;
    bool has_unseen_library, is_partial;
    GPtrArray *tables;
    struct mp_heap_outline outline;
    GArray *ranges; /* NULL once it is claimed */
};

struct mp_forks {
    struct pending_fork pending[MAX_PENDING];
    uint64_t count;
};

struct mp_forks *mp_forks_new(void)
{
    return g_new0(struct mp_forks, 1);
}

static void clear_pending(struct pending_fork *pending)
{
    g_clear_pointer(&pending->tables, g_ptr_array_unref);
    g_clear_pointer(&pending->ranges, g_array_unref);
    mp_heap_outline_clear(&pending->outline);
    pending->parent = NULL;
}

void mp_forks_begin(struct mp_forks *forks, struct mp_process *parent, uint64_t number, uint64_t last_id,
                    uint64_t time_ns)
{
    struct mp_inheritance *own = parent->inheritance;
    GPtrArray *tables = mp_inheritance_copy(own);
    if (parent->blocks.count)
        g_ptr_array_add(tables, mp_blocks_copy(&parent->blocks));
    for (struct pending_fork *old = forks->pending; old != forks->pending + MAX_PENDING; old++)
        if (old->ranges && (time_ns - old->time_ns) / 1000000000 > STALE_SECONDS)
            clear_pending(old);
    own->has_forked = true;

    struct pending_fork *pending = &forks->pending[forks->count++ % MAX_PENDING];
    clear_pending(pending);
    *pending = (struct pending_fork){.number = number,
                                     .last_id = last_id,
                                     .time_ns = time_ns,
                                     .parent = parent,
                                     .heap = {.bytes = parent->held.bytes + own->bytes,
                                              .count = (int64_t)parent->blocks.count + own->count},
                                     .has_unseen_library = parent->has_unseen_library,
                                     .is_partial = own->is_partial,
                                     .tables = tables,
                                     .outline = mp_heap_pages_outline(mp_rss_heap_pages(parent->rss)),
                                     .ranges = mp_mappings_copy(parent->mappings)};
}

void mp_forks_claim(struct mp_forks *forks, struct mp_process *child, uint64_t number, uint64_t time_ns)
{
    struct mp_inheritance *inheritance = child->inheritance;
    /* A process is forked once, and before it forks, whatever an overwritten ring says. */
    if (inheritance->has_claimed || inheritance->has_forked)
        return;
    for (struct pending_fork *pending = forks->pending; pending != forks->pending + MAX_PENDING; pending++) {
        if (!pending->ranges || pending->number != number)
            continue;
        inheritance->has_claimed = true;
        inheritance->parent = pending->parent;
        if (pending->parent)
            g_ptr_array_add(pending->parent->inheritance->children, child);
        child->has_unseen_library = pending->has_unseen_library;
        inheritance->last_id = pending->last_id;
        inheritance->bytes = pending->heap.bytes;
        inheritance->count = pending->heap.count;
        inheritance->is_partial = pending->is_partial;
        g_ptr_array_extend_and_steal(inheritance->tables, g_steal_pointer(&pending->tables));
        mp_heap_pages_inherit(mp_rss_heap_pages(child->rss), &pending->outline);
        mp_mappings_inherit(child->mappings, pending->ranges, time_ns);
        clear_pending(pending);
        return;
    }
}

bool mp_forks_await_child(const struct mp_forks *forks, const struct mp_process *process, uint64_t time_ns)
{
    for (size_t i = 0; process->inheritance->has_forked && i < MAX_PENDING; i++)
        if (forks->pending[i].parent == process && time_ns - forks->pending[i].time_ns < MAX_CLAIM_NS)
            return true;
    return false;
}

void mp_forks_forget(struct mp_forks *forks, const struct mp_process *process)
{
    for (size_t i = 0; process->inheritance->has_forked && i < MAX_PENDING; i++)
        if (forks->pending[i].parent == process)
            forks->pending[i].parent = NULL;
}
