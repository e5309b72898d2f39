/*
 * print_events CAPTURE verdicts
 * print_events CAPTURE FROM_NS TO_NS ACCOUNTS THREADS PROCESSES FLAGS
 *
 * Prints what SQL does not show of the event tier: each verdict's group, or a replay. ACCOUNTS, THREADS and
 * PROCESSES each leave out the ids that are their multiples; 0 leaves out none. FLAGS has 1 for only_changes
 * and 2 for only_accounts.
 */
#include <inttypes.h>
#include <stdio.h>

#include "core/replay/replay.h"
#include "core/store/packed_reader.h"

struct divisors {
    uint64_t accounts, threads, processes;
};

static bool chooses_account(void *data, uint32_t id)
{
    return id % ((struct divisors *)data)->accounts;
}

static bool chooses_thread(void *data, uint32_t id)
{
    return id % ((struct divisors *)data)->threads;
}

static bool chooses_process(void *data, uint32_t id)
{
    return id % ((struct divisors *)data)->processes;
}

static void print_event(const struct mp_replay_event *event)
{
    const struct mp_held_block *block = &event->block;
    bool is_move = event->kind == MP_REPLAY_MOVE, is_transfer = is_move || event->kind == MP_REPLAY_HANDOVER;
    const uint64_t values[] = {
        event->time_ns,
        event->kind,
        block->id,
        block->account_id,
        block->process_id,
        is_transfer ? event->previous_id : 0,
        is_move && event->is_prompt,
        is_move ? event->mover_thread_id : 0,
        is_move ? event->mover_frame : 0,
        event->was_chosen,
        event->is_chosen,
        block->size,
        block->thread_id,
        block->frame,
        block->zone_id,
        block->weight.bytes,
        block->weight.count,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        printf("%" PRIu64 "%c", values[i], i + 1 < G_N_ELEMENTS(values) ? ' ' : '\n');
}

static bool print_replay(struct mp_events *events, char **arguments, GError **error)
{
    uint64_t numbers[6];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = g_ascii_strtoull(arguments[i], NULL, 10);
    struct divisors divisors = {numbers[2], numbers[3], numbers[4]};
    struct mp_replay_request request = {
        .from_ns = numbers[0],
        .to_ns = numbers[1],
        .chooses_account = divisors.accounts ? chooses_account : NULL,
        .chooses_thread = divisors.threads ? chooses_thread : NULL,
        .chooses_process = divisors.processes ? chooses_process : NULL,
        .data = &divisors,
        .only_changes = numbers[5] & 1,
        .only_accounts = numbers[5] & 2,
    };
    struct mp_replay *replay = mp_replay_start(events, &request);
    for (const struct mp_replay_event *event; (event = mp_replay_next(replay));)
        print_event(event);
    return mp_replay_finish(replay, error);
}

static bool print_verdicts(struct mp_events *events, GError **error)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_VERDICT, 1, UINT64_MAX);
    struct mp_scan *scan = mp_scan_allocations(events, &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *ids = mp_scan_column(scan, MP_ALLOCATION_ID);
        const uint64_t *groups = mp_scan_column(scan, MP_ALLOCATION_VERDICT_GROUP);
        for (uint32_t i = 0; i < found.count; i++)
            printf("%" PRIu64 " %" PRIu64 "\n", ids[found.rows[i]], groups[found.rows[i]]);
    }
    return mp_scan_finish(scan, error);
}

int main(int argc, char **argv)
{
    g_assert_true(argc == 3 || argc == 8);
    sqlite3 *db;
    sqlite3_open_v2(argv[1], &db, SQLITE_OPEN_READONLY, NULL);
    struct mp_statements statements;
    mp_statements_init(&statements, db);
    mp_show_packed_rows(&statements);
    mp_statements_clear(&statements);
    struct mp_events *events = mp_events_new(db);
    g_autoptr(GError) error = NULL;
    if (!(argc == 3 ? print_verdicts(events, &error) : print_replay(events, argv + 2, &error)))
        fprintf(stderr, "%s\n", error->message);
    mp_events_free(events);
    sqlite3_close(db);
    return error != NULL;
}
