/* Keeps a connection to someone else's file from writing files, loading code or running for ever. */
#ifndef MP_TABLES_GUARD_H
#define MP_TABLES_GUARD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/sqlite.h"

struct mp_guard {
    int64_t deadline_us; /* on the monotonic clock; 0 for none */
    atomic_bool cancelled;
    bool read_capped_table; /* a statement has named an ordinary table from which --max-size drops rows */
};

/* Stops the file's own schema from doing harm. Enough for a connection that runs only our statements. */
void mp_guard_against_file(sqlite3 *db);

/* Also restricts the statements. `guard` must outlive the connection. */
void mp_guard_against_statements(sqlite3 *db, struct mp_guard *guard);

#endif
