#include "core/store/packed_writer.h"

#include "core/base/table.h"
#include "core/store/insertion.h"
#include "core/store/schema/heap.h"
#include "core/store/schema/stacks.h"

/*
 * Writing a chunk costs as much as a few hundred plain rows. Once it has been written this often, its rows
 * that still change are few, and become plain ones.
 */
enum { MOST_WRITES = 32 };

struct open_chunk {
    struct mp_packed_chunk chunk; /* with all its columns, if it has a table */
    GHashTable *text_indexes;
    size_t text_bytes;
    bool has_changed;
    GArray *write_counts; /* uint8_t, of every chunk */
};

struct mp_packed_writer {
    struct mp_statements *statements;
    bool folds;
    struct open_chunk open[MP_PACKED_SOURCES];
    struct mp_table pinned; /* by the spread id */
    GArray *newly_pinned;
    const char *pin_sql;

    /* Made with the first chunk, which most processes never have. */
    struct mp_packer *packer;
    struct mp_unpacker *unpacker;
};

struct mp_packed_writer *mp_packed_writer_new(struct mp_statements *statements, bool folds)
{
    struct mp_packed_writer *writer = g_new(struct mp_packed_writer, 1);
    *writer = (struct mp_packed_writer){statements, folds,
                                        .newly_pinned = g_array_new(false, false, sizeof(uint32_t))};
    mp_table_init(&writer->pinned);
    for (int source = 0; source < MP_PACKED_SOURCES; source++) {
        writer->open[source].text_indexes = g_hash_table_new(g_str_hash, g_str_equal);
        writer->open[source].write_counts = g_array_new(false, true, sizeof(uint8_t));
    }
    return writer;
}

void mp_packed_writer_free(struct mp_packed_writer *writer)
{
    for (int source = 0; source < MP_PACKED_SOURCES; source++) {
        mp_packed_chunk_clear(&writer->open[source].chunk);
        g_hash_table_unref(writer->open[source].text_indexes);
        g_array_unref(writer->open[source].write_counts);
    }
    mp_table_destroy(&writer->pinned);
    g_array_unref(writer->newly_pinned);
    g_clear_pointer(&writer->packer, mp_packer_free);
    g_clear_pointer(&writer->unpacker, mp_unpacker_free);
    g_free(writer);
}

static uint8_t *write_count(struct open_chunk *open, uint64_t number)
{
    if (number >= open->write_counts->len)
        g_array_set_size(open->write_counts, number + 1);
    return &g_array_index(open->write_counts, uint8_t, number);
}

static void write_chunk(struct mp_packed_writer *writer, enum mp_packed_source source)
{
    struct open_chunk *open = &writer->open[source];
    if (!open->has_changed)
        return;
    open->has_changed = false;
    uint64_t number = open->chunk.number;
    g_autoptr(GByteArray) blob = g_byte_array_new();
    mp_packed_chunk_pack(&open->chunk, writer->packer, blob);
    sqlite3_stmt *insert =
        MP_BIND(writer->statements, "REPLACE INTO packed_rows VALUES (?, ?)", mp_packed_key(source, number));
    sqlite3_bind_blob64(insert, 2, blob->data, blob->len, SQLITE_STATIC);
    mp_statements_run(writer->statements, insert);
    ++*write_count(open, number);
}

static void index_text(struct open_chunk *open, guint index)
{
    char *text = open->chunk.texts->pdata[index];
    g_hash_table_insert(open->text_indexes, text, GUINT_TO_POINTER(index));
    open->text_bytes += strlen(text) + 1;
}

static void read_chunk(struct mp_packed_writer *writer, enum mp_packed_source source, uint64_t number)
{
    if (!writer->packer) {
        writer->packer = mp_packer_new();
        writer->unpacker = mp_unpacker_new();
    }
    struct open_chunk *open = &writer->open[source];
    g_hash_table_remove_all(open->text_indexes);
    open->text_bytes = 0;
    mp_packed_chunk_clear(&open->chunk);
    mp_packed_chunk_read(&open->chunk, source, number, writer->unpacker, writer->statements);
    for (int column = 0; column < open->chunk.table->layout.column_count; column++)
        mp_packed_chunk_need(&open->chunk, writer->unpacker, column, writer->statements);
    for (guint index = 1; index < open->chunk.texts->len; index++)
        index_text(open, index);
}

