/* Reads the blocks and pointers that a snapshot has stored. */
#ifndef MP_STORE_STORED_GRAPH_H
#define MP_STORE_STORED_GRAPH_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/sqlite.h"

enum { MP_GRAPH_KIND_BITS = 3, MP_MAX_HOLDERS = 10000 };

/* holder_nodes.id, which no two snapshots share. */
static inline int64_t mp_holder_id(int64_t snapshot_id, uint32_t holder)
{
    return snapshot_id * MP_MAX_HOLDERS + holder;
}

/* Blocks are in order of address. Each column has one value for each block, or for each edge. */
enum mp_graph_column {
    MP_GRAPH_ID, /* of the allocation */
    MP_GRAPH_ADDRESS,
    MP_GRAPH_SIZE,
    MP_GRAPH_ACCOUNT_ID,
    MP_GRAPH_VERDICT,    /* an enum mp_leak_kind, and the scan's group above MP_GRAPH_KIND_BITS */
    MP_GRAPH_TYPE_ID,    /* type_totals.id */
    MP_GRAPH_EDGE_COUNT, /* a block's edges follow those of the block before */
    MP_GRAPH_TARGET,     /* from here, of edges: the index of a block */
    MP_GRAPH_OFFSET,     /* of the pointer in its block */
    MP_GRAPH_LABEL,      /* see mp_graph_label_name and mp_graph_label_is_ignored */
    MP_GRAPH_HOLDER,     /* of blocks again: for mp_holder_id */
    MP_GRAPH_ROOT_LABEL, /* these two are of roots, and are always read, as are the names */
    MP_GRAPH_ROOT_TARGET,
    MP_GRAPH_NAMES,
    MP_GRAPH_COLUMNS,
};

/* An edge's label is twice the index of its name, and 1 more if the holders ignore it. */
static inline uint32_t mp_graph_label_name(uint32_t label)
{
    return label >> 1;
}

/* Such a pointer is weak, stale or borrowed, and a better one leads to the same block. */
static inline bool mp_graph_label_is_ignored(uint32_t label)
{
    return label & 1;
}

/* A column that was not asked for is NULL. Every index in it has been checked, but no id. */
typedef struct mp_stored_graph {
    uint32_t block_count, edge_count, root_count, name_count;
    uint64_t *ids, *addresses, *sizes;
    uint32_t *account_ids, *verdicts, *type_ids, *holders;
    uint32_t *edge_starts; /* the edges of block b are those from edge_starts[b] up to edge_starts[b + 1] */
    uint32_t *targets, *labels;
    uint64_t *offsets;
    uint32_t *root_labels, *root_targets;
    /* Of roots, such as "g_server.audit", and of steps, such as "->next", "[]" or "". They join into a path.
     */
    const char **names;
} mp_stored_graph;

/*
 * `columns` has the bit 1 << column for each one that is wanted. NULL with no error if the snapshot has no
 * graph, as when --max-size has dropped it. Errors are in MP_STORE_ERROR.
 */
struct mp_stored_graph *mp_stored_graph_read(sqlite3 *db, int64_t snapshot_id, unsigned columns,
                                             GError **error);

/* Reads those columns that it lacks, while another thread may use the rest. False where the above gives NULL.
 */
bool mp_stored_graph_add(mp_stored_graph *graph, sqlite3 *db, int64_t snapshot_id, unsigned columns,
                         GError **error);
void mp_stored_graph_free(struct mp_stored_graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_stored_graph, mp_stored_graph_free)

#endif
