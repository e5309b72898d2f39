/* Writes the event tier out as ordinary tables, for SQLite clients without the extension. */
#ifndef MP_STORE_EXPAND_H
#define MP_STORE_EXPAND_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/sqlite.h"

/* How many allocations and zones there are to write. */
bool mp_expand_count(sqlite3 *db, int64_t *rows, GError **error);

/*
 * Does nothing to an expanded capture. Call it outside a transaction. Readers see all of the events or none,
 * whatever goes wrong. It is fastest on a database that is not in WAL mode.
 */
bool mp_expand(sqlite3 *db, GError **error);

#endif
