/* Writes the event tier out as ordinary tables, for SQLite clients without the extension. */
#ifndef MP_STORE_EXPAND_H
#define MP_STORE_EXPAND_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/packed_table.h"

/* A capture with no more is expanded when it is finished. */
enum { MP_EXPANDED_ROWS = 200000 };

/* The rows that there are to write. */
struct mp_expansion {
    int64_t events; /* allocations and zones */
    int64_t edges;
};

bool mp_expand_count(sqlite3 *db, struct mp_expansion *counts, GError **error);

/*
 * Leaves alone what is expanded already. Call it outside a transaction. Readers see all of the events or
 * none, whatever goes wrong. It is fastest on a database that is not in WAL mode.
 */
bool mp_expand(sqlite3 *db, bool with_edges, GError **error);

/* Makes all its rows plain ones. Call it in a transaction. */
void mp_expand_packed_table(struct mp_statements *statements, enum mp_packed_source source);

#endif
