/* Turns a query's conditions into a scan's filter. Where that is not exact, SQLite tests each row again. */
#ifndef MP_TABLES_PLAN_H
#define MP_TABLES_PLAN_H

#include "query/tables/columns.h"

/* For xBestIndex. The plan is idxStr; its arguments follow the `taken` ones that the caller has claimed. */
void mp_plan_choose(const struct mp_event_kind *kind, sqlite3_index_info *info, int taken, double rows);

/* For xFilter, with the plan's own arguments. */
void mp_plan_apply(const struct mp_event_kind *kind, const char *plan, sqlite3_value **arguments,
                   struct mp_filter *filter);

/* The integers on either side of a number, within SQLite's range. False if the value is not a number. */
bool mp_plan_integers(sqlite3_value *value, int64_t *below, int64_t *above);

#endif
