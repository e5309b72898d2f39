/* The blocks of one snapshot that a scope chooses. A window chooses them by the time of their allocation. */
#ifndef MP_ANALYSIS_SNAPSHOT_BLOCKS_H
#define MP_ANALYSIS_SNAPSHOT_BLOCKS_H

#include "core/store/stored_graph.h"
#include "query/analysis/block_parts.h"
#include "query/analysis/snapshots.h"

/*
 * These two give a GArray of struct mp_block_part, never NULL. It comes from the summary tier unless the
 * scope needs single blocks told apart.
 */

/* By kind and group, before suppressions, and with tracked blocks. */
GArray *mp_snapshot_verdicts(const mp_scope *scope, const struct mp_snapshot_info *snapshot, GError **error);

/* By holder and type, and without what the scope's suppression files hide. Tracked blocks have no holders. */
GArray *mp_snapshot_holdings(const mp_scope *scope, const struct mp_snapshot_info *snapshot, GError **error);

/*
 * The holdings of a whole choice, as from mp_caller_totals: those of the later snapshots, or else of the
 * earlier.
 */
GArray *mp_snapshot_caller_totals(const mp_scope *scope, const mp_snapshot_choice *choice, bool of_earlier,
                                  GError **error);

/* True if the scope has threads or a window, which a snapshot does not tell apart. */
bool mp_snapshots_need_events(const mp_scope *scope, GError **error);

/* False if the scope leaves out none of the heap blocks of its processes. */
bool mp_scope_narrows_snapshots(const mp_scope *scope, GError **error);

#define MP_GRAPH_BIT(column) (1U << MP_GRAPH_##column)

/* What every graph here has. */
#define MP_GRAPH_BLOCKS \
    (MP_GRAPH_BIT(ID) | MP_GRAPH_BIT(ADDRESS) | MP_GRAPH_BIT(SIZE) | MP_GRAPH_BIT(VERDICT))

/* And what mp_graph_choose needs. */
#define MP_GRAPH_HOLDINGS \
    (MP_GRAPH_BLOCKS | MP_GRAPH_BIT(ACCOUNT_ID) | MP_GRAPH_BIT(HOLDER) | MP_GRAPH_BIT(TYPE_ID))

/* As mp_stored_graph_add, but it fails if the graph is gone, and says why. A new graph is all zeros. */
bool mp_snapshot_graph_add(mp_stored_graph *graph, const mp_scope *scope,
                           const struct mp_snapshot_info *snapshot, unsigned columns, GError **error);

/* For each block, whether the scope chooses it. Free it with g_free. */
bool *mp_graph_choose(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                      const mp_stored_graph *graph, GError **error);

/* The index of the block that has that address in it, or -1. */
int64_t mp_graph_block_at(const mp_stored_graph *graph, uint64_t address);

/* What a block stands for: itself, or more in a sampled capture. */
struct mp_amount mp_graph_amount(const mp_stored_graph *graph, uint32_t block, int64_t sample_bytes);

struct mp_block_verdict {
    enum mp_leak_kind kind;
    int64_t group_id;
};

static inline struct mp_block_verdict mp_graph_verdict(const mp_stored_graph *graph, uint32_t block)
{
    uint32_t kind = graph->verdicts[block] & ((1 << MP_GRAPH_KIND_BITS) - 1);
    return (struct mp_block_verdict){kind < MP_LEAK_KINDS ? (enum mp_leak_kind)kind : MP_LEAK_UNKNOWN,
                                     graph->verdicts[block] >> MP_GRAPH_KIND_BITS};
}

/* The same for the cursor's block, which was live at the snapshot and may be a tracked one. */
struct mp_block_verdict mp_graph_judge(const mp_stored_graph *graph, mp_block_cursor *blocks);

#endif
