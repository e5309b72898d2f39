/* Packs batches into the rows of the chunk tables. Errors are left in `statements`. */
#ifndef MP_STORE_CHUNK_WRITER_H
#define MP_STORE_CHUNK_WRITER_H

#include "core/store/rows.h"
#include "core/store/statements.h"

struct mp_chunk_writer;

/* Called with a chunk's size just before it is inserted. It may write thinned chunks. */
typedef void mp_make_room_function(void *data, uint64_t size_bytes);

/* make_room may be NULL. */
struct mp_chunk_writer *mp_chunk_writer_new(struct mp_statements *statements,
                                            mp_make_room_function *make_room, void *data);
void mp_chunk_writer_free(struct mp_chunk_writer *writer);

/* The batch is not empty. For a thinned chunk, see `id_offsets` of mp_pack_allocations. */
void mp_write_allocations(struct mp_chunk_writer *writer, const struct mp_allocation_batch *batch,
                          const uint32_t *id_offsets);
void mp_write_zones(struct mp_chunk_writer *writer, const struct mp_zone_batch *batch);

/* Files the changes by partition and kind. */
void mp_write_changes(struct mp_chunk_writer *writer, const struct mp_change_batch *batch,
                      const struct mp_context_table *contexts);

#endif
