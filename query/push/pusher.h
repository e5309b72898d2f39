/* `memprof push`: takes readings of captures into the spool, and has them delivered. */
#ifndef MP_PUSH_PUSHER_H
#define MP_PUSH_PUSHER_H

#include <signal.h>

#include "query/analysis/reading.h"
#include "query/push/clickhouse.h"

struct mp_push {
    const char *const *patterns;
    struct mp_reading_options reading;
    const char *host;
    json_t *label_keys, *label_values; /* arrays of strings */
    const char *spool;                 /* a folder that exists */
    int64_t most_spool_bytes;
    struct mp_clickhouse *server;
};

/* One reading of each capture. It sends the others even if one cannot be read, and then fails. */
bool mp_push_once(const struct mp_push *push, GError **error);

/*
 * Until one of the blocked signals `endings` comes, and then once more. Problems on the way go to standard
 * error. It fails if readings are left in the spool.
 */
bool mp_push_every(const struct mp_push *push, int64_t interval_ns, const sigset_t *endings, GError **error);

#endif
