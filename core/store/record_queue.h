/* Records, held as bytes on their way to the writer's thread. */
#ifndef MP_STORE_RECORD_QUEUE_H
#define MP_STORE_RECORD_QUEUE_H

#include "core/store/record.h"
#include "core/store/statements.h"

struct mp_record_queue {
    GByteArray *bytes;
    guint last_header; /* its offset, unless there are no bytes */
};

void mp_record_queue_add(struct mp_record_queue *queue, const struct mp_record_type *type,
                         const void *record);

/* `sql_by_type` is an empty table at first, in which it keeps the statements that it has put together. */
void mp_record_queue_run(const GByteArray *bytes, struct mp_statements *statements, GHashTable *sql_by_type);

#endif
