/* Packs changes of one kind to the allocations of one partition. */
#ifndef MP_STORE_CHANGE_CODEC_H
#define MP_STORE_CHANGE_CODEC_H

#include "core/store/packer.h"
#include "core/store/scan.h"

/* Packs changes[picked[0..count)], at most MP_PART_ROWS of them, and gives the range of their times. */
struct mp_range mp_pack_changes(struct mp_packer *packer, const struct mp_change_row *changes,
                                const struct mp_context_row *contexts, const uint32_t *picked, uint32_t count,
                                GByteArray *out);

/* In the order of the part's columns. */
enum mp_change_field {
    MP_CHANGE_TIME_NS,
    MP_CHANGE_VALUE,        /* the freeing thread's id, the account's, the verdict, or the process's id */
    MP_CHANGE_SLOT,         /* allocation_id % MP_PARTITION_IDS */
    MP_CHANGE_TIME_REST,    /* for the codec alone */
    MP_CHANGE_EXTRA,        /* a free's callers_id, whether a move is prompt, or a verdict's group */
    MP_CHANGE_FRAME_PLUS_1, /* this and the next two are of frees and moves */
    MP_CHANGE_ZONE_ID,
    MP_CHANGE_ZONE_NODE_ID,
    MP_CHANGE_MOVER_THREAD_ID,
    MP_CHANGE_FIELDS,
};

/* These return false if the input is malformed. */
bool mp_parse_changes(struct mp_part *part, struct mp_input input);
bool mp_unpack_changes(struct mp_unpacker *unpacker, const struct mp_part *part, enum mp_change_field field,
                       uint64_t *values);

#endif
