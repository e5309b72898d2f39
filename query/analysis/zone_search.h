/* Finding zones by a part of their name. */
#ifndef MP_ANALYSIS_ZONE_SEARCH_H
#define MP_ANALYSIS_ZONE_SEARCH_H

#include "query/analysis/zone_nodes.h"
#include "query/tables/capture.h"

enum mp_zone_search_kind {
    MP_ZONE_NEXT,     /* the first to start after a time */
    MP_ZONE_PREVIOUS, /* the last to start before it */
    MP_ZONE_LONGEST,
};

/* The id of a zone whose name or label holds `text`, in any ASCII letter case; 0 if there is none. */
int64_t mp_zone_search(struct mp_capture *capture, const char *text, enum mp_zone_search_kind kind,
                       int64_t time_ns, GError **error);

/* The calls, total_ns and max_ns of all zones whose label holds `text`. Time under recursion counts once. */
struct mp_zone_timing mp_zone_search_totals(sqlite3 *db, const char *text, GError **error);

#endif
