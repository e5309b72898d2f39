/*
 * What is held over time: by the heap, and by each pool, site and account; and from that the peaks, the
 * timeline and growth. This depends on names, and on the order of all changes. So from the first change whose
 * account has no site yet, changes wait in a backlog, and whoever reports them does not.
 */
#ifndef MP_TOTALS_LEVELS_H
#define MP_TOTALS_LEVELS_H

#include "core/store/estimate.h"
#include "core/totals/accounts.h"

/* A change as it waits in the backlog. */
struct mp_level_step {
    struct mp_rise rise; /* of a fall: the time, the account, and the bytes as its size */
    enum { MP_LEVEL_RISE, MP_LEVEL_FALL, MP_LEVEL_MOVE, MP_LEVEL_PROMPT_MOVE } kind;
    uint32_t from_account_id; /* of a move */
};

struct mp_levels {
    struct mp_gauge heap;
    uint64_t latest_peak_ns;  /* of all gauges */
    uint64_t direct_until_ns; /* the end of the timeline's interval, or 0 while there is a backlog */
    uint64_t allocation_count;
    uint64_t sample_bytes;
    size_t backlog_count;
    bool is_held; /* while provisional totals stand in, every change waits */

    struct mp_disk_queue *backlog;
    struct mp_account_table *accounts;
    struct mp_timeline *timeline;
    struct mp_growth *growth;
};

/* `sample_bytes` is that of --sample, or 0. A long backlog goes to a temporary file in `folder`. */
struct mp_levels *mp_levels_new(struct mp_site_stacks *stacks, uint64_t sample_bytes, const char *folder);

/* A block leaves `from` for the account in `move`. `is_prompt`: it is its thread's latest allocation. */
void mp_levels_move(struct mp_levels *levels, struct mp_account *from, struct mp_rise move, bool is_prompt);

/* False if its account cannot have its site yet. */
bool mp_levels_apply(struct mp_levels *levels, const struct mp_level_step *change);

/* Applies at most that many waiting changes. True if there are more whose names are known. */
bool mp_levels_catch_up(struct mp_levels *levels, size_t count);

/* Writes all totals, as mp_account_table_write does. No change may be waiting. */
void mp_levels_write_totals(struct mp_levels *levels, struct mp_store *store, uint64_t time_ns,
                            bool thorough);

/* The same, and the trends, which take longer to find. */
void mp_levels_write(struct mp_levels *levels, struct mp_store *store, uint64_t time_ns, bool thorough);

/* Slow paths of what follows. */
void mp_levels_raise_slowly(struct mp_levels *levels, struct mp_rise rise);
void mp_levels_lower_slowly(struct mp_levels *levels, const struct mp_account *account, uint64_t bytes,
                            uint64_t time_ns);
void mp_levels_save(const struct mp_levels *levels, const struct mp_pool *pool, struct mp_level *level,
                    uint64_t time_ns);

/* What a block stands for in the totals: itself, or under sampling also those that were passed over. */
MP_INLINE struct mp_amount mp_levels_weight(const struct mp_levels *levels, const struct mp_account *account,
                                            uint64_t id, uint64_t size)
{
    if (MP_LIKELY(!levels->sample_bytes) || account->kind == MP_ACCOUNT_TRACKED)
        return (struct mp_amount){.bytes = (int64_t)size, .count = 1};
    struct mp_estimate estimate = mp_estimate_block(levels->sample_bytes, id, size);
    return (struct mp_amount){.bytes = (int64_t)estimate.bytes, .count = (int64_t)estimate.count};
}

/* Adds to the levels of an account and its site. `bytes` wraps round for a fall. */
MP_INLINE void mp_levels_shift(const struct mp_levels *levels, struct mp_account *account, uint64_t bytes,
                               uint64_t time_ns)
{
    struct mp_site *site = account->site;
    /* An empty block may come after a peak that is not settled yet, which the level would then never save. */
    if (MP_UNLIKELY(account->level.changed_ns <= levels->latest_peak_ns) && bytes) {
        mp_levels_save(levels, site->pool, &account->level, time_ns);
        mp_levels_save(levels, site->pool, &site->level, time_ns);
    }
    account->level.held += bytes;
    site->level.held += bytes;
}

/* What an allocation and a move into an account have in common. */
MP_INLINE void mp_levels_enter(struct mp_levels *levels, struct mp_account *account, struct mp_rise rise,
                               struct mp_amount weight)
{
    struct mp_site *site = account->site;
    mp_amount_add(&site->pool->sizes[mp_size_bucket(rise.size)], weight);
    mp_levels_shift(levels, account, (uint64_t)weight.bytes, rise.time_ns);
    mp_gauge_raise(&site->pool->gauge, (uint64_t)weight.bytes, rise);
    int64_t frame = (int64_t)rise.frame;
    if (MP_UNLIKELY(site->streak_last_frame != frame)) {
        if (site->streak_last_frame != frame - 1)
            site->streak_first_frame = frame;
        site->streak_last_frame = frame;
    }
}

MP_INLINE void mp_levels_raise_now(struct mp_levels *levels, struct mp_account *account, struct mp_rise rise,
                                   struct mp_amount weight)
{
    levels->allocation_count = rise.allocation_id;
    if (MP_LIKELY(account->kind != MP_ACCOUNT_TRACKED))
        mp_gauge_raise(&levels->heap, (uint64_t)weight.bytes, rise);
    mp_levels_enter(levels, account, rise, weight);
}

/* Call when a gauge has settled a new peak. */
MP_INLINE void mp_levels_note_peak(struct mp_levels *levels, const struct mp_gauge *gauge)
{
    levels->latest_peak_ns = MAX(levels->latest_peak_ns, gauge->at_peak.time_ns);
}

MP_INLINE void mp_levels_lower_now(struct mp_levels *levels, struct mp_account *account, uint64_t bytes,
                                   uint64_t time_ns)
{
    struct mp_site *site = account->site;
    if (MP_LIKELY(account->kind != MP_ACCOUNT_TRACKED) && mp_gauge_lower(&levels->heap, bytes))
        mp_levels_note_peak(levels, &levels->heap);
    if (mp_gauge_lower(&site->pool->gauge, bytes))
        mp_levels_note_peak(levels, &site->pool->gauge);
    site->peak = MAX(site->peak, (int64_t)site->level.held);
    mp_levels_shift(levels, account, -bytes, time_ns);
}

MP_INLINE bool mp_levels_are_ready(const struct mp_levels *levels, const struct mp_account *account,
                                   uint64_t time_ns)
{
    return MP_LIKELY(time_ns <= levels->direct_until_ns && account->site);
}

/* A block is allocated. `weight` is its mp_levels_weight. */
MP_INLINE void mp_levels_raise(struct mp_levels *levels, struct mp_account *account, struct mp_rise rise,
                               struct mp_amount weight)
{
    if (mp_levels_are_ready(levels, account, rise.time_ns))
        mp_levels_raise_now(levels, account, rise, weight);
    else
        mp_levels_raise_slowly(levels, rise);
}

/* Blocks are freed, or their process ends. */
MP_INLINE void mp_levels_lower(struct mp_levels *levels, struct mp_account *account, uint64_t bytes,
                               uint64_t time_ns)
{
    if (mp_levels_are_ready(levels, account, time_ns))
        mp_levels_lower_now(levels, account, bytes, time_ns);
    else
        mp_levels_lower_slowly(levels, account, bytes, time_ns);
}

#endif
