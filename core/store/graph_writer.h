/* Stores a snapshot's blocks and pointers, one column after another, for stored_graph.h to read. */
#ifndef MP_STORE_GRAPH_WRITER_H
#define MP_STORE_GRAPH_WRITER_H

#include "core/store/graph_layout.h"
#include "core/store/schema/record.h"

struct mp_graph_writer {
    struct mp_store *store;
    int64_t snapshot_id, time_ns;
    struct mp_packer *packer;
    int column;
    uint64_t counts[MP_GRAPH_COLUMNS + 1]; /* of the values that have been written */
    uint32_t count;
    uint64_t values[MP_PART_ROWS];
};

struct mp_graph_writer *mp_graph_writer_new(struct mp_store *store, int64_t snapshot_id, int64_t time_ns);

/* Each column is begun once, in any order. MP_GRAPH_NAMES is written by mp_graph_writer_finish. */
void mp_graph_writer_begin(struct mp_graph_writer *writer, enum mp_graph_column column);

void mp_graph_writer_flush(struct mp_graph_writer *writer);

static inline void mp_graph_writer_put(struct mp_graph_writer *writer, uint64_t value)
{
    writer->values[writer->count++] = value;
    if (G_UNLIKELY(writer->count == MP_PART_ROWS))
        mp_graph_writer_flush(writer);
}

/* Frees the writer. `names` holds the texts that labels refer to. */
void mp_graph_writer_finish(struct mp_graph_writer *writer, const GPtrArray *names);

#endif
