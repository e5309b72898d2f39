/* Builds parts, value by value. */
#ifndef MP_STORE_PACKER_H
#define MP_STORE_PACKER_H

#include "core/store/number.h"
#include "core/store/part.h"

/* Rows are put in order. A row may leave out a column only if its head has been set to 0. */
struct mp_part_builder {
    uint8_t *tails[MP_PART_COLUMNS], *tail_ends[MP_PART_COLUMNS];
    /* The extra cache line keeps the heads of one row from competing for a place in the cache. */
    uint8_t heads[MP_PART_COLUMNS][MP_PART_ROWS + 64];
};

/* For a column whose values are as likely to need a tail as not. It does not branch. */
static inline void mp_put_any(struct mp_part_builder *part, int column, size_t row, uint64_t value)
{
    uint8_t *end = part->tail_ends[column];
    part->heads[column][row] = mp_number_put(value, &end);
    part->tail_ends[column] = end;
}

static inline void mp_put(struct mp_part_builder *part, int column, size_t row, uint64_t value)
{
    if (G_LIKELY(value < MP_HEAD_ONLY_LIMIT))
        part->heads[column][row] = value;
    else
        mp_put_any(part, column, row, value);
}

/* Gives the whole steps in `value`. The rest goes in a column for mp_unpack_rests. */
static inline uint64_t mp_put_rest(struct mp_part_builder *part, int column, size_t row, uint64_t value,
                                   unsigned step)
{
    part->heads[column][row] = value % step;
    return value / step;
}

struct mp_packer;

struct mp_packer *mp_packer_new(void);
void mp_packer_free(struct mp_packer *packer);

/* One of two empty builders, by `index`. */
struct mp_part_builder *mp_packer_begin(struct mp_packer *packer, int index,
                                        const struct mp_part_layout *layout);

void mp_packer_append_part(struct mp_packer *packer, const struct mp_part_builder *part,
                           const struct mp_part_layout *layout, size_t rows, GByteArray *out);

/* For bytes that are no column. */
void mp_packer_append_bytes(struct mp_packer *packer, enum mp_column_style style, const void *bytes,
                            size_t size, GByteArray *out);

#endif
