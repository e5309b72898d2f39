#ifndef MP_ANALYSIS_ZONE_SEARCH_H
#define MP_ANALYSIS_ZONE_SEARCH_H

#include "query/tables/capture.h"

enum mp_zone_wish {
    MP_ZONE_NEXT,     /* the first to start after a time */
    MP_ZONE_PREVIOUS, /* the last to start before it */
    MP_ZONE_LONGEST,
};

/* The id of a zone whose name holds `text`, in any ASCII letter case; 0 if there is none. */
int64_t mp_zone_search(struct mp_capture *capture, const char *text, enum mp_zone_wish wish, int64_t time_ns,
                       GError **error);

#endif
