/* Everything about the blocks on one page of a list. */
#ifndef MP_ANALYSIS_BLOCK_ROWS_H
#define MP_ANALYSIS_BLOCK_ROWS_H

#include "query/analysis/block_list.h"

/*
 * A row for each block, in the page's order, or NULL on failure. Columns are named as in `allocations`, with
 * lifetime_ns, and the pool_id and place_id of the block's account. `address` is hexadecimal text.
 */
mp_statement *mp_block_rows_select(const mp_scope *scope, const struct mp_list_request *page, GError **error);

#endif
