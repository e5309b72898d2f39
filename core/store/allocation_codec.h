/*
 * Packs a batch of allocations as two blobs: the survivors, which were live when the batch was put, and the
 * rows that were freed by then. A question about live blocks needs only the first.
 */
#ifndef MP_STORE_ALLOCATION_CODEC_H
#define MP_STORE_ALLOCATION_CODEC_H

#include "core/store/chunk.h"
#include "core/store/packer.h"

struct mp_allocation_summary {
    uint32_t survivor_count;
    uint64_t last_free_ns; /* among the freed rows; 0 if there are none */
    struct mp_range alloc_ns, size, zone_id, frame;
};

/*
 * Appends to both arrays. `id_offsets` is NULL for consecutive rows. Otherwise all rows are survivors, and
 * it gives their rising distances from first_id.
 */
struct mp_allocation_summary mp_pack_allocations(struct mp_packer *packer,
                                                 const struct mp_allocation_batch *batch,
                                                 const uint32_t *id_offsets, GByteArray *survivors,
                                                 GByteArray *freed);

enum { MP_SURVIVORS, MP_FREED, MP_ALLOCATION_PARTS };

/* Columns that only the decoder needs. */
enum {
    MP_ALLOCATION_PACKED_ACCOUNT_ID = MP_ALLOCATION_COLUMNS,
    MP_ALLOCATION_CONTEXT,
    MP_ALLOCATION_FREE_CONTEXT,
    MP_ALLOCATION_DECODED_COLUMNS,
};

struct mp_allocation_chunk {
    struct mp_chunk chunk;
    uint64_t first_id;
    bool has_freed, is_format_2;
    struct mp_part parts[MP_ALLOCATION_PARTS], contexts;
    uint32_t *positions[MP_ALLOCATION_PARTS]; /* where each part's rows go, once a column is decoded */
};

/*
 * Rows come in order of id, and are the survivors alone if `freed` is empty. The input must outlive the
 * chunk. False if it is malformed; close the chunk either way.
 */
bool mp_allocation_chunk_open(struct mp_allocation_chunk *chunk, struct mp_unpacker *unpacker,
                              uint64_t first_id, struct mp_input survivors, struct mp_input freed);
void mp_allocation_chunk_close(struct mp_allocation_chunk *chunk);

/* The chunk's decode function: the rows as they were put, without later changes and without their process. */
bool mp_allocation_chunk_decode(struct mp_chunk *chunk, int column, uint64_t *values);

#endif
