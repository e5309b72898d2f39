/*
 * Where allocations are counted. An event touches only its account and the levels that have peaks; the totals
 * of sites, pools and zones are gathered from the accounts that changed, when they are needed.
 */
#ifndef MP_COLLECTOR_ACCOUNTS_H
#define MP_COLLECTOR_ACCOUNTS_H

#include "core/collector/ledger/ledger.h"
#include "core/store/leak_kind.h"

struct mp_amount {
    uint64_t count, bytes;
};

struct mp_counts {
    struct mp_amount total, live;
};

enum { MP_SIZE_BUCKETS = 50 };

struct mp_pool {
    struct mp_gauge gauge;
    struct mp_amount sizes[MP_SIZE_BUCKETS]; /* by mp_size_bucket */
    struct mp_amount sizes_written[MP_SIZE_BUCKETS];
    struct mp_counts counts;
    const char *name;
    uint32_t id;
    bool changed;
};

struct mp_site {
    alignas(64) struct mp_pool *pool; /* an event touches this cache line alone */
    uint64_t held, peak;              /* by running processes */
    uint64_t changed_ns;              /* of its first change since the latest peak, or a later one */
    uint64_t temporary_count;
    int64_t streak_last_frame;
    uint64_t held_at_sample; /* growth's latest */
    uint64_t saved_at_peak;

    uint64_t saved_at_pool_peak;
    int64_t streak_first_frame;
    struct mp_counts counts;
    struct mp_amount regrown;
    struct mp_amount leaks[MP_LEAK_KINDS];
    struct mp_history *history; /* for growth; NULL until it has held something at a sample */
    uint32_t id, stack_id;
    bool tracked, unwritten;
};

enum mp_account_kind {
    MP_ACCOUNT_HEAP,
    MP_ACCOUNT_ADOPTED, /* heap blocks that the program reports through memprof_track_alloc */
    MP_ACCOUNT_TRACKED, /* blocks of its own allocator */
};

struct mp_account {
    alignas(64) struct mp_site *site; /* likewise */
    struct mp_pool *pool;             /* the site's */
    struct mp_amount total, ended;
    uint32_t id;
    uint8_t kind;
    bool changed; /* since it was gathered */
    bool unwritten;

    struct mp_counts gathered; /* what its site, pool and zone already include */
    struct mp_origin *origin;
    struct mp_place *place;
    struct mp_account *next_of_place;
    uint64_t lost_bytes;
};

void mp_accounts_init(struct mp_ledger *ledger);

struct mp_pool *mp_accounts_named_pool(struct mp_ledger *ledger, uint64_t name_id);

/* `pool` is NULL for the origin's own. */
struct mp_account *mp_accounts_find(struct mp_ledger *ledger, struct mp_origin *origin,
                                    struct mp_place *place, struct mp_pool *pool, enum mp_account_kind kind);

/* Frees an account that has no blocks and is written. Its id then leads to its like in `other_place`. */
void mp_accounts_free(struct mp_ledger *ledger, struct mp_account *account, struct mp_place *other_place);

MP_INLINE struct mp_account *mp_accounts_get(const struct mp_ledger *ledger, uint32_t id)
{
    return ledger->accounts->pdata[id];
}

/* Call on any change to an account or its site. */
MP_INLINE void mp_accounts_touch(struct mp_ledger *ledger, struct mp_account *account)
{
    if (MP_UNLIKELY(!account->changed)) {
        account->changed = true;
        g_ptr_array_add(ledger->changed_accounts, account);
    }
}

/* 0 for no bytes, then one for each power of two. */
MP_INLINE unsigned mp_size_bucket(uint64_t size)
{
    return 63 ^ (unsigned)__builtin_clzll(size * 2 + 1);
}

/* Call before a site's level changes. The first change after a peak saves what the site held at that peak. */
MP_INLINE void mp_site_will_change(const struct mp_ledger *ledger, struct mp_site *site, uint64_t bytes,
                                   uint64_t time_ns)
{
    /* An empty block may come after a peak that is not settled yet, which the site would then never save. */
    if (MP_LIKELY(site->changed_ns > ledger->latest_peak_ns) || !bytes)
        return;
    if (site->changed_ns <= ledger->heap.at_peak.time_ns)
        site->saved_at_peak = site->held;
    if (site->changed_ns <= site->pool->gauge.at_peak.time_ns)
        site->saved_at_pool_peak = site->held;
    site->changed_ns = time_ns;
}

/* Brings the counts of sites, pools and zones up to date. */
void mp_accounts_gather(struct mp_ledger *ledger);

/* Unless it is `thorough`, it rewrites the rows of accounts and sites at a limited rate, the stalest first.
 */
void mp_accounts_write(struct mp_ledger *ledger, uint64_t time_ns, bool thorough);

#endif