/* False after an error. */
static bool turn_to(struct mp_packed_writer *writer, enum mp_packed_source source, uint64_t number)
{
    const struct mp_packed_chunk *chunk = &writer->open[source].chunk;
    if (!chunk->table || chunk->number != number) {
        write_chunk(writer, source);
        read_chunk(writer, source, number);
    }
    return !writer->statements->error;
}

/* `index` is that of the row's old text. False if the chunk has no room for the new one. */
static bool find_text(struct open_chunk *open, const char *text, uint64_t *index)
{
    if (g_strcmp0(text, open->chunk.texts->pdata[*index]) == 0)
        return true;
    *index = text ? GPOINTER_TO_UINT(g_hash_table_lookup(open->text_indexes, text)) : 0;
    if (*index || !text)
        return true;
    if (open->text_bytes + strlen(text) >= MP_ZONE_TEXT_BYTES)
        return false;
    *index = open->chunk.texts->len;
    mp_packed_chunk_add_text(&open->chunk, text);
    index_text(open, *index);
    return true;
}

static bool needs_plain_account(const struct mp_packed_writer *writer, const union mp_field_value *row)
{
    return (writer->folds && row[MP_FIELD_INDEX(account, place_id)].integer) ||
           mp_table_probe(&writer->pinned, mp_table_spread(row->integer))->key;
}

bool mp_packed_writer_take(struct mp_packed_writer *writer, enum mp_packed_source source,
                           const union mp_field_value *row)
{
    const struct mp_packed_table *table = &mp_packed_tables[source];
    struct open_chunk *open = &writer->open[source];
    uint32_t id = (uint32_t)row->integer, number = id / table->chunk_ids, index = id % table->chunk_ids;
    if (id < table->plain_ids || id >= MP_FIRST_PROVISIONAL_ID || *write_count(open, number) >= MOST_WRITES ||
        (source == MP_PACKED_ACCOUNTS && needs_plain_account(writer, row)) ||
        !turn_to(writer, source, number))
        return false;
    for (int column = 1; column < table->layout.column_count; column++) {
        uint64_t *value = &open->chunk.columns[column][index];
        if (table->fields[column].type != MP_FIELD_TEXT) {
            *value = (uint64_t)row[column].integer;
        } else if (!find_text(open, row[column].text, value)) {
            *write_count(open, number) = MOST_WRITES;
            return false;
        }
    }
    open->chunk.columns[0][index] = open->has_changed = true;
    return true;
}

void mp_packed_writer_pin(struct mp_packed_writer *writer, uint32_t account_id)
{
    if (account_id < mp_packed_tables[MP_PACKED_ACCOUNTS].plain_ids)
        return;
    struct mp_slot *slot = mp_table_probe(&writer->pinned, mp_table_spread(account_id));
    if (!slot->key) {
        mp_table_fill(&writer->pinned, slot, (struct mp_slot){.key = mp_table_spread(account_id)});
        g_array_append_val(writer->newly_pinned, account_id);
    }
}

/* A plain row that it has already is the newer one. */
static void copy_to_plain(struct mp_packed_writer *writer, uint32_t account_id)
{
    const struct mp_packed_table *table = &mp_packed_tables[MP_PACKED_ACCOUNTS];
    const struct mp_packed_chunk *chunk = &writer->open[MP_PACKED_ACCOUNTS].chunk;
    uint32_t index = account_id % table->chunk_ids;
    if (!turn_to(writer, MP_PACKED_ACCOUNTS, account_id / table->chunk_ids) || !chunk->columns[0][index])
        return;
    if (!writer->pin_sql)
        writer->pin_sql =
            mp_insertion("INSERT OR IGNORE", table->plain_name, table->fields, table->layout.column_count, 1);
    sqlite3_stmt *insert = MP_BIND(writer->statements, writer->pin_sql, account_id);
    for (int column = 1; column < table->layout.column_count; column++)
        mp_bind_field(insert, column + 1, table->fields[column].type, mp_packed_value(chunk, column, index));
    mp_statements_run(writer->statements, insert);
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

void mp_packed_writer_flush(struct mp_packed_writer *writer)
{
    g_array_sort(writer->newly_pinned, compare_ids);
    for (guint i = 0; i < writer->newly_pinned->len; i++)
        copy_to_plain(writer, g_array_index(writer->newly_pinned, uint32_t, i));
    g_array_set_size(writer->newly_pinned, 0);
    for (int source = 0; source < MP_PACKED_SOURCES; source++)
        write_chunk(writer, source);
}
