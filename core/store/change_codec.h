/* Packs changes of one kind to the allocations of one block of ids. */
#ifndef MP_STORE_CHANGE_CODEC_H
#define MP_STORE_CHANGE_CODEC_H

#include "core/store/packer.h"
#include "core/store/scan.h"

/* The values of change_chunks.kind. A verdict's value is MP_CHANGE_LOST or MP_CHANGE_INDIRECT. */
enum { MP_FILED_FREED = MP_CHANGE_FREED, MP_FILED_MOVED = MP_CHANGE_MOVED, MP_FILED_VERDICT, MP_FILED_KINDS };

/* Packs changes[picked[0..count)], at most MP_PART_ROWS of them, and gives the range of their times. */
struct mp_range mp_pack_changes(struct mp_packer *packer, const struct mp_change_row *changes,
                                const uint32_t *picked, uint32_t count, GByteArray *out);

enum mp_change_field { MP_CHANGE_TIME_NS, MP_CHANGE_VALUE };

/* Sets by_slot[allocation_id % MP_BLOCK_ROWS] to that field of each change. False if the input is malformed.
 */
bool mp_unpack_changes(struct mp_unpacker *unpacker, struct mp_input input, enum mp_change_field field,
                       uint64_t *by_slot);

#endif
