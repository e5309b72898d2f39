/* Decides which rows of the packed tables go into chunks, and writes those. */
#ifndef MP_STORE_PACKED_WRITER_H
#define MP_STORE_PACKED_WRITER_H

#include "core/store/packed_table.h"
#include "core/store/statements.h"

/* `folds`: accounts of zones may be folded later, which takes plain rows. */
struct mp_packed_writer *mp_packed_writer_new(struct mp_statements *statements, bool folds);
void mp_packed_writer_free(struct mp_packed_writer *writer);

/* False if the row is to be a plain one. It is fastest with rising ids. */
bool mp_packed_writer_take(struct mp_packed_writer *writer, enum mp_packed_source source,
                           const union mp_field_value *row);

/* From the next flush on, this account has a plain row, if it has any. */
void mp_packed_writer_pin(struct mp_packed_writer *writer, uint32_t account_id);

/* Call before each commit. */
void mp_packed_writer_flush(struct mp_packed_writer *writer);

#endif
