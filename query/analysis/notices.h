#ifndef MP_ANALYSIS_NOTICES_H
#define MP_ANALYSIS_NOTICES_H

#include "query/analysis/sql.h"

/*
 * What a reader must know before trusting a capture's numbers, one sentence each: that it was interrupted,
 * sampled or paused, that events were lost or dropped, or that a process could not be seen. Never NULL.
 */
GPtrArray *mp_capture_notices(sqlite3 *db, GError **error);

#endif
