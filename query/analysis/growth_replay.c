#include "query/analysis/growth_replay.h"

#include "core/growth/growth.h"
#include "core/replay/replay.h"
#include "query/analysis/block_choice.h"
#include "query/analysis/ids.h"
#include "query/analysis/mapping_list.h"
#include "query/analysis/processes.h"
#include "query/text/error.h"
#include "query/text/terminal.h"

struct replayed_site {
    struct mp_growing_site found;
    uint64_t held_bytes;
};

struct growth_replay {
    struct mp_growth *growth;
    int64_t start_ns, end_ns; /* the sampler's time 0, and the end of its run */
    GPtrArray *sites;         /* struct replayed_site, by the id that the sampler knows */

    struct mp_block_choice choice;
    struct replayed_site **of_account; /* by id; NULL unless it is chosen */
    GPtrArray *by_number;              /* as in struct mp_stored_account */
    uint64_t held_bytes, allocation_count;
};

/* The part of the window in which the chosen processes ran. */
static void find_run(struct growth_replay *replay, const mp_scope *scope, GError **error)
{
    g_autoptr(GArray) processes = mp_processes_read(scope->db, scope->process_ids, error);
    replay->start_ns = INT64_MAX;
    for (guint i = 0; i < processes->len; i++) {
        const struct mp_process_info *process = &g_array_index(processes, struct mp_process_info, i);
        replay->start_ns = MIN(replay->start_ns, process->start_ns);
        replay->end_ns = MAX(replay->end_ns, process->end_ns);
    }
    replay->start_ns = MAX(scope->process_ids ? replay->start_ns : 0, scope->from_ns);
    replay->end_ns = MIN(MIN(replay->end_ns, scope->to_ns), INT64_C(1) << 62);
}

static struct replayed_site *add_site(struct growth_replay *replay, const char *kind, int64_t pool_id,
                                      int64_t stack_id)
{
    struct replayed_site *site = g_new0(struct replayed_site, 1);
    site->found = (struct mp_growing_site){.kind = kind, .pool_id = pool_id, .stack_id = stack_id};
    g_ptr_array_add(replay->sites, site);
    return site;
}

static void feed_mappings(struct growth_replay *replay, const mp_scope *scope, GError **error)
{
    g_autoptr(GArray) changes = mp_mapping_changes(scope, replay->end_ns, error);
    struct replayed_site *site = NULL;
    struct mp_level_history *history = NULL;
    uint64_t resident_bytes = 0;
    for (guint i = 0; i < changes->len; i++) {
        const struct mp_mapped_change *change = &g_array_index(changes, struct mp_mapped_change, i);
        if (!site || site->found.stack_id != change->stack_id || site->found.kind != change->kind) {
            history = mp_growth_add_mapping(replay->growth, replay->sites->len);
            site = add_site(replay, change->kind, 0, change->stack_id);
            resident_bytes = 0;
        }
        site->held_bytes += (uint64_t)change->bytes;
        uint64_t time_ns = MAX(change->time_ns, replay->start_ns) - replay->start_ns;
        resident_bytes += (uint64_t)change->resident_bytes;
        if (change->resident_bytes)
            mp_growth_set_resident(replay->growth, history, time_ns, resident_bytes);
        /* A step in which all that was mapped went again shows that the program was at work. */
        if (change->bytes || !change->resident_bytes)
            mp_growth_set_level(replay->growth, history, time_ns, site->held_bytes);
        mp_growth_note_mapping(replay->growth, time_ns);
    }
}

/* Every account is replayed, because what the whole program allocates tells when it was idle. */
static bool meet_account(void *data, uint32_t id)
{
    struct growth_replay *replay = data;
    if (!mp_block_choice_has_account(&replay->choice, id))
        return !*replay->choice.error;
    const struct mp_stored_account *account = &replay->choice.accounts->by_id[id];
    if (account->site >= replay->by_number->len)
        g_ptr_array_set_size(replay->by_number, (int)account->site + 1);
    struct replayed_site *site = replay->by_number->pdata[account->site];
    if (!site) {
        site = add_site(replay, g_intern_static_string(account->tracked ? "tracked" : "heap"),
                        account->pool_id, account->stack_id);
        mp_growth_watch(replay->growth, replay->sites->len - 1, &site->held_bytes);
    }
    replay->of_account[id] = replay->by_number->pdata[account->site] = site;
    return true;
}

