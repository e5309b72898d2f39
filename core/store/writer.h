/*
 * Does a capture's writes, in order, and never waits for a client. While one is in the way they go to a
 * backlog. store.c calls it, from one thread at a time. After a failure, writes are discarded.
 */
#ifndef MP_STORE_WRITER_H
#define MP_STORE_WRITER_H

#include "core/store/backlog.h"
#include "core/store/claim.h"
#include "core/store/limits.h"

struct mp_writer;

struct mp_writer *mp_writer_create(struct mp_destination *destination, struct mp_store_limits limits,
                                   GError **error);

/* It may add to the write's arrays, which stay the caller's. */
void mp_writer_submit(struct mp_writer *writer, const struct mp_write *write);

enum mp_writer_state {
    MP_WRITER_CURRENT,
    MP_WRITER_BEHIND,     /* call again at once */
    MP_WRITER_WAITING,    /* for a client; call again soon */
    MP_WRITER_LOCKED_OUT, /* likewise, but it may last */
};

/* Does as much of the backlog as has been added since the last call, and a little more. */
enum mp_writer_state mp_writer_catch_up(struct mp_writer *writer);

/* How many of the commits that were submitted clients can see. */
uint64_t mp_writer_commit_count(const struct mp_writer *writer);

/* Whether the open transaction is as large as --max-size has room for. */
bool mp_writer_needs_commit(const struct mp_writer *writer);

/* The file's latest name. */
const char *mp_writer_path(const struct mp_writer *writer);

/* Why writing stopped, or NULL. The caller frees it. */
char *mp_writer_failure(const struct mp_writer *writer);

/* As mp_store_finish and mp_store_close. The last write was a commit. */
void mp_writer_finish(struct mp_writer *writer, bool complete);
void mp_writer_close(struct mp_writer *writer);

#endif
