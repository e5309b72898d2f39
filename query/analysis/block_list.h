/* One page of a ranked list of single blocks. */
#ifndef MP_ANALYSIS_BLOCK_LIST_H
#define MP_ANALYSIS_BLOCK_LIST_H

#include "query/analysis/scope.h"

enum mp_block_state { MP_STATE_ANY, MP_STATE_NEVER_FREED, MP_STATE_LOST, MP_STATE_FREED };

/* Ties go to the older block. One that was never freed lives to the end of the capture. */
enum mp_block_order { MP_OLDEST_FIRST, MP_LARGEST_FIRST, MP_LONGEST_LIVED_FIRST };

struct mp_list_request {
    enum mp_block_state state;
    enum mp_block_order order;
    int64_t live_at_ns; /* negative for any time */
    int64_t least_bytes;
    int64_t low, high; /* blocks that reach into low <= address < high; all if `high` is negative */
    guint skip, limit;
};

/* The ids of the page's blocks, as they stand in an SQL `IN (...)`. The caller frees it. */
char *mp_block_list_ids(const mp_scope *scope, const struct mp_list_request *request, GError **error);

#endif
