#include "query/analysis/gauges.h"

#include "core/replay/replay.h"
#include "core/totals/gauge.h"
#include "query/analysis/block_choice.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/ids.h"
#include "query/text/error.h"
#include "query/text/terminal.h"

enum { CHANGES_PER_PROGRESS = 1 << 16 };

struct replayed_gauge {
    struct mp_gauge gauge;
    uint64_t changed_ns;
    uint64_t interval_low; /* the lowest level that it has risen from in this interval */
};

/* The gauges that the blocks of one account move. */
struct account_gauges {
    uint16_t pool_id;
    bool counts_in_whole;
};

struct mp_gauges {
    struct mp_block_choice choice;
    struct mp_replay *replay;
    const struct mp_replay_event *next;
    struct replayed_gauge *by_pool; /* the first is for all chosen blocks */
    int64_t pool_limit, single_pool_id;
    struct account_gauges *by_account;
    int64_t last_ns; /* for showing progress */
};

int64_t mp_scope_single_pool(const mp_scope *scope)
{
    gint64 id = 0;
    bool is_one = !scope->pool_ids || g_ascii_string_to_signed(scope->pool_ids, 10, 1, G_MAXINT64, &id, NULL);
    return is_one ? id : -1;
}

static bool chooses_account(void *data, uint32_t id)
{
    mp_gauges *gauges = data;
    if (!mp_block_choice_has_account(&gauges->choice, id))
        return false;
    const struct mp_stored_account *account = &gauges->choice.accounts->by_id[id];
    if (account->pool_id < 1 || account->pool_id >= gauges->pool_limit)
        return mp_fail(gauges->choice.error, "the capture is damaged: an allocation has no pool");
    gauges->by_account[id] =
        (struct account_gauges){(uint16_t)account->pool_id, !account->tracked || gauges->choice.pools};
    return true;
}

static bool chooses_thread(void *data, uint32_t id)
{
    return mp_id_set_has(((mp_gauges *)data)->choice.threads, id);
}

static bool chooses_process(void *data, uint32_t id)
{
    return mp_id_set_has(((mp_gauges *)data)->choice.processes, id);
}

static void finish_replay(mp_gauges *gauges)
{
    g_autoptr(GError) failure = NULL;
    if (gauges->replay && !mp_replay_finish(g_steal_pointer(&gauges->replay), &failure))
        mp_fail(gauges->choice.error, "%s", failure->message);
}

static mp_gauges *begin(const mp_scope *scope, bool only_changes, GError **error)
{
    mp_gauges *gauges = g_new0(mp_gauges, 1);
    mp_block_choice_init(&gauges->choice, scope, error);
    int64_t last_pool_id = mp_sql_integer(scope->db, error, "SELECT max(id) FROM pool_totals");
    gauges->pool_limit = CLAMP(last_pool_id, 0, UINT16_MAX) + 1;
    gauges->by_pool = g_new0(struct replayed_gauge, gauges->pool_limit + 1);
    gauges->by_account = g_new0(struct account_gauges, gauges->choice.accounts->id_limit);
    gauges->single_pool_id = mp_scope_single_pool(scope);
    int64_t duration_ns = mp_capture_facts_read(scope->db, error).duration_ns;
    gauges->last_ns = MIN(scope->to_ns, duration_ns);

    struct mp_replay_request request = {.from_ns = scope->from_ns,
                                        .to_ns = scope->to_ns,
                                        .chooses_account = chooses_account,
                                        .chooses_thread = gauges->choice.threads ? chooses_thread : NULL,
                                        .chooses_process = gauges->choice.processes ? chooses_process : NULL,
                                        .data = gauges,
                                        .only_changes = only_changes,
                                        .only_accounts = true};
    gauges->replay = mp_replay_start(mp_capture_events(scope->capture), &request);
    gauges->next = mp_replay_next(gauges->replay);
    if (!gauges->next)
        finish_replay(gauges);
    return gauges;
}

mp_gauges *mp_gauges_begin(const mp_scope *scope, GError **error)
{
    return begin(scope, false, error);
}

void mp_gauges_end(mp_gauges *gauges)
{
    finish_replay(gauges);
    mp_block_choice_clear(&gauges->choice);
    g_free(gauges->by_pool);
    g_free(gauges->by_account);
    g_free(gauges);
}

