#include "core/store/record_queue.h"

#include <string.h>

/* One statement for that many rows takes half the time of as many statements. */
enum { ROWS_AT_ONCE = 16, WORD_BYTES = 8 };

/* A run of records of one type follows it. Each is the struct, then the bytes of its texts and blobs. */
struct header {
    const struct mp_record_type *type;
    size_t record_count;
};

_Static_assert(sizeof(const char *) == WORD_BYTES && sizeof(struct mp_blob) == 2 * (size_t)WORD_BYTES,
               "fields follow each other with no padding");

union value {
    int64_t integer;
    double real;
    const char *text;
    struct mp_blob blob;
};

static union value take_field(const struct mp_field *field, const uint8_t **next)
{
    union value value;
    memcpy(&value, *next, WORD_BYTES);
    *next += WORD_BYTES;
    if (field->type == MP_FIELD_BLOB) {
        memcpy(&value.blob.size, *next, WORD_BYTES);
        *next += WORD_BYTES;
    }
    return value;
}

static void count_record(struct mp_record_queue *queue, const struct mp_record_type *type)
{
    struct header header = {0};
    if (queue->bytes->len)
        memcpy(&header, queue->bytes->data + queue->last_header, sizeof header);
    if (header.type != type) {
        header = (struct header){.type = type};
        queue->last_header = queue->bytes->len;
        g_byte_array_set_size(queue->bytes, queue->last_header + sizeof header);
    }
    header.record_count++;
    memcpy(queue->bytes->data + queue->last_header, &header, sizeof header);
}

void mp_record_queue_add(struct mp_record_queue *queue, const struct mp_record_type *type, const void *record)
{
    count_record(queue, type);
    g_byte_array_append(queue->bytes, record, type->size_bytes);
    const uint8_t *next = record;
    for (const struct mp_field *field = type->fields; field != type->fields + type->field_count; field++) {
        union value value = take_field(field, &next);
        if (field->type == MP_FIELD_TEXT && value.text)
            g_byte_array_append(queue->bytes, (const uint8_t *)value.text, strlen(value.text) + 1);
        else if (field->type == MP_FIELD_BLOB)
            g_byte_array_append(queue->bytes, value.blob.bytes, value.blob.size);
    }
}

/*
 * Binds the parameters from `index` on, and gives the position after the record. `bound` is the record that
 * they have now, or NULL. Most numbers are the same in both, and keep their binding.
 */
static const uint8_t *bind_record(sqlite3_stmt *statement, int index, const struct mp_record_type *type,
                                  const uint8_t *record, const uint8_t *bound)
{
    const uint8_t *next = record;
    const uint8_t *tail = next + type->size_bytes;
    for (size_t i = 0; i < type->field_count; i++, index++) {
        enum mp_field_type kind = type->fields[i].type;
        bool is_same = bound && memcmp(next, bound + (next - record), WORD_BYTES) == 0;
        union value value = take_field(&type->fields[i], &next);
        if (is_same && kind != MP_FIELD_BLOB && kind != MP_FIELD_TEXT)
            continue;
        if (kind == MP_FIELD_REAL) {
            sqlite3_bind_double(statement, index, value.real);
        } else if (kind == MP_FIELD_BLOB) {
            sqlite3_bind_blob64(statement, index, tail, value.blob.size, SQLITE_STATIC);
            tail += value.blob.size;
        } else if (kind == MP_FIELD_OPTIONAL ? value.integer < 0
                                             : kind != MP_FIELD_INTEGER && !value.integer) {
            sqlite3_bind_null(statement, index);
        } else if (kind == MP_FIELD_TEXT) {
            size_t length = strlen((const char *)tail);
            sqlite3_bind_text(statement, index, (const char *)tail, (int)length, SQLITE_STATIC);
            tail += length + 1;
        } else {
            sqlite3_bind_int64(statement, index, value.integer);
        }
    }
    return tail;
}

static const char *insertion(const struct mp_record_type *type, int row_count)
{
    g_autoptr(GString) sql = g_string_new("REPLACE INTO ");
    g_string_append(sql, type->table);
    for (size_t i = 0; i < type->field_count; i++)
        g_string_append(g_string_append_c(sql, i ? ',' : '('), type->fields[i].name);
    for (int row = 0; row < row_count; row++) {
        g_string_append(sql, row ? "),(?" : ") VALUES (?");
        for (size_t i = 1; i < type->field_count; i++)
            g_string_append(sql, ",?");
    }
    return g_intern_string(g_string_append_c(sql, ')')->str);
}

static const char *sql_for(const struct mp_record_type *type, int row_count, GHashTable *sql_by_type)
{
    void *key = (char *)type + (row_count > 1);
    const char *sql = type->sql ? type->sql : g_hash_table_lookup(sql_by_type, key);
    if (!sql) {
        sql = insertion(type, row_count);
        g_hash_table_insert(sql_by_type, key, (char *)sql);
    }
    return sql;
}

void mp_record_queue_run(const GByteArray *bytes, struct mp_statements *statements, GHashTable *sql_by_type)
{
    for (const uint8_t *next = bytes->data; next < bytes->data + bytes->len && !statements->error;) {
        struct header header;
        memcpy(&header, next, sizeof header);
        next += sizeof header;
        const struct mp_record_type *type = header.type;
        const uint8_t *bound[ROWS_AT_ONCE] = {0};
        for (size_t left = header.record_count; left;) {
            int rows = type->table && left >= ROWS_AT_ONCE ? ROWS_AT_ONCE : 1;
            sqlite3_stmt *statement =
                mp_statements_bind(statements, sql_for(type, rows, sql_by_type), NULL, 0);
            for (int row = 0; row < rows; row++, left--) {
                const uint8_t *before = rows > 1 ? bound[row] : NULL;
                bound[row] = next;
                next = bind_record(statement, 1 + row * (int)type->field_count, type, next, before);
            }
            mp_statements_run(statements, statement);
        }
    }
}
