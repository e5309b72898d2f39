/* Memory curves from single events, for a view too narrow for the summary's intervals. */
#ifndef MP_ANALYSIS_EXACT_CURVES_H
#define MP_ANALYSIS_EXACT_CURVES_H

#include "query/analysis/curves.h"
#include "query/tables/capture.h"

/* NULL without an error if the view holds too many events, or they do not tell it all. */
mp_memory_curves *mp_memory_curves_exact(struct mp_capture *capture, const struct mp_viewport *view,
                                         GError **error);

/* Replays the curves of pools that have both heap and tracked blocks, without the tracked ones. */
void mp_memory_curves_leave_out_tracked(mp_memory_curves *curves, struct mp_capture *capture,
                                        const struct mp_viewport *view, GError **error);

/* False once --max-size has dropped events. Those curves then stay as they are. */
bool mp_memory_curves_can_leave_out_tracked(sqlite3 *db, GError **error);

#endif
