/* One page of a ranked list of single blocks. */
#ifndef MP_ANALYSIS_BLOCK_LIST_H
#define MP_ANALYSIS_BLOCK_LIST_H

#include "query/analysis/scope.h"

/* From MP_STATE_LIVE on, these are the blocks that the measures of these names count. */
enum mp_block_state {
    MP_STATE_ANY,
    MP_STATE_FREED,
    MP_STATE_NEVER_FREED,
    MP_STATE_LIVE,
    MP_STATE_LOST,
    MP_STATE_LEAKED,
    MP_STATE_RETAINED
};

/* Ties go to the older block. One that was never freed lives to the end of the capture. */
enum mp_block_order { MP_BY_AGE, MP_BY_SIZE, MP_BY_LIFETIME, MP_BY_ADDRESS };

struct mp_list_request {
    enum mp_block_state state;
    enum mp_block_order order;
    bool is_reversed; /* the newest, smallest or shortest lived first, or the highest address */
    /* Negative for any time. As at a peak, it leaves out empty blocks, and tracked ones unless pools are
     * chosen. */
    int64_t live_at_ns;
    int64_t least_bytes;
    int64_t low, high; /* blocks that reach into low <= address < high; all if `high` is negative */
    guint skip, limit;
};

/* The ids of the page's blocks, as they stand in an SQL `IN (...)`. The caller frees it. */
char *mp_block_list_ids(const mp_scope *scope, const struct mp_list_request *request, GError **error);

/* The blocks of all pages, as they are listed and as what they stand for in a sampled capture. */
struct mp_list_totals {
    struct mp_amount listed, estimated;
};

struct mp_list_totals mp_block_list_totals(const mp_scope *scope, const struct mp_list_request *request,
                                           GError **error);

#endif
