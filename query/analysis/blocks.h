/* Walks through single allocations in order of time, for what the summary tier cannot answer. */
#ifndef MP_ANALYSIS_BLOCKS_H
#define MP_ANALYSIS_BLOCKS_H

#include "query/analysis/leaks.h"
#include "query/analysis/scope.h"

struct mp_account {
    int64_t site_id, pool_id, stack_id, place_id;
    uint32_t site; /* counts from 0, in the order in which this walk met the sites */
    bool tracked, has_reachable;
    bool loaded, chosen;
};

typedef struct mp_blocks {
    /* The current block. */
    const struct mp_account *account;
    bool chosen;
    uint32_t row;
    const uint64_t *columns[MP_ALLOCATION_COLUMNS];

    struct mp_scan *scan;
    struct mp_selection chunk;
    uint32_t next;
    double sample_bytes;
    struct mp_block_lookup *lookup;
} mp_blocks;

/* Matches the times in the scope's window in that column. */
struct mp_filter mp_filter_window(const mp_scope *scope, int column);

/* The scope's window plays no part except through `filter`. Failures, also later ones, go to `error`. */
mp_blocks *mp_blocks_begin(const mp_scope *scope, const struct mp_filter *filter, GError **error);
void mp_blocks_end(mp_blocks *blocks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_blocks, mp_blocks_end)

/* Moves to the next block, whether the scope chooses it or not. */
bool mp_blocks_next_any(mp_blocks *blocks);

/* Moves to the next chosen block. */
bool mp_blocks_next(mp_blocks *blocks);

static inline int64_t mp_block_get(mp_blocks *blocks, enum mp_allocation_column column)
{
    if (G_UNLIKELY(!blocks->columns[column]))
        blocks->columns[column] = mp_scan_column(blocks->scan, column);
    return (int64_t)(blocks->columns[column][blocks->row] & INT64_MAX);
}

/* What a block stands for: itself, or more in a sampled capture. */
struct mp_amount mp_block_amount(mp_blocks *blocks);

/* For a block that was never freed. */
enum mp_leak_kind mp_block_leak_kind(mp_blocks *blocks);

/* The element for the current block's site, in an array made with g_array_new(FALSE, TRUE, ...). */
void *mp_block_site_slot(const mp_blocks *blocks, GArray *per_site);

#endif