static struct replayed_gauge *gauge_of(mp_gauges *gauges, int64_t pool_id)
{
    if (pool_id == 0 && gauges->single_pool_id > 0)
        pool_id = gauges->single_pool_id;
    /* The last one stays empty. */
    return &gauges->by_pool[pool_id >= 0 && pool_id < gauges->pool_limit ? pool_id : gauges->pool_limit];
}

int64_t mp_gauges_next_ns(const mp_gauges *gauges)
{
    return gauges->next ? (int64_t)gauges->next->time_ns : INT64_MAX;
}

/* Only a move names its thread and frame: those of an allocation are looked up if it sets a peak. */
static inline struct mp_rise rise_of(const struct mp_replay_event *event)
{
    bool is_move = event->kind == MP_REPLAY_MOVE;
    return (struct mp_rise){.time_ns = event->time_ns,
                            .allocation_id = event->kind == MP_REPLAY_HELD ? 0 : event->block.id,
                            .size = event->block.size,
                            .frame = is_move ? event->mover_frame : 0,
                            .account_id = event->block.account_id,
                            .thread_id = is_move ? event->mover_thread_id : 0};
}

static inline void raise_gauge(struct replayed_gauge *replayed, const struct mp_replay_event *event)
{
    /* A realloc ends a block at the very time of the next, and the level between the two never held. */
    if (replayed->changed_ns != event->time_ns)
        replayed->interval_low = MIN(replayed->interval_low, replayed->gauge.held);
    replayed->changed_ns = event->time_ns;
    mp_gauge_raise(&replayed->gauge, event->block.weight.bytes, rise_of(event));
}

static inline void lower_gauge(struct replayed_gauge *replayed, const struct mp_replay_event *event)
{
    replayed->changed_ns = event->time_ns;
    mp_gauge_lower(&replayed->gauge, event->block.weight.bytes);
}

/* The block comes from a chosen account. */
static void move(mp_gauges *gauges, const struct mp_replay_event *event)
{
    struct account_gauges from = gauges->by_account[event->previous_id];
    struct replayed_gauge *whole = &gauges->by_pool[0], *pool = &gauges->by_pool[from.pool_id];
    uint64_t bytes = event->block.weight.bytes;
    if (from.counts_in_whole) {
        mp_gauge_move(&whole->gauge, event->is_chosen ? 0 : bytes, rise_of(event), event->is_prompt);
        whole->changed_ns = event->time_ns;
    }
    mp_gauge_move(&pool->gauge, bytes, rise_of(event), event->is_prompt);
    pool->changed_ns = event->time_ns;
    if (event->is_chosen)
        raise_gauge(&gauges->by_pool[gauges->by_account[event->block.account_id].pool_id], event);
}

static inline void apply(mp_gauges *gauges, const struct mp_replay_event *event)
{
    if (G_UNLIKELY(event->kind == MP_REPLAY_MOVE) && event->was_chosen) {
        move(gauges, event);
        return;
    }
    struct account_gauges account = gauges->by_account[event->block.account_id];
    if (!event->was_chosen) {
        if (account.counts_in_whole)
            raise_gauge(&gauges->by_pool[0], event);
        raise_gauge(&gauges->by_pool[account.pool_id], event);
    } else if (!event->is_chosen) {
        if (account.counts_in_whole)
            lower_gauge(&gauges->by_pool[0], event);
        lower_gauge(&gauges->by_pool[account.pool_id], event);
    }
}

static void show_progress(const mp_gauges *gauges, uint64_t time_ns)
{
    double from_ns = (double)gauges->choice.scope.from_ns;
    if (mp_progress_is_due())
        mp_progress("Replaying allocations",
                    ((double)time_ns - from_ns) / ((double)gauges->last_ns - from_ns));
}

int64_t mp_gauges_advance(mp_gauges *gauges, int64_t time_ns)
{
    int64_t count = 0;
    const struct mp_replay_event *event = gauges->next;
    for (; event && (int64_t)event->time_ns <= time_ns; event = mp_replay_next(gauges->replay)) {
        apply(gauges, event);
        if (count++ % CHANGES_PER_PROGRESS == 0)
            show_progress(gauges, event->time_ns);
    }
    gauges->next = event;
    if (!event)
        finish_replay(gauges);
    return count;
}

static void fill(struct replayed_gauge *replayed, uint64_t bytes, uint64_t time_ns)
{
    *replayed = (struct replayed_gauge){.changed_ns = time_ns};
    mp_gauge_raise(&replayed->gauge, bytes, (struct mp_rise){.time_ns = time_ns});
}

