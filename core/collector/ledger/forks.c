#include "core/collector/ledger/forks.h"

#include "core/collector/ledger/inheritance.h"

enum {
    MAX_PENDING = 256, /* a fork that fails is never claimed */
    MAX_CLAIM_NS = 300000000,
    /* Listing blocks may visit this many table slots at first, and one more for each NS_A_SLOT of the run. */
    FIRST_SLOTS = 4 << 20,
    NS_A_SLOT = 128,
    MAX_LISTED_BLOCKS = 1 << 20,
};

struct pending_fork {
    uint64_t number, last_id, time_ns;
    struct mp_process *parent; /* NULL once it has ended */
    struct mp_amount heap;
    bool has_unseen_library;
    GArray *spans;
    struct mp_heap_outline outline;
    GArray *ranges; /* NULL once it is claimed */
};

struct mp_forks {
    struct pending_fork pending[MAX_PENDING];
    uint64_t count, slots_visited;
};

struct mp_forks *mp_forks_new(void)
{
    return g_new0(struct mp_forks, 1);
}

/* NULL if some are unknown, or if listing them would hold up a program that forks often. */
static GArray *list_blocks(struct mp_forks *forks, const struct mp_process *process, uint64_t time_ns)
{
    const struct mp_inheritance *inheritance = process->inheritance;
    size_t inherited = inheritance->spans ? inheritance->spans->len : 0;
    uint64_t slots_visited =
        forks->slots_visited + 4 * (process->blocks.count + process->blocks.regions.count + inherited);
    if ((process->identity.forked && !inheritance->spans) ||
        process->blocks.count + inherited > MAX_LISTED_BLOCKS ||
        slots_visited > FIRST_SLOTS + time_ns / NS_A_SLOT)
        return NULL;
    forks->slots_visited = slots_visited;
    GArray *spans =
        g_array_sized_new(false, false, sizeof(struct mp_span), process->blocks.count + inherited);
    g_array_set_size(spans, process->blocks.count);
    struct mp_span *next = (struct mp_span *)spans->data;
    MP_BLOCKS_EACH (&process->blocks, walk)
        *next++ = (struct mp_span){walk.address, walk.address + mp_block_size(walk.block)};
    mp_inheritance_list(inheritance, spans);
    return spans;
}

static void clear_pending(struct pending_fork *pending)
{
    g_clear_pointer(&pending->spans, g_array_unref);
    g_clear_pointer(&pending->ranges, g_array_unref);
    mp_heap_outline_clear(&pending->outline);
    pending->parent = NULL;
}

void mp_forks_begin(struct mp_forks *forks, struct mp_process *parent, uint64_t number, uint64_t last_id,
                    bool is_scanned, uint64_t time_ns)
{
    struct mp_inheritance *own = parent->inheritance;
    /* It rises with every allocation and every free. */
    uint64_t version = 2 * parent->total.count - parent->blocks.count + g_hash_table_size(own->released);
    if (!own->listed || own->listed_version != version) {
        g_clear_pointer(&own->listed, g_array_unref);
        own->listed = is_scanned ? list_blocks(forks, parent, time_ns) : NULL;
        own->listed_version = version;
    }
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
                                     .spans = own->listed ? g_array_ref(own->listed) : NULL,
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
        inheritance->spans = g_steal_pointer(&pending->spans);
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
