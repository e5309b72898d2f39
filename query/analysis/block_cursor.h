/* Walks through single allocations in order of time, for what the summary tier cannot answer. */
#ifndef MP_ANALYSIS_BLOCK_CURSOR_H
#define MP_ANALYSIS_BLOCK_CURSOR_H

#include "core/store/estimate.h"
#include "core/store/leak_kind.h"
#include "query/analysis/scope.h"
#include "query/tables/accounts.h"

typedef struct mp_block_cursor {
    /* The current block. */
    const struct mp_stored_account *account;
    bool chosen;

    /* The rest is for the functions below, which are inline where they run once for each block. */
    uint32_t row;
    const uint64_t *columns[MP_ALLOCATION_COLUMNS];
    const struct mp_history *history;
    bool has_read_history;
    struct mp_scan *scan;
    struct mp_selection chunk;
    uint32_t next;
    const struct mp_stored_account *accounts; /* by id */
    bool *chosen_rows;                        /* one for each of `chunk` */
    uint64_t sample_bytes;
    struct mp_block_walk *walk;
} mp_block_cursor;

/* Matches the times in the scope's window in that column. */
struct mp_filter mp_filter_window(const mp_scope *scope, int column);

/*
 * The scope's window plays no part except through `filter`. If that asks when blocks end or are freed,
 * --process goes by their holder at its as_of_ns, and otherwise by the process that allocated them.
 * Failures, also later ones, go to `error`.
 */
mp_block_cursor *mp_block_cursor_begin(const mp_scope *scope, const struct mp_filter *filter, GError **error);

/* Starts again with another filter, which costs less than a new walk. */
void mp_block_cursor_restart(mp_block_cursor *blocks, const struct mp_filter *filter);

void mp_block_cursor_end(mp_block_cursor *blocks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_block_cursor, mp_block_cursor_end)

bool mp_block_cursor_next_chunk(mp_block_cursor *blocks);

/* Moves to the next block, whether the scope chooses it or not. */
static inline bool mp_block_cursor_next_any(mp_block_cursor *blocks)
{
    if (G_UNLIKELY(blocks->next == blocks->chunk.count) && !mp_block_cursor_next_chunk(blocks))
        return false;
    blocks->chosen = blocks->chosen_rows[blocks->next];
    blocks->row = blocks->chunk.rows[blocks->next++];
    blocks->account = &blocks->accounts[blocks->columns[MP_ALLOCATION_ACCOUNT_ID][blocks->row]];
    return true;
}

/* Moves to the next chosen block. */
static inline bool mp_block_cursor_next(mp_block_cursor *blocks)
{
    while (mp_block_cursor_next_any(blocks)) {
        if (blocks->chosen)
            return true;
    }
    return false;
}

static inline int64_t mp_block_get(mp_block_cursor *blocks, enum mp_allocation_column column)
{
    if (G_UNLIKELY(!blocks->columns[column]))
        blocks->columns[column] = mp_scan_column(blocks->scan, column);
    return (int64_t)(blocks->columns[column][blocks->row] & INT64_MAX);
}

/* False if the next block began at the same time, as when blocks that a pool let go count again. */
static inline bool mp_block_is_last_of_its_time(mp_block_cursor *blocks)
{
    int64_t now_ns = mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS);
    return blocks->next == blocks->chunk.count ||
           (int64_t)blocks->columns[MP_ALLOCATION_ALLOC_NS][blocks->chunk.rows[blocks->next]] != now_ns;
}

/* What a block stands for: itself, or more in a sampled capture. */
static inline struct mp_amount mp_block_amount(mp_block_cursor *blocks)
{
    int64_t size = mp_block_get(blocks, MP_ALLOCATION_SIZE);
    if (blocks->sample_bytes == 0 || blocks->account->tracked)
        return (struct mp_amount){size, 1};
    struct mp_estimate estimate =
        mp_estimate_block(blocks->sample_bytes, mp_block_get(blocks, MP_ALLOCATION_ID), size);
    return (struct mp_amount){estimate.bytes, estimate.count};
}

/* The first of its moves and handovers, in order of time. Sets *end after the last. */
static inline const struct mp_transfer *mp_block_transfers(mp_block_cursor *blocks,
                                                           const struct mp_transfer **end)
{
    if (G_UNLIKELY(!blocks->has_read_history))
        blocks->history = mp_scan_history(blocks->scan);
    blocks->has_read_history = true;
    *end = NULL;
    return blocks->history ? mp_history_of(blocks->history, mp_block_get(blocks, MP_ALLOCATION_ID), end)
                           : NULL;
}

/* Whether the scope chooses the block while it has that account and that holder. Loads the account. */
bool mp_block_is_chosen_as(mp_block_cursor *blocks, uint64_t account_id, uint64_t process_id);

/* For a block that was never freed. Both go by its last holder. */
enum mp_leak_kind mp_block_leak_kind(mp_block_cursor *blocks);
bool mp_block_is_live(mp_block_cursor *blocks);

/* The element for the current block's site, in an array made with g_array_new(FALSE, TRUE, ...). */
#define MP_BLOCK_SITE_SLOT(blocks, per_site, type) \
    ((type *)mp_block_site_slot(blocks, per_site, sizeof(type)))

static inline void *mp_block_site_slot(const mp_block_cursor *blocks, GArray *per_site, size_t element_bytes)
{
    uint32_t site = blocks->account->site;
    if (G_UNLIKELY(site >= per_site->len))
        g_array_set_size(per_site, site + 1);
    return per_site->data + site * element_bytes;
}

#endif
