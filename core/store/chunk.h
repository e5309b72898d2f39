/* Rows held as columns that are decoded when they are first asked for. */
#ifndef MP_STORE_CHUNK_H
#define MP_STORE_CHUNK_H

#include "core/store/part.h"
#include "core/store/scan.h"

enum { MP_CHUNK_COLUMNS = 24 };

struct mp_chunk {
    struct mp_unpacker *unpacker;
    uint32_t rows;
    bool damaged;
    uint32_t asked_columns; /* a bit for each */

    /* Fills `values` for all rows, or returns false. It may ask for other columns. */
    bool (*decode)(struct mp_chunk *chunk, int column, uint64_t *values);

    struct {
        struct mp_range known; /* holds every value; all zeros if nothing is known */
        uint64_t *values;
        uint32_t searches;
        uint32_t *order; /* rows by value, made once the column has been searched often */
    } columns[MP_CHUNK_COLUMNS];
};

/* A column that cannot be decoded reads as zeros and marks the chunk damaged. */
const uint64_t *mp_chunk_column(struct mp_chunk *chunk, int column);

/* Puts the rows that match in `rows`, in rising order, and gives their number. */
uint32_t mp_chunk_select(struct mp_chunk *chunk, const struct mp_filter *filter, uint32_t *rows);

/* Forgets the decoded columns. */
void mp_chunk_clear(struct mp_chunk *chunk);

#endif
