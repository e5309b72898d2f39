#include "core/symbolize/recount.h"

#include "core/replay/replay.h"
#include "core/store/schema/cpu.h"
#include "core/store/schema/stacks.h"
#include "core/totals/levels.h"
#include "wire/entry_points.h"

struct recount {
    struct mp_statements *capture;
    struct mp_store *store;
    struct mp_stack_tree *tree;
    struct mp_site_stacks *stacks;
    struct mp_levels *levels;
};

static sqlite3_stmt *select_all(const struct recount *recount, const char *sql)
{
    return mp_statements_bind(recount->capture, sql, NULL, 0);
}

static bool require(const struct recount *recount, bool condition, const char *fault)
{
    if (!condition)
        mp_statements_fail(recount->capture, SQLITE_CORRUPT, fault);
    return condition;
}

/* NULL reads as the stack of no frames. */
static uint32_t stack_at(const struct recount *recount, sqlite3_stmt *row, int column)
{
    uint64_t id = (uint64_t)sqlite3_column_int64(row, column);
    return require(recount, id <= recount->tree->count, "a stack is missing") ? (uint32_t)id : MP_STACK_CUT;
}

static void read_tree(const struct recount *recount, uint32_t address_count)
{
    sqlite3_stmt *row = select_all(recount, "SELECT id, parent_id, address_id FROM stack_nodes ORDER BY id");
    while (mp_statements_step(recount->capture, row)) {
        uint32_t parent =
            sqlite3_column_type(row, 1) == SQLITE_NULL ? MP_STACK_ROOT : stack_at(recount, row, 1);
        uint64_t address_id = (uint64_t)sqlite3_column_int64(row, 2);
        require(recount,
                address_id - 1 < address_count &&
                    mp_stack_tree_child(recount->tree, parent, (uint32_t)address_id) ==
                        sqlite3_column_int64(row, 0),
                "its stacks make no tree");
    }
}

/* Pools keep their ids, which have gaps where one was never used. */
static void read_pools(const struct recount *recount)
{
    struct mp_pool_table *pools = recount->levels->accounts->pools;
    sqlite3_stmt *row = select_all(recount, "SELECT id, ifnull(pool, '') FROM pool_totals ORDER BY id");
    while (mp_statements_step(recount->capture, row)) {
        while (pools->pools->len + 1 < MIN(sqlite3_column_int64(row, 0), UINT16_MAX)) {
            /* No pool's name is invalid UTF-8. */
            g_autofree char *unused = g_strdup_printf("\xff%u", pools->pools->len);
            mp_pool_table_find(pools, unused);
        }
        mp_pool_table_find(pools, (const char *)sqlite3_column_text(row, 1));
    }
}

/* Without a replay the ids may have gaps, where --max-size folded accounts. keep_levels.sql restores them. */
static void read_accounts(const struct recount *recount, bool is_replayed)
{
    struct mp_account_table *accounts = recount->levels->accounts;
    sqlite3_stmt *row = select_all(
        recount,
        "SELECT a.id, callers_id, rule_callers_id, coalesce(default_pool, pool, ''), tracked FROM accounts a"
        " JOIN site_totals s ON s.id = site_id JOIN pool_totals p ON p.id = pool_id ORDER BY a.id");
    while (mp_statements_step(recount->capture, row)) {
        struct mp_account_key key = {
            .stack = stack_at(recount, row, 1),
            .rule_stack = stack_at(recount, row, 2),
            .pool_id = mp_pool_table_find(accounts->pools, (const char *)sqlite3_column_text(row, 3))->id,
            .kind = sqlite3_column_int(row, 4) ? MP_ACCOUNT_TRACKED : MP_ACCOUNT_HEAP,
            .entry = MP_ENTRY_NONE};
        uint32_t id = mp_account_table_add(accounts, &key)->id;
        require(recount, !is_replayed || id == sqlite3_column_int64(row, 0), "an account is missing");
    }
    int64_t count = mp_statements_run_sql(recount->capture, "SELECT count(*) FROM accounts");
    require(recount, count + 1 == accounts->by_id.count, "an account has no site");
}

