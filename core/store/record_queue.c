#include "core/store/record_queue.h"

#include <string.h>

#include "core/store/insertion.h"

/* One statement for that many rows takes half the time of as many statements. */
enum { ROWS_AT_ONCE = 16, WORD_BYTES = 8 };

/* A run of records of one type follows it. Each is the struct, then the bytes of its texts and blobs. */
struct header {
    const struct mp_record_type *type;
    size_t record_count;
};

_Static_assert(sizeof(const char *) == WORD_BYTES && sizeof(struct mp_blob) == 2 * (size_t)WORD_BYTES,
               "fields follow each other with no padding");

static union mp_field_value take_field(const struct mp_field *field, const uint8_t **next)
{
    union mp_field_value value;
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
        union mp_field_value value = take_field(field, &next);
        if (field->type == MP_FIELD_TEXT && value.text)
            g_byte_array_append(queue->bytes, (const uint8_t *)value.text, strlen(value.text) + 1);
        else if (field->type == MP_FIELD_BLOB)
            g_byte_array_append(queue->bytes, value.blob.bytes, value.blob.size);
    }
}

/* Gives the position after the record. Texts and blobs point into the queue. */
static const uint8_t *take_record(const struct mp_record_type *type, const uint8_t *next,
                                  union mp_field_value *values, struct mp_packed_writer *packed)
{
    const uint8_t *tail = next + type->size_bytes;
    for (size_t i = 0; i < type->field_count; i++) {
        enum mp_field_type kind = type->fields[i].type;
        values[i] = take_field(&type->fields[i], &next);
        if (kind == MP_FIELD_ACCOUNT) {
            mp_packed_writer_pin(packed, (uint32_t)values[i].integer);
        } else if (kind == MP_FIELD_BLOB) {
            values[i].blob.bytes = tail;
            tail += values[i].blob.size;
        } else if (kind == MP_FIELD_TEXT && values[i].text) {
            values[i].text = (const char *)tail;
            tail += strlen(values[i].text) + 1;
        }
    }
    return tail;
}

static const char *sql_for(const struct mp_record_type *type, int row_count, GHashTable *sql_by_type)
{
    void *key = (char *)type + (row_count > 1);
    const char *sql = type->sql ? type->sql : g_hash_table_lookup(sql_by_type, key);
    if (!sql) {
        sql = mp_insertion("REPLACE", type->table, type->fields, type->field_count, row_count);
        g_hash_table_insert(sql_by_type, key, (char *)sql);
    }
    return sql;
}

/* `bound` is what the statement had last, or NULL. Most numbers are the same in both, and keep their binding.
 */
static void run_statement(const struct mp_record_target *target, const struct mp_record_type *type,
                          int row_count, const union mp_field_value *values,
                          const union mp_field_value *bound)
{
    sqlite3_stmt *statement =
        mp_statements_bind(target->statements, sql_for(type, row_count, target->sql_by_type), NULL, 0);
    for (int row = 0, index = 0; row < row_count; row++) {
        for (const struct mp_field *field = type->fields; field != type->fields + type->field_count;
             field++, index++)
            if (!bound || field->type == MP_FIELD_BLOB || values[index].integer != bound[index].integer)
                mp_bind_field(statement, index + 1, field->type, values[index]);
    }
    mp_statements_run(target->statements, statement);
}

/* Gives the position after them. */
static const uint8_t *run_records(const struct mp_record_target *target, struct header header,
                                  const uint8_t *next)
{
    const struct mp_record_type *type = header.type;
    int source = 0;
    while (source < MP_PACKED_SOURCES && g_strcmp0(type->table, mp_packed_tables[source].plain_name) != 0)
        source++;
    int rows_at_once = type->table ? ROWS_AT_ONCE : 1, count = 0;
    size_t value_count = rows_at_once * type->field_count;
    g_autofree union mp_field_value *both = g_new(union mp_field_value, 2 * value_count);
    union mp_field_value *values = both, *bound = NULL;
    for (size_t i = 0; i < header.record_count; i++) {
        union mp_field_value *row = values + count * type->field_count;
        next = take_record(type, next, row, target->packed);
        if ((source < MP_PACKED_SOURCES && mp_packed_writer_take(target->packed, source, row)) ||
            ++count < rows_at_once)
            continue;
        run_statement(target, type, count, values, bound);
        count = 0;
        bound = values;
        values = values == both ? both + value_count : both;
    }
    for (int row = 0; row < count; row++)
        run_statement(target, type, 1, values + row * type->field_count, NULL);
    return next;
}

void mp_record_queue_run(const GByteArray *bytes, const struct mp_record_target *target)
{
    for (const uint8_t *next = bytes->data; next < bytes->data + bytes->len && !target->statements->error;) {
        struct header header;
        memcpy(&header, next, sizeof header);
        next = run_records(target, header, next + sizeof header);
    }
}
