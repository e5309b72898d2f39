#include "core/totals/levels.h"

#include "core/base/disk_queue.h"
#include "core/totals/timeline.h"

struct mp_levels *mp_levels_new(struct mp_site_stacks *stacks, uint64_t sample_bytes, const char *folder)
{
    struct mp_levels *levels = g_new0(struct mp_levels, 1);
    struct mp_pool_table *pools = mp_pool_table_new();
    levels->sample_bytes = sample_bytes;
    levels->backlog = mp_disk_queue_new(sizeof(struct mp_level_step), folder);
    levels->growth = mp_growth_new();
    levels->accounts = mp_account_table_new(pools, mp_sites_new(levels->growth), stacks);
    levels->timeline = mp_timeline_new(&levels->heap, pools);
    return levels;
}

void mp_levels_save(const struct mp_levels *levels, const struct mp_pool *pool, struct mp_level *level,
                    uint64_t time_ns)
{
    if (level->changed_ns <= levels->heap.at_peak.time_ns)
        level->saved_at_peak = (int64_t)level->held;
    if (level->changed_ns <= pool->gauge.at_peak.time_ns)
        level->saved_at_pool_peak = (int64_t)level->held;
    level->changed_ns = time_ns;
}

/* Closes the intervals of the timeline that end before `time_ns`. */
static void advance(struct mp_levels *levels, uint64_t time_ns)
{
    for (uint64_t end_ns; time_ns > (end_ns = mp_timeline_end_ns(levels->timeline));) {
        mp_growth_advance(levels->growth, end_ns, levels->heap.held, levels->allocation_count);
        mp_timeline_close_interval(levels->timeline);
    }
}

static void move_now(struct mp_levels *levels, struct mp_account *from, struct mp_account *to,
                     struct mp_rise move, bool is_prompt)
{
    struct mp_amount weight = mp_levels_weight(levels, from, move.allocation_id, move.size);
    struct mp_site *site = from->site;
    struct mp_pool *pool = site->pool;
    if (mp_gauge_move(&levels->heap, 0, move, is_prompt))
        mp_levels_note_peak(levels, &levels->heap);
    if (mp_gauge_move(&pool->gauge, (uint64_t)weight.bytes, move, is_prompt))
        mp_levels_note_peak(levels, &pool->gauge);
    if (!is_prompt)
        site->peak = MAX(site->peak, (int64_t)site->level.held);
    struct mp_amount *sizes = &pool->sizes[mp_size_bucket(move.size)];
    *sizes = mp_amount_less(*sizes, weight);
    mp_levels_shift(levels, from, -(uint64_t)weight.bytes, move.time_ns);
    mp_levels_enter(levels, to, move, weight);
}

bool mp_levels_apply(struct mp_levels *levels, const struct mp_level_step *change)
{
    const struct mp_rise *rise = &change->rise;
    struct mp_account *account = mp_account_table_get(levels->accounts, rise->account_id);
    if (!account->site && !mp_account_table_join_site(levels->accounts, account))
        return false;
    advance(levels, rise->time_ns);
    if (change->kind == MP_LEVEL_RISE)
        mp_levels_raise_now(levels, account, *rise,
                            mp_levels_weight(levels, account, rise->allocation_id, rise->size));
    else if (change->kind == MP_LEVEL_FALL)
        mp_levels_lower_now(levels, account, rise->size, rise->time_ns);
    else
        move_now(levels, mp_account_table_get(levels->accounts, change->from_account_id), account, *rise,
                 change->kind == MP_LEVEL_PROMPT_MOVE);
    return true;
}

/* So that a change that waits goes from registers straight to the backlog. */
static bool apply_copy(struct mp_levels *levels, struct mp_level_step change)
{
    return mp_levels_apply(levels, &change);
}

MP_INLINE void submit(struct mp_levels *levels, struct mp_level_step change)
{
    if (levels->backlog_count || levels->is_held || !apply_copy(levels, change)) {
        *(struct mp_level_step *)mp_disk_queue_push(levels->backlog) = change;
        levels->backlog_count++;
    }
    levels->direct_until_ns = levels->backlog_count ? 0 : mp_timeline_end_ns(levels->timeline);
}

void mp_levels_raise_slowly(struct mp_levels *levels, struct mp_rise rise)
{
    submit(levels, (struct mp_level_step){rise, MP_LEVEL_RISE, 0});
}

void mp_levels_lower_slowly(struct mp_levels *levels, const struct mp_account *account, uint64_t bytes,
                            uint64_t time_ns)
{
    submit(levels, (struct mp_level_step){
                       {.time_ns = time_ns, .size = bytes, .account_id = account->id}, MP_LEVEL_FALL, 0});
}

void mp_levels_move(struct mp_levels *levels, struct mp_account *from, struct mp_rise move, bool is_prompt)
{
    submit(levels, (struct mp_level_step){move, is_prompt ? MP_LEVEL_PROMPT_MOVE : MP_LEVEL_MOVE, from->id});
}

bool mp_levels_catch_up(struct mp_levels *levels, size_t count)
{
    if (levels->is_held)
        return false;
    for (; count && levels->backlog_count; count--, levels->backlog_count--) {
        if (!mp_levels_apply(levels, mp_disk_queue_peek(levels->backlog)))
            return false;
        mp_disk_queue_pop(levels->backlog);
    }
    return levels->backlog_count > 0;
}

void mp_levels_write_totals(struct mp_levels *levels, struct mp_store *store, uint64_t time_ns, bool thorough)
{
    advance(levels, time_ns);
    mp_account_table_write(levels->accounts, store, time_ns, thorough);
    mp_pool_table_write(levels->accounts->pools, store);
    mp_write_peak(store, 0, &levels->heap);
    mp_timeline_write(levels->timeline, store, time_ns);
}

void mp_levels_write(struct mp_levels *levels, struct mp_store *store, uint64_t time_ns, bool thorough)
{
    mp_levels_write_totals(levels, store, time_ns, thorough);
    mp_growth_write(levels->growth, store);
}
