/*
 * Each row of graph_chunks is a part with one column: a run of the values of one column of the graph. The
 * names are a column of bytes, each ended by a zero. The last row to be written has the length of every
 * column.
 */
#ifndef MP_STORE_GRAPH_LAYOUT_H
#define MP_STORE_GRAPH_LAYOUT_H

#include "core/store/part.h"
#include "core/store/stored_graph.h"

enum { MP_GRAPH_LENGTHS = MP_GRAPH_COLUMNS };

static const struct mp_part_layout mp_graph_part_layout = {.column_count = 1, .styles = {MP_COLUMN_PATTERNS}};

/* Such a column has the difference from the value before in its part. */
static inline bool mp_graph_column_has_deltas(int column)
{
    return column == MP_GRAPH_ID || column == MP_GRAPH_ADDRESS || column == MP_GRAPH_TARGET ||
           column == MP_GRAPH_ROOT_TARGET;
}

/* Each blob ends with this, lowest byte first, so that it fits no other row. */
uint32_t mp_graph_checksum(int64_t snapshot_id, int column, uint64_t part, const void *bytes,
                           size_t size_bytes);

#endif
