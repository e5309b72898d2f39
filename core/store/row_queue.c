#include "core/store/row_queue.h"

#include <string.h>

enum { MAX_ARGUMENTS = 32 };

struct header {
    const char *sql;
    size_t argument_count;
};

/* The bytes of a text or blob follow it. */
struct argument {
    int type;
    union {
        int64_t integer; /* or the length of a text or blob */
        double real;
    };
};

static void append(GByteArray *queue, const void *bytes, size_t size)
{
    g_byte_array_append(queue, bytes, size);
}

void mp_row_queue_add(GByteArray *queue, const char *sql, const char *types, va_list arguments)
{
    struct header header = {sql, strlen(types)};
    append(queue, &header, sizeof header);
    /* Appending costs more than all the rest, so the arguments up to a text go in together. */
    struct argument pending[MAX_ARGUMENTS], *end = pending;
    g_assert(header.argument_count <= MAX_ARGUMENTS);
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

void mp_row_queue_run(const GByteArray *queue, struct mp_statements *statements)
{
    for (const uint8_t *next = queue->data; next < queue->data + queue->len && !statements->error;) {
        struct header header;
        memcpy(&header, next, sizeof header);
        next += sizeof header;
        sqlite3_stmt *statement = mp_statements_bind(statements, header.sql, NULL, 0);
        for (size_t i = 1; i <= header.argument_count; i++)
            next = bind_argument(statement, i, next);
        mp_statements_run(statements, statement);
    }
}
