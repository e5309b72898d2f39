/* What keeps a snapshot's blocks alive, and what they are. One worker calls these, in this order. */
#ifndef MP_HOLDERS_HOLDERS_H
#define MP_HOLDERS_HOLDERS_H

#include "core/collector/intake/modules.h"
#include "core/collector/scan/accounts.h"
#include "core/collector/scan/heap_graph.h"

/* What it points to must last until mp_holders_free. */
struct mp_holders_setup {
    int64_t snapshot_id, time_ns;
    uint32_t block_count;
    uint64_t sample_bytes; /* 0 unless blocks are sampled */
    const struct mp_scan_accounts *accounts;
    mp_layout *layout;
    struct mp_modules *modules;
    pid_t pid; /* whose files are the layout's */
};

struct mp_holders *mp_holders_new(const struct mp_holders_setup *setup);

/* Shows it the start of a block, while the scan reads that. `data` is the holders. */
void mp_holders_see_block(void *data, uint32_t block, const struct mp_slot *slot, const void *bytes,
                          size_t size_bytes);

/* Reads what else it needs of the process's memory. It may add to the graph's roots. */
void mp_holders_read(struct mp_holders *holders, struct mp_heap_graph *graph);

/*
 * Needs the names of the accounts' frames, and not the process. It frees the graph's plain arrays as it goes,
 * and writes its rows to `draft`.
 */
void mp_holders_analyse(struct mp_holders *holders, struct mp_heap_graph *graph, struct mp_store *draft);

void mp_holders_free(struct mp_holders *holders);

#endif
