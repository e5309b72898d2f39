/*
 * Typed rows for the summary tables. A header here lists a table's columns once, and gets from that a
 * struct and the statement that writes it:
 *
 *     #define MP_PLOT_FIELDS(X) X(INTEGER, time_ns) X(TEXT, name) X(REAL, value)
 *     MP_DEFINE_TABLE_RECORD(plot, "plots", MP_PLOT_FIELDS)
 *
 *     MP_STORE(store, plot, .time_ns = 10, .name = "fps", .value = 59.9);
 */
#ifndef MP_SCHEMA_RECORD_H
#define MP_SCHEMA_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_store;

struct mp_blob {
    const void *bytes;
    size_t size;
};

enum mp_field_type {
    MP_FIELD_INTEGER,
    MP_FIELD_NONZERO,  /* an integer; 0 is written as NULL */
    MP_FIELD_OPTIONAL, /* an integer; a negative one is written as NULL */
    MP_FIELD_ACCOUNT,  /* as NONZERO: an account that any client has to find, so that it stays a plain row */
    MP_FIELD_REAL,
    MP_FIELD_TEXT, /* may be NULL */
    MP_FIELD_BLOB,
};

#define MP_FIELD_INTEGER_TYPE int64_t
#define MP_FIELD_NONZERO_TYPE int64_t
#define MP_FIELD_OPTIONAL_TYPE int64_t
#define MP_FIELD_ACCOUNT_TYPE int64_t
#define MP_FIELD_REAL_TYPE double
#define MP_FIELD_TEXT_TYPE const char *
#define MP_FIELD_BLOB_TYPE struct mp_blob

struct mp_field {
    enum mp_field_type type;
    const char *name;
};

union mp_field_value {
    int64_t integer;
    double real;
    const char *text;
    struct mp_blob blob;
};

static inline bool mp_field_is_null(enum mp_field_type type, union mp_field_value value)
{
    if (type == MP_FIELD_TEXT)
        return !value.text;
    return type == MP_FIELD_OPTIONAL
               ? value.integer < 0
               : (type == MP_FIELD_NONZERO || type == MP_FIELD_ACCOUNT) && !value.integer;
}

/* One of `table` and `sql` is set. */
struct mp_record_type {
    const char *table, *sql;
    const struct mp_field *fields;
    size_t field_count, size_bytes;
};

/* Queues a copy of the record, with its texts and blobs. Call it through MP_STORE. */
void mp_store_record(struct mp_store *store, const struct mp_record_type *type, const void *record);

#define MP_FIELD_AS_MEMBER(type, name) MP_FIELD_##type##_TYPE name;
#define MP_FIELD_AS_DESCRIPTION(type, name) {MP_FIELD_##type, #name},

#define MP_DEFINE_RECORD(name, table, sql, FIELDS) \
    struct mp_##name##_record { \
        FIELDS(MP_FIELD_AS_MEMBER) \
    }; \
    static inline void mp_store_##name(struct mp_store *store, const struct mp_##name##_record *record) \
    { \
        static const struct mp_field fields[] = {FIELDS(MP_FIELD_AS_DESCRIPTION)}; \
        static const struct mp_record_type type = {table, sql, fields, sizeof fields / sizeof *fields, \
                                                   sizeof *record}; \
        mp_store_record(store, &type, record); \
    }

/* A row of `table`, whose columns the fields name. It replaces the row that has the same key. */
#define MP_DEFINE_TABLE_RECORD(name, table, FIELDS) MP_DEFINE_RECORD(name, table, NULL, FIELDS)

/* An update or a deletion. Its parameters are the fields, in order. */
#define MP_DEFINE_STATEMENT(name, sql, FIELDS) MP_DEFINE_RECORD(name, NULL, sql, FIELDS)

/* For a record without blobs. */
#define MP_FIELD_INDEX(name, field) (int)(offsetof(struct mp_##name##_record, field) / sizeof(int64_t))

#define MP_ID_FIELD(X) X(INTEGER, id)

/* Fields that are left out are 0. */
#define MP_STORE(store, name, ...) mp_store_##name(store, &(struct mp_##name##_record){__VA_ARGS__})

#endif
