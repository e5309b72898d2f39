/* The virtual tables allocations, live_allocations, live_at, zones and heap_edges. */
#ifndef MP_TABLES_EVENT_TABLES_H
#define MP_TABLES_EVENT_TABLES_H

#include "core/store/edge_table.h"
#include "core/store/scan.h"

/*
 * The tables take the place of the capture's views of the same names, and a capture of format 2 is shown as
 * one of format 3. With `events`, the tables share that reader, and the caller frees it just before closing
 * the connection. With NULL they have their own, and tell `notify` of dropped events: once, and again when
 * more have gone. The error's code is SQLite's.
 */
bool mp_event_tables_register(sqlite3 *db, struct mp_events *events, mp_notice_function *notify,
                              GError **error);

/* The caller frees it. */
char *mp_dropped_notice(uint64_t dropped_before_ns);

#endif
