/* GPU zones, frames, messages and plots, held in memory so that any stretch of them can be shown at once. */
#ifndef MP_ANALYSIS_SERIES_H
#define MP_ANALYSIS_SERIES_H

#include "query/analysis/spans.h"
#include "query/analysis/sql.h"

enum mp_series_kind { MP_SERIES_GPU, MP_SERIES_FRAMES, MP_SERIES_MESSAGES, MP_SERIES_PLOTS, MP_SERIES_KINDS };

struct mp_plot_value {
    int64_t time_ns;
    double value;
};

/* A GPU context and thread, a frame set, or a plot. Fields that do not apply are "" or 0. */
struct mp_series_owner {
    const char *name;
    int64_t pid, thread_id, context_id;
    int64_t id; /* its index in `owners`, and the owner of its lanes */
    int64_t count, deepest, first_ns;
    GArray *values; /* of a plot: struct mp_plot_value, in order of time */
};

typedef struct mp_series {
    GPtrArray *owners;
    mp_lane_set *lanes; /* of all kinds but plots */
    mp_labels *labels;
    /* The rest is private. */
    enum mp_series_kind kind;
    GHashTable *known_owners;
    int64_t rows, last_key;
} mp_series;

mp_series *mp_series_new(enum mp_series_kind kind);
void mp_series_free(mp_series *series);

/* Takes in the rows added since the last call. */
void mp_series_update(mp_series *series, sqlite3 *db, GError **error);

#endif
