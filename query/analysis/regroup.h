/*
 * --depth and --skip on a finished or running capture. Its connection is given temporary tables that hide the
 * file's and read as if it had been recorded with those options, so no analysis needs to know.
 */
#ifndef MP_ANALYSIS_REGROUP_H
#define MP_ANALYSIS_REGROUP_H

#include "query/analysis/sql.h"

/*
 * Call it once, inside a transaction and before any analysis. A `depth` of 0 keeps the recording's. `skips`
 * may be NULL; each is a comma-separated list of globs.
 *
 * A site that stays as it was keeps its ids. Of any other, what does not add up over accounts is NULL: its
 * own peak, and its run of frames.
 */
void mp_regroup(sqlite3 *db, int depth, const char *const *skips, GError **error);

bool mp_is_regrouped(sqlite3 *db);

/* The useful frames that make a site. */
int64_t mp_site_depth(sqlite3 *db, GError **error);

/* Appends sentences on what the regrouping could not do, if there was one. */
void mp_regroup_add_notices(sqlite3 *db, GPtrArray *notices, GError **error);

#endif
