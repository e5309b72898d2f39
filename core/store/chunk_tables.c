#include "core/store/chunk_tables.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>

#define ALLOCATION_RANGES \
    "first_id, last_id, count, survivor_count, thinned, first_ns, last_ns, last_free_ns, min_size, " \
    "max_size," \
    " min_zone_id, max_zone_id, min_frame, max_frame"
#define ZONE_RANGES \
    "first_end_ns, last_end_ns, count, min_id, max_id, min_parent_id, max_parent_id, first_start_ns," \
    " last_start_ns, min_frame, max_frame, max_duration_ns"
#define CHANGE_ENTRIES \
    "SELECT rowid, id_partition, kind, first_ns, last_ns, count, checksum FROM change_chunks"

/* Rowids count from 1, so this finds a chunk that has gone from the index or from the table. */
#define LACKS_CHUNKS(table) "SELECT (SELECT count(*) FROM " table ") <> (SELECT max(rowid) FROM " table ")"

static const struct definition {
    int range_count;
    const char *insert, *entries, *format_2_entries, *lacks_chunks, *blobs[2];
} definitions[MP_CHUNK_TABLES] = {
    [MP_ALLOCATION_CHUNKS] =
        {
            sizeof(struct mp_allocation_ranges) / sizeof(int64_t),
            "INSERT INTO allocation_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            "SELECT rowid, " ALLOCATION_RANGES ", checksum FROM allocation_chunks ORDER BY first_id",
            "SELECT rowid, " ALLOCATION_RANGES " FROM allocation_chunks ORDER BY first_id",
            LACKS_CHUNKS("allocation_chunks") " OR (" LACKS_CHUNKS("change_chunks") ")",
            {"SELECT survivors FROM allocation_chunks WHERE rowid = ?",
             "SELECT freed FROM allocation_chunks WHERE rowid = ?"},
        },
    [MP_CHANGE_CHUNKS] =
        {
            sizeof(struct mp_change_ranges) / sizeof(int64_t),
            "INSERT INTO change_chunks VALUES (?, ?, ?, ?, ?, ?, ?)",
            CHANGE_ENTRIES " WHERE id_partition >= ? ORDER BY id_partition, kind, first_ns",
            ("SELECT rowid, block, kind, first_ns, last_ns, count FROM change_chunks WHERE block = ?"
             " ORDER BY kind, first_ns"),
            NULL,
            {"SELECT data FROM change_chunks WHERE rowid = ?"},
        },
    [MP_ZONE_CHUNKS] =
        {
            sizeof(struct mp_zone_ranges) / sizeof(int64_t),
            "INSERT INTO zone_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            "SELECT rowid, " ZONE_RANGES ", checksum FROM zone_chunks ORDER BY first_end_ns",
            "SELECT rowid, " ZONE_RANGES " FROM zone_chunks ORDER BY first_end_ns",
            LACKS_CHUNKS("zone_chunks"),
            {"SELECT data FROM zone_chunks WHERE rowid = ?"},
        },
};

static uint32_t checksum_of_ranges(enum mp_chunk_table table, const union mp_chunk_ranges *ranges)
{
    uint64_t words[G_N_ELEMENTS(ranges->values)];
    for (int i = 0; i < definitions[table].range_count; i++)
        words[i] = htole64(ranges->values[i]);
    return libdeflate_crc32(0, words, definitions[table].range_count * sizeof *words);
}

void mp_chunk_insert(struct mp_statements *statements, enum mp_chunk_table table,
                     const union mp_chunk_ranges *ranges, GByteArray *const *blobs)
{
    const struct definition *definition = &definitions[table];
    uint32_t checksum = checksum_of_ranges(table, ranges);
    sqlite3_stmt *row =
        mp_statements_bind(statements, definition->insert, ranges->values, definition->range_count);
    sqlite3_bind_int64(row, definition->range_count + 1, checksum);
    for (int i = 0; i < (definition->blobs[1] ? 2 : 1); i++) {
        uint32_t tail = htole32(libdeflate_crc32(checksum, blobs[i]->data, blobs[i]->len));
        g_byte_array_append(blobs[i], (const uint8_t *)&tail, sizeof tail);
        sqlite3_bind_blob(row, definition->range_count + 2 + i, blobs[i]->data, blobs[i]->len, SQLITE_STATIC);
    }
    mp_statements_run(statements, row);
}

void mp_chunk_delete(struct mp_statements *statements, enum mp_chunk_table table, int64_t rowid)
{
    static const char *const deletions[MP_CHUNK_TABLES] = {
        [MP_ALLOCATION_CHUNKS] = "DELETE FROM allocation_chunks WHERE rowid = ?",
        [MP_CHANGE_CHUNKS] = "DELETE FROM change_chunks WHERE rowid = ?",
        [MP_ZONE_CHUNKS] = "DELETE FROM zone_chunks WHERE rowid = ?",
    };
    mp_statements_run(statements, MP_BIND(statements, deletions[table], rowid));
}

