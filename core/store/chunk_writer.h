/* Packs batches into the rows of the chunk tables. */
#ifndef MP_STORE_CHUNK_WRITER_H
#define MP_STORE_CHUNK_WRITER_H

#include "core/store/backlog.h"
#include "core/store/rows.h"

struct mp_chunk_writer;

/* Gets each chunk. It may add to the write's arrays, but not keep them. */
typedef void mp_chunk_sink(void *data, const struct mp_write *write);

struct mp_chunk_writer *mp_chunk_writer_new(mp_chunk_sink *sink, void *data);
void mp_chunk_writer_free(struct mp_chunk_writer *writer);

/* The batch is not empty. For a thinned chunk, see `id_offsets` of mp_pack_allocations. */
void mp_write_allocations(struct mp_chunk_writer *writer, const struct mp_allocation_batch *batch,
                          const uint32_t *id_offsets);
void mp_write_zones(struct mp_chunk_writer *writer, const struct mp_zone_batch *batch);

/* Files the changes by partition and kind. */
void mp_write_changes(struct mp_chunk_writer *writer, const struct mp_change_batch *batch,
                      const struct mp_context_table *contexts);

/* Gives back the memory that large chunks used. */
void mp_chunk_writer_shrink(struct mp_chunk_writer *writer);

#endif
