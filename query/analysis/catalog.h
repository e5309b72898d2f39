/* The tables and views that a user's SQL can name. */
#ifndef MP_ANALYSIS_CATALOG_H
#define MP_ANALYSIS_CATALOG_H

#include "query/analysis/sql.h"

/*
 * A row for each: name, note (what it holds) and kind (Events, Summaries or Tables), in that order of kinds.
 */
mp_statement *mp_catalog_select(sqlite3 *db, GError **error);

/* A statement that has the columns of one of them, or NULL if it cannot be read. */
mp_statement *mp_catalog_columns(sqlite3 *db, const char *name);

#endif
