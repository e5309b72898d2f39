/* The sites that keep growing, and processes whose resident memory does so without them. */
#ifndef MP_ANALYSIS_GROWING_H
#define MP_ANALYSIS_GROWING_H

#include "query/analysis/growth_replay.h"
#include "query/analysis/resident.h"

/* A GArray of struct mp_growing_site, the worst first; never NULL. Unfiltered, it is the view `growth`. */
GArray *mp_growing_sites(const mp_scope *scope, GError **error);

/* For mp_site_callers_new: through which whole stacks the first `count` of those have grown. */
GArray *mp_growing_callers(const mp_scope *scope, const GArray *sites, int64_t count, GError **error);

struct mp_resident_growth {
    const struct mp_resident_process *process; /* NULL if there is none */
    struct mp_trend trend;
    enum mp_resident_part part; /* that gained the most */
};

/* The process whose resident memory grew the most, if that is far more than all `sites` did. */
struct mp_resident_growth mp_resident_growth_beyond(const GArray *processes, const GArray *sites);

#endif