static void apply(const struct recount *recount, const struct mp_replay_event *event)
{
    struct mp_levels *levels = recount->levels;
    const struct mp_held_block *block = &event->block;
    guint account_limit = levels->accounts->by_id.count;
    uint32_t from_id = event->kind == MP_REPLAY_MOVE ? event->previous_id : block->account_id;
    if (!require(recount, block->account_id - 1 < account_limit - 1 && from_id - 1 < account_limit - 1,
                 "an allocation has no account"))
        return;
    struct mp_account *account = mp_account_table_get(levels->accounts, from_id);
    struct mp_amount weight = mp_levels_weight(levels, account, block->id, block->size);
    bool is_move = event->kind == MP_REPLAY_MOVE;
    struct mp_rise rise = {.time_ns = event->time_ns,
                           .allocation_id = block->id,
                           .size = block->size,
                           .frame = is_move ? event->mover_frame : block->frame,
                           .account_id = block->account_id,
                           .thread_id = is_move ? event->mover_thread_id : block->thread_id};
    if (event->kind == MP_REPLAY_ALLOCATION || event->kind == MP_REPLAY_HELD)
        mp_levels_raise(levels, account, rise, weight);
    else if (is_move)
        mp_levels_move(levels, account, rise, event->is_prompt);
    else if (event->kind != MP_REPLAY_HANDOVER)
        mp_levels_lower(levels, account, (uint64_t)weight.bytes, event->time_ns);
}

static void replay(const struct recount *recount, struct mp_events *events)
{
    struct mp_replay *replay = mp_replay_start(events, &(struct mp_replay_request){.to_ns = MP_NEVER_NS});
    for (const struct mp_replay_event *event; !recount->capture->error && (event = mp_replay_next(replay));)
        apply(recount, event);
    mp_replay_finish(replay, mp_statements_error_slot(recount->capture));
}

static void write_other_stacks(const struct recount *recount)
{
    struct mp_site_stack found;
    sqlite3_stmt *row = select_all(recount, "SELECT callers_id FROM free_stacks UNION SELECT callers_id FROM"
                                            " problem_counts UNION SELECT callers_id FROM mapping_totals");
    while (mp_statements_step(recount->capture, row)) {
        uint32_t stack = stack_at(recount, row, 0);
        if (mp_site_stacks_find(recount->stacks, stack, &found))
            MP_STORE(recount->store, free_stack, .callers_id = stack, .stack_id = found.id);
    }
    row = select_all(recount, "SELECT callers_id FROM cpu_totals");
    while (mp_statements_step(recount->capture, row)) {
        uint32_t stack = stack_at(recount, row, 0);
        if (mp_site_stacks_find_whole(recount->stacks, stack, &found))
            MP_STORE(recount->store, cpu_total, .stack_id = found.exact_id, .callers_id = stack);
    }
}

void mp_recount(struct mp_statements *capture, struct mp_events *events, struct mp_resolver *resolver,
                struct mp_store *store)
{
    int64_t depth = mp_statements_run_sql(capture, "SELECT max(depth, 1) FROM capture_info");
    int64_t sample_bytes = mp_statements_run_sql(capture, "SELECT sample_bytes FROM capture_info");
    int64_t duration_ns = mp_statements_run_sql(capture, "SELECT max(duration_ns, 0) FROM capture_info");
    struct recount recount = {.capture = capture, .store = store, .tree = mp_stack_tree_new()};
    recount.stacks = mp_site_stacks_new(store, recount.tree, resolver, (uint32_t)depth);
    recount.levels = mp_levels_new(recount.stacks, (uint64_t)sample_bytes, g_get_tmp_dir());
    read_tree(&recount, mp_resolver_count(resolver));
    read_pools(&recount);
    read_accounts(&recount, events);
    if (events && !capture->error)
        replay(&recount, events);
    if (capture->error)
        return;
    mp_resolver_write(resolver, store);
    mp_levels_write(recount.levels, store, (uint64_t)duration_ns, true);
    write_other_stacks(&recount);
}
