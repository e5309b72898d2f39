/* Packs a batch of zones as one blob. */
#ifndef MP_STORE_ZONE_CODEC_H
#define MP_STORE_ZONE_CODEC_H

#include "core/store/chunk.h"
#include "core/store/packer.h"

struct mp_zone_summary {
    struct mp_range id, parent_id, start_ns, end_ns, frame;
    uint64_t max_duration_ns;
};

/* The batch is not empty. */
struct mp_zone_summary mp_pack_zones(struct mp_packer *packer, const struct mp_zone_batch *batch,
                                     GByteArray *out);

struct mp_zone_chunk {
    struct mp_chunk chunk;
    struct mp_part part;
    struct mp_stream packed_text;
    char *text;
    size_t text_bytes;
};

/* The input must outlive the chunk. False if it is malformed; close the chunk either way. */
bool mp_zone_chunk_open(struct mp_zone_chunk *chunk, struct mp_unpacker *unpacker, struct mp_input input);
void mp_zone_chunk_close(struct mp_zone_chunk *chunk);

/* `column` is one of the three ends. Text that cannot be read marks the chunk damaged. */
struct mp_text mp_zone_chunk_text(struct mp_zone_chunk *chunk, int column, uint32_t row);

#endif
