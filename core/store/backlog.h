/* Writes that wait for a client to get out of the way. Past a few megabytes they wait on disk. */
#ifndef MP_STORE_BACKLOG_H
#define MP_STORE_BACKLOG_H

#include "core/base/disk_queue.h"
#include "core/store/chunk_tables.h"

/* The next thing to do to the database, with all packing done. */
struct mp_write {
    enum { MP_WRITE_RECORDS, MP_WRITE_CHUNK, MP_WRITE_COMMIT } kind;
    enum mp_chunk_table table;
    union mp_chunk_ranges ranges;
    GByteArray *bytes[2]; /* the records, or a chunk's blobs; NULL where there are none */
    bool is_provisional;  /* a chunk that the next transaction replaces, or a commit that has such chunks */
};

/* `backlog` is a queue of single bytes. */
void mp_backlog_push(struct mp_disk_queue *backlog, const struct mp_write *write);

/* There must be one. Free it with mp_write_clear. */
struct mp_write mp_backlog_pop(struct mp_disk_queue *backlog);
void mp_write_clear(struct mp_write *write);

#endif
