#include "core/store/packed_table.h"

#include <libdeflate.h>

#include "core/store/schema/heap.h"
#include "core/store/schema/stacks.h"
#include "wire/arch.h"

static const struct mp_field account_fields[] = {MP_ACCOUNT_FIELDS(MP_FIELD_AS_DESCRIPTION)};
static const struct mp_field node_fields[] = {MP_STACK_NODE_FIELDS(MP_FIELD_AS_DESCRIPTION)};
static const struct mp_field address_fields[] = {MP_CODE_ADDRESS_FIELDS(MP_FIELD_AS_DESCRIPTION)};
static const struct mp_field symbol_fields[] = {MP_NAME_FIELDS(MP_FIELD_AS_DESCRIPTION)};

_Static_assert(G_N_ELEMENTS(account_fields) <= MP_PART_COLUMNS, "a part holds them all");

#define ACCOUNT(field) MP_FIELD_INDEX(account, field)
#define NODE(field) MP_FIELD_INDEX(stack_node, field)
#define ADDRESS(field) MP_FIELD_INDEX(code_address, field)

/* A blob should take several of SQLite's pages, since it can waste half of one. */
const struct mp_packed_table mp_packed_tables[MP_PACKED_SOURCES] = {
    [MP_PACKED_ACCOUNTS] =
        {"accounts", "account_rows", account_fields, .chunk_ids = 4096, .plain_ids = 1024,
         .layout.column_count = G_N_ELEMENTS(account_fields),
         .predictions =
             {
                 [ACCOUNT(exact_stack_id)] = {.kind = MP_EXPECT_COLUMN, .column = ACCOUNT(site_id)},
                 [ACCOUNT(callers_id)] = {.kind = MP_EXPECT_ROW_BEFORE},
                 [ACCOUNT(rule_callers_id)] = {.kind = MP_EXPECT_ROW_BEFORE},
                 [ACCOUNT(live_bytes)] = {.kind = MP_EXPECT_COLUMN, .column = ACCOUNT(unfreed_bytes)},
                 [ACCOUNT(live_count)] = {.kind = MP_EXPECT_COLUMN, .column = ACCOUNT(unfreed_count)},
                 [ACCOUNT(reachable_bytes)] = {.kind = MP_EXPECT_COLUMN, .column = ACCOUNT(unfreed_bytes)},
                 [ACCOUNT(reachable_count)] = {.kind = MP_EXPECT_COLUMN, .column = ACCOUNT(unfreed_count)},
                 [ACCOUNT(changed_ns)] = {.kind = MP_EXPECT_ROW_BEFORE},
                 [ACCOUNT(saved_at_pool_peak)] = {.kind = MP_EXPECT_COLUMN, .column = ACCOUNT(saved_at_peak)},
             }},
    [MP_PACKED_STACK_NODES] = {"stack_nodes", "stack_node_rows", node_fields, .chunk_ids = 16384,
                               .plain_ids = 4096, .layout.column_count = G_N_ELEMENTS(node_fields),
                               .predictions =
                                   {
                                       [NODE(parent_id)] = {.kind = MP_EXPECT_ID_BEFORE},
                                       [NODE(address_id)] = {.kind = MP_EXPECT_SEQUEL},
                                   }},
    [MP_PACKED_ADDRESSES] = {"code_addresses", "code_address_rows", address_fields, .chunk_ids = 8192,
                             .plain_ids = 1024, .layout.column_count = G_N_ELEMENTS(address_fields),
                             .predictions =
                                 {
                                     [ADDRESS(address)] = {.kind = MP_EXPECT_ROW_BEFORE},
                                     [ADDRESS(first_location_id)] = {.kind = MP_EXPECT_ROW_BEFORE},
                                     [ADDRESS(last_location_id)] = {.kind = MP_EXPECT_COLUMN,
                                                                    .column = ADDRESS(first_location_id)},
                                 }},
    [MP_PACKED_SYMBOLS] = {"symbols", "symbol_rows", symbol_fields, .chunk_ids = 2048, .plain_ids = 128,
                           .layout.column_count = G_N_ELEMENTS(symbol_fields),
                           .predictions = {[MP_FIELD_INDEX(symbol, name)] = {.kind = MP_EXPECT_ROW_BEFORE}}},
};

