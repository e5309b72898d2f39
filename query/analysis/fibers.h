/* The tracks that the zones of fibers lie on: the table `fibers`. */
#ifndef MP_ANALYSIS_FIBERS_H
#define MP_ANALYSIS_FIBERS_H

#include "query/analysis/sql.h"

struct mp_fiber_info {
    int64_t id, process_id, pid;
    char *name;
    bool is_shared;
    int depth; /* of its deepest zone */
};

/* An array of those, by id. */
GArray *mp_fibers_read(sqlite3 *db, GError **error);

/* NULL if there is none. */
const struct mp_fiber_info *mp_fiber_with_id(const GArray *fibers, int64_t id);

#endif
