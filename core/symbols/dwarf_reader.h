/* Reads DWARF's little-endian numbers and strings. Past the end it gives 0 or NULL, and stays at the end. */
#ifndef MP_SYMBOLS_DWARF_READER_H
#define MP_SYMBOLS_DWARF_READER_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct mp_dwarf_reader {
    const uint8_t *at, *end;
};

/* Steps over `size` bytes and returns them, or as many as there are. */
static inline struct mp_dwarf_reader mp_dwarf_take(struct mp_dwarf_reader *reader, uint64_t size)
{
    const uint8_t *start = reader->at;
    reader->at = size < (uint64_t)(reader->end - start) ? start + size : reader->end;
    return (struct mp_dwarf_reader){start, reader->at};
}

static inline uint8_t mp_dwarf_byte(struct mp_dwarf_reader *reader)
{
    return reader->at < reader->end ? *reader->at++ : 0;
}

/* `size` is at most 8. */
static inline uint64_t mp_dwarf_fixed(struct mp_dwarf_reader *reader, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)mp_dwarf_byte(reader) << 8 * i;
    return value;
}

static inline uint64_t mp_dwarf_leb128(struct mp_dwarf_reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = mp_dwarf_byte(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && (byte & 0x40) ? value | UINT64_MAX << 6 << shift : value;
    }
    return value;
}

static inline const char *mp_dwarf_string(struct mp_dwarf_reader *reader)
{
    const uint8_t *start = reader->at;
    const uint8_t *last = start < reader->end ? memchr(start, '\0', (size_t)(reader->end - start)) : NULL;
    reader->at = last ? last + 1 : reader->end;
    return last ? (const char *)start : NULL;
}

#endif
