/*
 * The connection to a capture that is being recorded. It never waits for a client: it says what is in the
 * way, and can leave that behind by going on in a copy of the file, which takes over the name. The client
 * then keeps the old file as it was. Errors are left in `statements`.
 */
#ifndef MP_STORE_DATABASE_H
#define MP_STORE_DATABASE_H

#include "core/store/placement.h"
#include "core/store/statements.h"

struct mp_database {
    struct mp_statements statements;
    struct mp_placement placement;
    uint64_t max_bytes; /* for the file and its log together, or 0 */
    uint64_t log_bytes;
    bool needs_copy; /* this connection's logs are not those that clients will find */
    bool is_nameless, is_single_file;
    struct mp_copy *copy; /* NULL unless one is under way */
};

/* `fd` is that of mp_claim_destination. Close the database also after a failure. */
void mp_database_create(struct mp_database *database, int fd, const char *path, uint64_t max_bytes);
void mp_database_close(struct mp_database *database);

uint64_t mp_database_file_bytes(const struct mp_database *database);
bool mp_database_in_transaction(const struct mp_database *database);

/* Whether the capture could still be written if that much more of its disk were taken. */
bool mp_database_has_disk_for(const struct mp_database *database, uint64_t size_bytes);

enum mp_obstacle {
    MP_NO_OBSTACLE,
    MP_OBSTACLE_WRITER, /* has the write lock */
    MP_OBSTACLE_READER, /* keeps the log from being emptied, or keeps all others out */
    MP_OBSTACLE_LOGS,   /* only a copy helps */
};

/* Follows the file if it was renamed, keeps the log short, and begins a transaction unless one is open. */
enum mp_obstacle mp_database_begin(struct mp_database *database);

/* Gives what keeps clients from seeing the outcome. */
enum mp_obstacle mp_database_commit(struct mp_database *database);

/* Puts all that is committed into the file itself, so that a plain copy of it is whole. */
enum mp_obstacle mp_database_empty_log(struct mp_database *database, bool has_copy_failed);

/* Leaves WAL mode, which any other connection prevents. Clients are then locked out until the next call. */
bool mp_database_become_single_file(struct mp_database *database);

/* Ends the connection if it is a single file, and the flock in any case. */
void mp_database_release(struct mp_database *database);

enum mp_copy_progress { MP_COPY_GOES_ON, MP_COPY_DONE, MP_COPY_FAILED };

/* A short step of going on in a copy. No transaction is open; beginning one gives the copy up. */
enum mp_copy_progress mp_database_copy(struct mp_database *database);

/* After a failed copy: begins a transaction in spite of any obstacle but a writer. */
bool mp_database_begin_regardless(struct mp_database *database);

#endif
