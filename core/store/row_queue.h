/* Statements with their arguments, held as bytes on their way to the writer's thread. */
#ifndef MP_STORE_ROW_QUEUE_H
#define MP_STORE_ROW_QUEUE_H

#include <stdarg.h>

#include "core/store/statements.h"

struct mp_row_queue {
    GByteArray *bytes;
    guint last_header; /* its offset, unless there are no bytes */
};

/* The arguments are those of mp_store_row. */
void mp_row_queue_add(struct mp_row_queue *queue, const char *sql, const char *types, va_list arguments);

void mp_row_queue_run(const GByteArray *bytes, struct mp_statements *statements);

#endif