/* A value's sequel is the one that came after it the last time. Values share this many memories of that. */
enum { SEQUEL_SLOTS = 4096 };

/* Turns values into codes, or codes back into values. `from` and `to` may be the same. */
MP_INLINE void translate(const struct mp_packed_chunk *chunk, int column, bool packs, uint32_t rows,
                         const uint64_t *from, uint64_t *to)
{
    struct mp_prediction prediction = chunk->table->predictions[column];
    uint64_t before = 0;
    if (prediction.kind == MP_EXPECT_SEQUEL) {
        uint64_t sequels[SEQUEL_SLOTS] = {0};
        for (uint32_t row = 0; row < rows; row++) {
            uint64_t *sequel = &sequels[before % SEQUEL_SLOTS], given = from[row];
            to[row] = mp_swap_with_zero(given, *sequel);
            before = *sequel = packs ? given : to[row];
        }
        return;
    }
    const uint64_t *other = chunk->columns[prediction.column];
    for (uint32_t row = 0; row < rows; row++) {
        uint64_t given = from[row];
        uint64_t expected = prediction.kind == MP_EXPECT_COLUMN       ? other[row]
                            : prediction.kind == MP_EXPECT_ROW_BEFORE ? before
                                                                      : chunk->first_id + row - 1;
        to[row] = packs ? mp_zigzag(given - expected) : expected + mp_unzigzag(given);
        before = packs ? given : to[row];
    }
}

uint32_t mp_packed_checksum(enum mp_packed_source source, uint64_t number, const void *bytes, size_t size)
{
    uint64_t key[] = {htole64(source), htole64(number)};
    return htole32(libdeflate_crc32(libdeflate_crc32(0, key, sizeof key), bytes, size));
}

/* Each ends with a zero byte. */
static bool read_texts(struct mp_packed_chunk *chunk, struct mp_unpacker *unpacker, struct mp_input *input)
{
    struct mp_stream stream;
    if (!mp_stream_parse(&stream, input))
        return false;
    size_t size = stream.compressed ? MP_ZONE_TEXT_BYTES : stream.size;
    g_autofree char *texts = g_malloc(size);
    if (!mp_unpack_stream(unpacker, &stream, texts, size, &size) || (size && texts[size - 1]))
        return false;
    for (size_t at = 0; at < size; at += strlen(texts + at) + 1)
        mp_packed_chunk_add_text(chunk, texts + at);
    return true;
}

bool mp_packed_chunk_open(struct mp_packed_chunk *chunk, enum mp_packed_source source, uint64_t number,
                          struct mp_unpacker *unpacker, struct mp_blob blob)
{
    const struct mp_packed_table *table = &mp_packed_tables[source];
    *chunk = (struct mp_packed_chunk){table, number, number * table->chunk_ids, .texts = g_ptr_array_new(),
                                      .text_room = g_string_chunk_new(4096)};
    g_ptr_array_add(chunk->texts, NULL);
    uint32_t checksum;
    if (blob.size < sizeof checksum)
        return !blob.bytes;
    const uint8_t *bytes = chunk->blob = g_memdup2(blob.bytes, blob.size);
    struct mp_input input = {.next = bytes, .end = bytes + blob.size - sizeof checksum};
    checksum = mp_packed_checksum(source, number, bytes, input.end - bytes);
    return memcmp(input.end, &checksum, sizeof checksum) == 0 && read_texts(chunk, unpacker, &input) &&
           mp_part_parse(&chunk->part, &table->layout, &input) && chunk->part.rows <= table->chunk_ids;
}

void mp_packed_chunk_clear(struct mp_packed_chunk *chunk)
{
    g_free(chunk->room);
    g_clear_pointer(&chunk->texts, g_ptr_array_unref);
    g_clear_pointer(&chunk->text_room, g_string_chunk_free);
    g_free(chunk->blob);
    *chunk = (struct mp_packed_chunk){0};
}

