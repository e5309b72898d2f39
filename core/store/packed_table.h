/*
 * The tables that grow with the number of distinct stacks. Each has a plain table, and the rest of its rows
 * in chunks of `packed_rows`, one for each range of ids. A plain row takes the place of a packed one.
 */
#ifndef MP_STORE_PACKED_TABLE_H
#define MP_STORE_PACKED_TABLE_H

#include "core/store/packer.h"
#include "core/store/schema/record.h"
#include "core/store/statements.h"

enum mp_packed_source {
    MP_PACKED_ACCOUNTS,
    MP_PACKED_STACK_NODES,
    MP_PACKED_ADDRESSES,
    MP_PACKED_SYMBOLS,
    MP_PACKED_SOURCES
};

/* What a column's value is expected to be. Only the difference is packed. */
struct mp_prediction {
    enum {
        MP_EXPECT_ZERO,
        MP_EXPECT_ROW_BEFORE,
        MP_EXPECT_COLUMN,
        MP_EXPECT_ID_BEFORE,
        MP_EXPECT_SEQUEL
    } kind;
    int column; /* for MP_EXPECT_COLUMN */
};

struct mp_packed_table {
    const char *name, *plain_name;
    const struct mp_field *fields; /* the id, then integers and texts */
    uint32_t chunk_ids;
    uint32_t plain_ids; /* lower ones are never packed, so that any client reads all of a small program's */
    struct mp_part_layout layout;
    struct mp_prediction predictions[MP_PART_COLUMNS];
};

extern const struct mp_packed_table mp_packed_tables[MP_PACKED_SOURCES];

/*
 * A column has a value for each id, as a record has it. In place of the id it has whether there is such a
 * row, and in place of a text its index in `texts`.
 */
struct mp_packed_chunk {
    const struct mp_packed_table *table;
    uint64_t number, first_id;
    GPtrArray *texts; /* the first is NULL */
    uint64_t *columns[MP_PART_COLUMNS];
    GStringChunk *text_room;
    uint64_t *room; /* for all columns */
    void *blob;
    struct mp_part part;
};

/*
 * The chunk with the ids from `number * chunk_ids` on. It copies the blob; without one it has no rows. False
 * if the blob is damaged. Clear the chunk either way.
 */
bool mp_packed_chunk_open(struct mp_packed_chunk *chunk, enum mp_packed_source source, uint64_t number,
                          struct mp_unpacker *unpacker, struct mp_blob blob);
void mp_packed_chunk_clear(struct mp_packed_chunk *chunk);

/* Fills in chunk->columns[column], unless that is done. False if it is damaged. */
bool mp_packed_chunk_unpack(struct mp_packed_chunk *chunk, struct mp_unpacker *unpacker, int column);

/* The same two for a chunk of the file. Damage is an error of `statements`. */
void mp_packed_chunk_read(struct mp_packed_chunk *chunk, enum mp_packed_source source, uint64_t number,
                          struct mp_unpacker *unpacker, struct mp_statements *statements);
bool mp_packed_chunk_need(struct mp_packed_chunk *chunk, struct mp_unpacker *unpacker, int column,
                          struct mp_statements *statements);

static inline void mp_packed_chunk_add_text(struct mp_packed_chunk *chunk, const char *text)
{
    g_ptr_array_add(chunk->texts, g_string_chunk_insert(chunk->text_room, text));
}

/* A chunk's id in `packed_rows`. */
static inline int64_t mp_packed_key(enum mp_packed_source source, uint64_t number)
{
    return (int64_t)((uint64_t)source << 32 | number);
}

static inline union mp_field_value mp_packed_value(const struct mp_packed_chunk *chunk, int column,
                                                   size_t row)
{
    uint64_t value = chunk->columns[column][row];
    if (chunk->table->fields[column].type == MP_FIELD_TEXT)
        return (union mp_field_value){.text = chunk->texts->pdata[value]};
    return (union mp_field_value){.integer = (int64_t)value};
}

/* Appends the blob of a chunk that has all its columns, and at most MP_ZONE_TEXT_BYTES of texts. */
void mp_packed_chunk_pack(const struct mp_packed_chunk *chunk, struct mp_packer *packer, GByteArray *out);

/* What the last four bytes of a blob have to be, given those before them. */
uint32_t mp_packed_checksum(enum mp_packed_source source, uint64_t number, const void *bytes, size_t size);

#endif
