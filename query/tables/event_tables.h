/* The virtual tables allocations, live_allocations, live_at and zones. */
#ifndef MP_TABLES_EVENT_TABLES_H
#define MP_TABLES_EVENT_TABLES_H

#include "core/store/scan.h"

/* Told when a query could match events that --max-size dropped: once, and again when more have gone. */
typedef void mp_notice_function(const char *notice);

/*
 * Gives a SQLite status. The views of an expanded capture take the place of the tables of the same name.
 * With `events`, the tables share that reader, and the caller frees it just before closing the connection.
 * With NULL they have their own, and report to `notify`.
 */
int mp_event_tables_register(sqlite3 *db, struct mp_events *events, mp_notice_function *notify);

/* The caller frees it. */
char *mp_dropped_notice(uint64_t dropped_before_ns);

#endif