bool mp_packed_chunk_unpack(struct mp_packed_chunk *chunk, struct mp_unpacker *unpacker, int column)
{
    if (chunk->columns[column])
        return true;
    const struct mp_packed_table *table = chunk->table;
    struct mp_prediction prediction = table->predictions[column];
    if (prediction.kind == MP_EXPECT_COLUMN && !mp_packed_chunk_unpack(chunk, unpacker, prediction.column))
        return false;
    /* The extra cache line keeps the values of one row from competing for a place in the cache. */
    size_t stride = table->chunk_ids + 8;
    if (!chunk->room)
        chunk->room = g_new(uint64_t, stride * table->layout.column_count);
    uint64_t *values = chunk->room + stride * column;
    uint32_t rows = chunk->part.rows;
    memset(values + rows, 0, (table->chunk_ids - rows) * sizeof *values);
    if (!mp_unpack_column(unpacker, &chunk->part, column, values))
        return false;
    if (prediction.kind != MP_EXPECT_ZERO)
        translate(chunk, column, false, rows, values, values);
    for (uint32_t row = 0; table->fields[column].type == MP_FIELD_TEXT && row < rows; row++)
        if (values[row] >= chunk->texts->len)
            return false;
    chunk->columns[column] = values;
    return true;
}

static void fail(struct mp_statements *statements)
{
    mp_statements_fail(statements, SQLITE_CORRUPT,
                       "the capture is damaged: a chunk of packed rows is malformed");
}

void mp_packed_chunk_read(struct mp_packed_chunk *chunk, enum mp_packed_source source, uint64_t number,
                          struct mp_unpacker *unpacker, struct mp_statements *statements)
{
    sqlite3_stmt *row =
        MP_BIND(statements, "SELECT data FROM main.packed_rows WHERE id = ?", mp_packed_key(source, number));
    bool is_there = mp_statements_step(statements, row);
    struct mp_blob blob = {.bytes = is_there ? sqlite3_column_blob(row, 0) : NULL};
    blob.size = blob.bytes ? (size_t)sqlite3_column_bytes(row, 0) : 0;
    if (!mp_packed_chunk_open(chunk, source, number, unpacker, blob) || (is_there && !blob.bytes))
        fail(statements);
    sqlite3_reset(row);
}

bool mp_packed_chunk_need(struct mp_packed_chunk *chunk, struct mp_unpacker *unpacker, int column,
                          struct mp_statements *statements)
{
    if (!statements->error && !mp_packed_chunk_unpack(chunk, unpacker, column))
        fail(statements);
    return !statements->error;
}

static void pack_texts(const GPtrArray *texts, struct mp_packer *packer, GByteArray *out)
{
    g_autoptr(GByteArray) joined = g_byte_array_new();
    for (guint i = 1; i < texts->len; i++)
        g_byte_array_append(joined, texts->pdata[i], strlen(texts->pdata[i]) + 1);
    mp_packer_append_bytes(packer, MP_COLUMN_NAMES, joined->data, joined->len, out);
}

static void put_column(struct mp_part_builder *part, int column, const uint64_t *restrict codes, size_t rows)
{
    uint8_t *restrict heads = part->heads[column], *end = part->tail_ends[column];
    uint64_t all_bits = 0;
    for (size_t row = 0; row < rows; row++) {
        all_bits |= codes[row];
        heads[row] = (uint8_t)codes[row];
    }
    for (size_t row = 0; all_bits >= MP_HEAD_ONLY_LIMIT && row < rows; row++)
        heads[row] = mp_number_put(codes[row], &end);
    part->tail_ends[column] = end;
}

void mp_packed_chunk_pack(const struct mp_packed_chunk *chunk, struct mp_packer *packer, GByteArray *out)
{
    const struct mp_packed_table *table = chunk->table;
    uint32_t rows = table->chunk_ids;
    while (rows > 0 && !chunk->columns[0][rows - 1])
        rows--;
    struct mp_part_builder *part = mp_packer_begin(packer, 0, &table->layout);
    g_autofree uint64_t *codes = g_new(uint64_t, rows);
    for (int column = 0; column < table->layout.column_count; column++) {
        bool is_predicted = table->predictions[column].kind != MP_EXPECT_ZERO;
        if (is_predicted)
            translate(chunk, column, true, rows, chunk->columns[column], codes);
        put_column(part, column, is_predicted ? codes : chunk->columns[column], rows);
    }
    guint start = out->len;
    pack_texts(chunk->texts, packer, out);
    mp_packer_append_part(packer, part, &table->layout, rows, out);
    uint32_t checksum =
        mp_packed_checksum(table - mp_packed_tables, chunk->number, out->data + start, out->len - start);
    g_byte_array_append(out, (const uint8_t *)&checksum, sizeof checksum);
}