/* `sign` is 1 if the block comes, and -1 if it goes. */
static inline void count_block(struct growth_replay *replay, const struct mp_held_block *block, int sign)
{
    const struct mp_block_choice *choice = &replay->choice;
    struct replayed_site *site = replay->of_account[block->account_id];
    if (!site || (choice->threads && !mp_id_set_has(choice->threads, block->thread_id)) ||
        (choice->processes && !mp_id_set_has(choice->processes, block->process_id)))
        return;
    uint64_t bytes = block->weight.bytes * (uint64_t)sign;
    site->held_bytes += bytes;
    mp_add(&site->found.live.count, (int64_t)(block->weight.count * (uint64_t)sign));
    replay->held_bytes += choice->accounts->by_id[block->account_id].tracked ? 0 : bytes;
}

static inline void apply(struct growth_replay *replay, const struct mp_replay_event *event)
{
    if (event->was_chosen) {
        struct mp_held_block before = event->block;
        if (event->kind == MP_REPLAY_MOVE)
            before.account_id = event->previous_id;
        else if (event->kind == MP_REPLAY_HANDOVER)
            before.process_id = event->previous_id;
        count_block(replay, &before, -1);
    }
    if (event->is_chosen)
        count_block(replay, &event->block, 1);
    replay->allocation_count += event->kind == MP_REPLAY_ALLOCATION;
}

/* Takes the samples that are due before `time_ns`, and returns when the next one is. */
static uint64_t sample_before(struct growth_replay *replay, uint64_t time_ns)
{
    uint64_t start_ns = (uint64_t)replay->start_ns, due_ns;
    while (start_ns + (due_ns = mp_growth_due_ns(replay->growth)) < MIN(time_ns, (uint64_t)replay->end_ns))
        mp_growth_advance(replay->growth, due_ns, replay->held_bytes, replay->allocation_count);
    mp_progress("Replaying allocations", mp_share((int64_t)due_ns, replay->end_ns - replay->start_ns));
    return start_ns + due_ns;
}

static void feed_heap(struct growth_replay *replay, const mp_scope *scope, GError **error)
{
    mp_block_choice_init(&replay->choice, scope, error);
    replay->of_account = g_new0(struct replayed_site *, replay->choice.accounts->id_limit);
    replay->by_number = g_ptr_array_new();
    struct mp_replay_request request = {.from_ns = replay->start_ns,
                                        .to_ns = replay->end_ns,
                                        .chooses_account = meet_account,
                                        .data = replay,
                                        .only_accounts =
                                            !replay->choice.threads && !replay->choice.processes};
    struct mp_replay *events = mp_replay_start(mp_capture_events(scope->capture), &request);
    uint64_t due_ns = 0;
    for (const struct mp_replay_event *event; (event = mp_replay_next(events));) {
        if (G_UNLIKELY(event->time_ns > due_ns))
            due_ns = sample_before(replay, event->time_ns);
        apply(replay, event);
    }
    sample_before(replay, UINT64_MAX);
    g_autoptr(GError) failure = NULL;
    if (!mp_replay_finish(events, &failure))
        mp_fail(error, "%s", failure->message);
    g_ptr_array_unref(replay->by_number);
    g_free((void *)replay->of_account);
    mp_block_choice_clear(&replay->choice);
}

void mp_growth_replay(const mp_scope *scope, GArray *sites, GError **error)
{
    struct growth_replay replay = {0};
    find_run(&replay, scope, error);
    if (*error || replay.start_ns >= replay.end_ns)
        return;
    replay.growth = mp_growth_new();
    replay.sites = g_ptr_array_new_with_free_func(g_free);
    feed_mappings(&replay, scope, error);
    feed_heap(&replay, scope, error);
    g_autoptr(GArray) findings = mp_growth_find(replay.growth);
    for (guint i = 0; i < findings->len; i++) {
        const struct mp_growth_finding *finding = &g_array_index(findings, struct mp_growth_finding, i);
        struct replayed_site *site = replay.sites->pdata[finding->id];
        site->found.live.bytes = (int64_t)site->held_bytes;
        site->found.trend = finding->trend;
        site->found.trend.since_ns += replay.start_ns;
        site->found.trend.until_ns += replay.start_ns;
        g_array_append_val(sites, site->found);
    }
    mp_growth_free(replay.growth);
    g_ptr_array_unref(replay.sites);
}
