/*
 * A part is a table of unsigned integers, packed so that each column can be unpacked alone. Small numbers
 * take little room and zeros at the end of a column none. Columns that a part lacks read as zeros, and those
 * that the reader does not know are skipped, so a layout can gain columns at its end. docs/format.md has
 * more.
 */
#ifndef MP_STORE_PART_H
#define MP_STORE_PART_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/rows.h"

enum { MP_PART_ROWS = MP_PARTITION_IDS, MP_PART_COLUMNS = 40 };

/* What pays for a column's bytes. */
enum mp_column_style {
    MP_COLUMN_PATTERNS, /* sequences repeat */
    MP_COLUMN_NOISE,    /* some magnitudes are commoner than others, and that is all: times */
    MP_COLUMN_NAMES,    /* short pieces repeat, and there are few enough to search for those */
    MP_COLUMN_STYLES,
};

struct mp_part_layout {
    int column_count;
    int format_2_column_count; /* there, a part does not say how many it has */
    enum mp_column_style styles[MP_PART_COLUMNS];
};

/* The bytes that are still to be parsed. */
struct mp_input {
    const uint8_t *next, *end;
    bool is_format_2;
};

struct mp_stream {
    const uint8_t *bytes;
    size_t size;
    bool compressed;
};

/* Points into the input that it was parsed from. */
struct mp_part {
    uint32_t rows;
    struct {
        struct mp_stream heads, tails;
    } columns[MP_PART_COLUMNS];
};

/* These trust nothing in the input, and return false if it is malformed. */
bool mp_stream_parse(struct mp_stream *stream, struct mp_input *input);
bool mp_part_parse(struct mp_part *part, const struct mp_part_layout *layout, struct mp_input *input);

struct mp_unpacker;

bool mp_unpack_stream(struct mp_unpacker *unpacker, const struct mp_stream *stream, void *bytes,
                      size_t capacity, size_t *size);
bool mp_unpack_column(struct mp_unpacker *unpacker, const struct mp_part *part, int column, uint64_t *values);

/*
 * Times and addresses are packed in steps, and what that leaves goes in a column of rests, which is mostly
 * empty. This adds them to the values. `positions` is NULL, or says where each row's value is.
 */
bool mp_unpack_rests(struct mp_unpacker *unpacker, const struct mp_part *part, int column,
                     const uint32_t *positions, uint64_t *values);

struct mp_unpacker *mp_unpacker_new(void);
void mp_unpacker_free(struct mp_unpacker *unpacker);

/* Room for MP_PART_ROWS values. It is reused, since fresh pages cost more than unpacking into them. */
void *mp_unpacker_borrow(struct mp_unpacker *unpacker);
void mp_unpacker_return(struct mp_unpacker *unpacker, void *buffer);

/* Folds a difference so that it is small whichever its sign. */
static inline uint64_t mp_zigzag(uint64_t difference)
{
    return (difference << 1) ^ (uint64_t)((int64_t)difference >> 63);
}

static inline uint64_t mp_unzigzag(uint64_t folded)
{
    return (folded >> 1) ^ -(folded & 1);
}

/* Swaps the expected value with 0. It is its own inverse. */
static inline uint64_t mp_swap_with_zero(uint64_t value, uint64_t expected)
{
    return value ^ (expected & -(uint64_t)((value == expected) | (value == 0)));
}

/* The folded difference from *previous, which then becomes the value. */
static inline uint64_t mp_delta(uint64_t *previous, uint64_t value)
{
    uint64_t folded = mp_zigzag(value - *previous);
    *previous = value;
    return folded;
}

static inline uint64_t mp_undelta(uint64_t *previous, uint64_t folded)
{
    return *previous += mp_unzigzag(folded);
}

#endif
