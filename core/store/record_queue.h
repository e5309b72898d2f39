/* Records, held as bytes on their way to the writer's thread. */
#ifndef MP_STORE_RECORD_QUEUE_H
#define MP_STORE_RECORD_QUEUE_H

#include "core/store/packed_writer.h"

struct mp_record_queue {
    GByteArray *bytes;
    guint last_header; /* its offset, unless there are no bytes */
};

void mp_record_queue_add(struct mp_record_queue *queue, const struct mp_record_type *type,
                         const void *record);

struct mp_record_target {
    struct mp_statements *statements;
    struct mp_packed_writer *packed;
    GHashTable *sql_by_type; /* a cache, at first empty */
};

void mp_record_queue_run(const GByteArray *bytes, const struct mp_record_target *target);

#endif
