/* Reading the bytes of unwind tables, never past the end of a record. */
#ifndef MP_PRELOAD_UNWINDING_TABLE_BYTES_H
#define MP_PRELOAD_UNWINDING_TABLE_BYTES_H

#include <stdint.h>

/* Readable bytes. Nothing is taken from an empty range, and what is missing counts as 0. */
struct mp_table_bytes {
    const uint8_t *start, *end;
};

static inline void mp_table_skip(struct mp_table_bytes *bytes, uint64_t count)
{
    bytes->start = count < (uint64_t)(bytes->end - bytes->start) ? bytes->start + count : bytes->end;
}

static inline uint32_t mp_table_take_fixed(struct mp_table_bytes *bytes, unsigned size_bytes)
{
    uint32_t number = 0;
    for (unsigned i = 0; i < size_bytes && bytes->start < bytes->end; i++)
        number |= (uint32_t)*bytes->start++ << 8 * i;
    return number;
}

/* A LEB128 number. */
static inline uint64_t mp_table_take_number(struct mp_table_bytes *bytes)
{
    uint64_t number = 0;
    for (unsigned shift = 0; bytes->start < bytes->end; shift += 7) {
        uint8_t byte = *bytes->start++;
        number |= (uint64_t)(byte & 0x7f) << shift % 64;
        if (byte < 0x80)
            break;
    }
    return number;
}

#endif
