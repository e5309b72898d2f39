#include "core/collector/memory/forks.h"

#include "core/collector/memory/mappings.h"

enum {
    MAX_PENDING = 256, /* a fork that fails is never claimed */
    /* Listing blocks may visit this many table slots at first, and one more for each NS_A_SLOT of the run. */
    FIRST_SLOTS = 4 << 20,
    NS_A_SLOT = 128,
    MAX_LISTED_BLOCKS = 1 << 20,
};

struct pending_fork {
    uint64_t number, heap_bytes;
    GArray *blocks, *pieces;
};

struct mp_forks {
    struct pending_fork pending[MAX_PENDING];
    uint64_t count, slots_visited;
};

struct mp_forks *mp_forks_new(void)
{
    return g_new0(struct mp_forks, 1);
}

struct mp_heritage *mp_heritage_new(void)
{
    struct mp_heritage *heritage = g_new0(struct mp_heritage, 1);
    heritage->released = g_hash_table_new(NULL, NULL);
    return heritage;
}

void mp_heritage_free(struct mp_heritage *heritage)
{
    g_clear_pointer(&heritage->blocks, g_array_unref);
    g_clear_pointer(&heritage->bequest, g_array_unref);
    g_hash_table_unref(heritage->released);
    g_free(heritage);
}

void mp_heritage_release(struct mp_heritage *heritage, uint64_t address)
{
    if (heritage->blocks && g_hash_table_size(heritage->released) < heritage->blocks->len)
        g_hash_table_add(heritage->released, (void *)address);
}

void mp_heritage_list(const struct mp_heritage *heritage, GArray *spans)
{
    for (guint i = 0; heritage->blocks && i < heritage->blocks->len; i++) {
        const struct mp_span *block = &g_array_index(heritage->blocks, struct mp_span, i);
        if (!g_hash_table_contains(heritage->released, (void *)block->start))
            g_array_append_vals(spans, block, 1);
    }
}

/* NULL if some are unknown, or if listing them would hold up a program that forks often. */
static GArray *list_blocks(struct mp_forks *forks, const struct mp_process *process, uint64_t time_ns)
{
    const struct mp_heritage *heritage = process->heritage;
    size_t inherited = heritage->blocks ? heritage->blocks->len : 0;
    uint64_t slots_visited =
        forks->slots_visited + 4 * (process->blocks.count + process->blocks.regions.count + inherited);
    if ((process->forked && !heritage->blocks) || process->blocks.count + inherited > MAX_LISTED_BLOCKS ||
        slots_visited > FIRST_SLOTS + time_ns / NS_A_SLOT)
        return NULL;
    forks->slots_visited = slots_visited;
    GArray *blocks =
        g_array_sized_new(false, false, sizeof(struct mp_span), process->blocks.count + inherited);
    g_array_set_size(blocks, process->blocks.count);
    struct mp_span *next = (struct mp_span *)blocks->data;
    MP_BLOCKS_EACH (&process->blocks, walk)
        *next++ = (struct mp_span){walk.address, walk.address + mp_block_size(walk.block)};
    mp_heritage_list(heritage, blocks);
    return blocks;
}

static void clear_pending(struct pending_fork *pending)
{
    g_clear_pointer(&pending->blocks, g_array_unref);
    g_clear_pointer(&pending->pieces, g_array_unref);
}

void mp_forks_begin(struct mp_ledger *ledger, struct mp_process *parent, uint64_t number, uint64_t time_ns)
{
    struct mp_forks *forks = ledger->forks;
    struct mp_heritage *heritage = parent->heritage;
    /* It rises with every allocation and every free. */
    uint64_t version = 2 * parent->total.count - parent->blocks.count + g_hash_table_size(heritage->released);
    if (!heritage->bequest || heritage->bequest_version != version) {
        g_clear_pointer(&heritage->bequest, g_array_unref);
        if (ledger->options->leak_scan && !ledger->has_gaps)
            heritage->bequest = list_blocks(forks, parent, time_ns);
        heritage->bequest_version = version;
    }
    heritage->has_forked = true;
    struct pending_fork *pending = &forks->pending[forks->count++ % MAX_PENDING];
    clear_pending(pending);
    *pending = (struct pending_fork){number, parent->held + heritage->bytes,
                                     heritage->bequest ? g_array_ref(heritage->bequest) : NULL,
                                     mp_mappings_copy(parent->mappings)};
}

void mp_forks_inherit(struct mp_ledger *ledger, struct mp_process *child, uint64_t number)
{
    for (size_t i = 0; i < MAX_PENDING && !child->heritage->blocks; i++) {
        struct pending_fork *pending = &ledger->forks->pending[i];
        if (pending->pieces && pending->number == number) {
            child->heritage->blocks = g_steal_pointer(&pending->blocks);
            child->heritage->bytes = pending->heap_bytes;
            mp_mappings_inherit(child->mappings, pending->pieces);
            clear_pending(pending);
        }
    }
}
