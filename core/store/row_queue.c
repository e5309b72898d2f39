#include "core/store/row_queue.h"

#include <string.h>

enum { MAX_ARGUMENTS = 32, ROWS_AT_ONCE = 16 };

/* The arguments of a run of rows follow it. */
struct header {
    const char *sql;
    uint32_t argument_count, row_count;
};

/* The bytes of a text or blob follow it. */
struct argument {
    int type;
    union {
        int64_t integer; /* or the length of a text or blob */
        double real;
    };
};

static void append(struct mp_row_queue *queue, const void *bytes, size_t size)
{
    g_byte_array_append(queue->bytes, bytes, size);
}

static void count_row(struct mp_row_queue *queue, const char *sql, const char *types)
{
    struct header header = {0};
    if (queue->bytes->len)
        memcpy(&header, queue->bytes->data + queue->last_header, sizeof header);
    if (header.sql != sql) {
        header = (struct header){.sql = sql, .argument_count = strlen(types)};
        g_assert(header.argument_count <= MAX_ARGUMENTS);
        queue->last_header = queue->bytes->len;
        append(queue, &header, sizeof header);
    }
    header.row_count++;
    memcpy(queue->bytes->data + queue->last_header, &header, sizeof header);
}

void mp_row_queue_add(struct mp_row_queue *queue, const char *sql, const char *types, va_list arguments)
{
    count_row(queue, sql, types);
    /* Appending costs more than all the rest, so the arguments up to a text go in together. */
    struct argument pending[MAX_ARGUMENTS], *end = pending;
    for (const char *type = types; *type; type++) {
        struct argument argument = {.type = SQLITE_NULL};
        const char *text = NULL;
        if (*type == 'f') {
            argument = (struct argument){SQLITE_FLOAT, .real = va_arg(arguments, double)};
        } else if (*type == 't') {
            text = va_arg(arguments, const char *);
            if (text)
                argument = (struct argument){SQLITE_TEXT, .integer = strlen(text)};
        } else if (*type == 'b') {
            text = va_arg(arguments, const char *);
            argument = (struct argument){SQLITE_BLOB, .integer = va_arg(arguments, size_t)};
        } else {
            int64_t value = va_arg(arguments, int64_t);
            if (!(*type == 'z' && value == 0) && !(*type == 'n' && value < 0))
                argument = (struct argument){SQLITE_INTEGER, .integer = value};
        }
        *end++ = argument;
        if (text || !type[1]) {
            append(queue, pending, (size_t)(end - pending) * sizeof *end);
            end = pending;
        }
        if (text)
            append(queue, text, argument.integer);
    }
}

/* Gives the position after the argument. */
static const uint8_t *bind_argument(sqlite3_stmt *statement, int index, const uint8_t *next)
{
    struct argument argument;
    memcpy(&argument, next, sizeof argument);
    next += sizeof argument;
    switch (argument.type) {
    case SQLITE_INTEGER:
        sqlite3_bind_int64(statement, index, argument.integer);
        return next;
    case SQLITE_FLOAT:
        sqlite3_bind_double(statement, index, argument.real);
        return next;
    case SQLITE_TEXT:
        sqlite3_bind_text(statement, index, (const char *)next, argument.integer, SQLITE_STATIC);
        return next + argument.integer;
    case SQLITE_BLOB:
        sqlite3_bind_blob(statement, index, next, argument.integer, SQLITE_STATIC);
        return next + argument.integer;
    default:
        sqlite3_bind_null(statement, index);
        return next;
    }
}

/* The same statement for ROWS_AT_ONCE rows, which takes half the time; NULL unless it ends in its values. */
static const char *widened(const char *sql)
{
    const char *row = strstr(sql, " VALUES (");
    if (!row || strchr(row, ')') != row + strlen(row) - 1)
        return NULL;
    g_autoptr(GString) wide = g_string_new(sql);
    for (int i = 1; i < ROWS_AT_ONCE; i++)
        g_string_append(g_string_append_c(wide, ','), strchr(row, '('));
    return g_intern_string(wide->str);
}

void mp_row_queue_run(const GByteArray *bytes, struct mp_statements *statements)
{
    for (const uint8_t *next = bytes->data; next < bytes->data + bytes->len && !statements->error;) {
        struct header header;
        memcpy(&header, next, sizeof header);
        next += sizeof header;
        const char *wide_sql = header.row_count >= ROWS_AT_ONCE ? widened(header.sql) : NULL;
        for (uint32_t left = header.row_count, rows; left; left -= rows) {
            rows = wide_sql && left >= ROWS_AT_ONCE ? ROWS_AT_ONCE : 1;
            sqlite3_stmt *statement =
                mp_statements_bind(statements, rows > 1 ? wide_sql : header.sql, NULL, 0);
            for (uint32_t i = 1; i <= rows * header.argument_count; i++)
                next = bind_argument(statement, i, next);
            mp_statements_run(statements, statement);
        }
    }
}