void mp_gauges_skip_to(mp_gauges *gauges, int64_t time_ns)
{
    mp_gauges_advance(gauges, time_ns - 1);
    for (; mp_gauges_next_ns(gauges) == time_ns && gauges->next->kind == MP_REPLAY_FREE;
         gauges->next = mp_replay_next(gauges->replay))
        apply(gauges, gauges->next);
    for (struct replayed_gauge *each = gauges->by_pool; each < gauges->by_pool + gauges->pool_limit; each++)
        fill(each, each->gauge.held, time_ns);
}

/* What each gauge held at the end of the last interval that had ended by then. Free it. */
static uint64_t *recorded_levels(const mp_gauges *gauges, int64_t time_ns)
{
    const mp_scope *scope = &gauges->choice.scope;
    uint64_t *levels = g_new0(uint64_t, gauges->pool_limit);
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "p.id", scope->pool_ids);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, gauges->choice.error,
        "SELECT p.id, (SELECT i.live_bytes FROM pool_intervals i WHERE pool_id = p.id AND time_ns <= %lld"
        "  ORDER BY time_ns DESC LIMIT 1)"
        " FROM (SELECT 0 AS id UNION ALL SELECT id FROM pool_totals) p WHERE p.id BETWEEN 0 AND %lld%s",
        (long long)time_ns, (long long)gauges->pool_limit - 1, chosen->str);
    while (mp_sql_next(row, gauges->choice.error)) {
        uint64_t bytes = levels[sqlite3_column_int64(row, 0)] = sqlite3_column_int64(row, 1);
        levels[0] += scope->pool_ids ? bytes : 0;
    }
    return levels;
}

mp_gauges *mp_gauges_begin_recorded(const mp_scope *scope, int64_t from_ns, int64_t to_ns, GError **error)
{
    mp_scope part = *scope;
    part.from_ns = from_ns;
    part.to_ns = MIN(to_ns, INT64_MAX - 1) + 1;
    mp_gauges *gauges = begin(&part, true, error);
    /* The summary has counted what happened at that very time. A later start would miss a free at its own. */
    mp_gauges_advance(gauges, from_ns > 0 ? from_ns : -1);
    g_autofree uint64_t *levels = recorded_levels(gauges, from_ns);
    for (int64_t id = 0; id < gauges->pool_limit; id++)
        fill(&gauges->by_pool[id], levels[id], from_ns);
    return gauges;
}

bool mp_gauges_end_as_recorded(mp_gauges *gauges)
{
    mp_gauges_advance(gauges, INT64_MAX);
    g_autofree uint64_t *levels = recorded_levels(gauges, gauges->choice.scope.to_ns - 1);
    bool agree = !*gauges->choice.error;
    for (int64_t id = 0; id < gauges->pool_limit; id++)
        agree &= gauges->by_pool[id].gauge.held == levels[id];
    return agree;
}

struct mp_peak mp_gauges_peak(mp_gauges *gauges, int64_t pool_id)
{
    const struct mp_gauge *gauge = &gauge_of(gauges, pool_id)->gauge;
    const struct mp_rise *rise = mp_gauge_peak_rise(gauge);
    return (struct mp_peak){.time_ns = (int64_t)rise->time_ns,
                            .bytes = (int64_t)mp_gauge_peak(gauge),
                            .allocation_id = (int64_t)rise->allocation_id,
                            .summary_id = -1,
                            .account_id = rise->account_id,
                            .size = (int64_t)rise->size,
                            .thread_id = rise->thread_id,
                            .frame = (int64_t)rise->frame};
}

struct mp_gauge_interval mp_gauges_close_interval(mp_gauges *gauges, int64_t pool_id)
{
    struct replayed_gauge *replayed = gauge_of(gauges, pool_id);
    struct mp_gauge *gauge = &replayed->gauge;
    struct mp_gauge_interval closed = {.low_bytes = (int64_t)MIN(replayed->interval_low, gauge->held),
                                       .peak_bytes = (int64_t)MAX(gauge->interval_peak, gauge->held),
                                       .last_bytes = (int64_t)gauge->held,
                                       .changed_ns = (int64_t)replayed->changed_ns};
    gauge->interval_peak = 0;
    replayed->interval_low = UINT64_MAX;
    return closed;
}