static bool fail(const struct mp_chunk_reader *reader, const char *cause)
{
    g_autofree char *message = g_strconcat("the capture is damaged: ", cause, NULL);
    mp_statements_fail(reader->statements, SQLITE_CORRUPT, message);
    return false;
}

static bool next_entry(const struct mp_chunk_reader *reader, enum mp_chunk_table table, sqlite3_stmt *query,
                       struct mp_chunk_entry *entry)
{
    if (!mp_statements_step(reader->statements, query))
        return false;
    /* One bit can turn a key of 0 into a NULL or a text, which sorts elsewhere but still reads as 0. */
    bool has_key = sqlite3_column_type(query, 1) == SQLITE_INTEGER;
    int count = definitions[table].range_count;
    *entry = (struct mp_chunk_entry){.rowid = sqlite3_column_int64(query, 0)};
    for (int i = 0; i < count; i++)
        entry->ranges.values[i] = sqlite3_column_int64(query, 1 + i);
    if (reader->is_format_2)
        return true;
    entry->checksum = checksum_of_ranges(table, &entry->ranges);
    if (has_key && entry->checksum == sqlite3_column_int64(query, 1 + count))
        return true;
    sqlite3_reset(query);
    return fail(reader, "the index of its events does not match its checksum");
}

static const char *entries_sql(const struct mp_chunk_reader *reader, enum mp_chunk_table table)
{
    return reader->is_format_2 ? definitions[table].format_2_entries : definitions[table].entries;
}

GArray *mp_chunk_read_entries(const struct mp_chunk_reader *reader, enum mp_chunk_table table)
{
    if (!reader->has_gaps && mp_statements_run_sql(reader->statements, definitions[table].lacks_chunks))
        fail(reader, "a chunk of events is missing");
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct mp_chunk_entry));
    sqlite3_stmt *query = mp_statements_bind(reader->statements, entries_sql(reader, table), NULL, 0);
    for (struct mp_chunk_entry entry; next_entry(reader, table, query, &entry);)
        g_array_append_val(entries, entry);
    return reader->statements->error ? NULL : g_steal_pointer(&entries);
}

/*
 * There can be too many of these to check them all. A damaged key that misleads the search ends up just
 * outside what it finds, so the entry on each side is checked too. The key is declared NOT NULL so that
 * SQLite gives that entry even if it has become NULL.
 */
void mp_chunk_read_change_entries(const struct mp_chunk_reader *reader, int64_t id_partition, GArray *entries)
{
    struct mp_chunk_entry entry;
    if (!reader->is_format_2) {
        sqlite3_stmt *before =
            MP_BIND(reader->statements, CHANGE_ENTRIES " WHERE id_partition < ? ORDER BY id_partition DESC",
                    id_partition);
        next_entry(reader, MP_CHANGE_CHUNKS, before, &entry);
        sqlite3_reset(before);
    }
    sqlite3_stmt *query = MP_BIND(reader->statements, entries_sql(reader, MP_CHANGE_CHUNKS), id_partition);
    while (next_entry(reader, MP_CHANGE_CHUNKS, query, &entry) &&
           entry.ranges.changes.id_partition == id_partition)
        g_array_append_val(entries, entry);
    sqlite3_reset(query);
}

bool mp_chunk_read_blob(const struct mp_chunk_reader *reader, enum mp_chunk_table table,
                        const struct mp_chunk_entry *entry, int index, void **copy, struct mp_input *blob)
{
    sqlite3_stmt *row = MP_BIND(reader->statements, definitions[table].blobs[index], entry->rowid);
    if (!mp_statements_step(reader->statements, row))
        return fail(reader, "a chunk of events is missing");
    const void *stored = sqlite3_column_blob(row, 0);
    size_t size = sqlite3_column_bytes(row, 0);
    const uint8_t *bytes = *copy = g_memdup2(stored, size);
    sqlite3_reset(row);

    uint32_t tail;
    if (!bytes || (!reader->is_format_2 && size < sizeof tail))
        return fail(reader, "a chunk of events is empty");
    if (!reader->is_format_2) {
        size -= sizeof tail;
        memcpy(&tail, bytes + size, sizeof tail);
        if (le32toh(tail) != libdeflate_crc32(entry->checksum, bytes, size))
            return fail(reader, "a chunk of events does not match its checksum");
    }
    *blob = (struct mp_input){bytes, bytes + size, reader->is_format_2};
    return true;
}
