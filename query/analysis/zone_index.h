/*
 * CPU zones at any level of detail, in time that follows the pixels and not the zones.
 *
 * Each stored chunk of zones covers a slice of time. The index keeps a slice's zones merged to a small
 * fraction of its length, which is enough while the slice is narrow on screen. The few slices that are wide
 * are read from the capture again.
 */
#ifndef MP_ANALYSIS_ZONE_INDEX_H
#define MP_ANALYSIS_ZONE_INDEX_H

#include "query/analysis/spans.h"
#include "query/tables/capture.h"

typedef struct mp_zone_index mp_zone_index;

mp_zone_index *mp_zone_index_new(void);
void mp_zone_index_free(mp_zone_index *index);

/* Takes in the zones that ended since the last call. After a failure, the next call goes on from there. */
void mp_zone_index_update(mp_zone_index *index, struct mp_capture *capture, GError **error);

enum { MP_SUSPENSION_DEPTH = -1 };

/* A lane for each depth, and one for suspensions, of the owners: each is a threads.id or minus a fibers.id.
 */
mp_lane_set *mp_zone_index_show(mp_zone_index *index, struct mp_capture *capture, GHashTable *owners,
                                const struct mp_viewport *view, GError **error);

const mp_labels *mp_zone_index_labels(const mp_zone_index *index);

#endif
