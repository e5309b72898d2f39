/*
 * made_up_capture CAPTURE MODEL SEED STEPS MAX_BYTES
 *
 * Feeds the store a random history with awkward values and batch boundaries, and writes the same events as
 * plain rows into the database MODEL.
 */
#include <stdio.h>
#include <string.h>

#include "core/store/statements.h"
#include "core/store/store.h"

enum { THREADS = 3, ACCOUNTS = 3000, POOLS = 3, PLACES = 6, MAX_DEPTH = 80, MOST_LIVE = 3000 };

/* Thread 3 belongs to a second process, which ends halfway and has neither frames nor a leak scan. */
static const char *const tables[] = {
    "INSERT INTO processes (id, pid, leak_scan) VALUES (1, 100, 'done'), (2, 200, 'it was killed')",
    "INSERT INTO threads (id, process_id, thread, name) VALUES (1, 1, 100, 'main'), (2, 1, 101, NULL),"
    " (3, 2, 200, 'child')",
    "INSERT INTO all_frames VALUES ('', 1, 0, 0, 16, 0, 0)",
    "INSERT INTO pool_totals (id, pool) VALUES (1, 'heap'), (2, 'image'), (3, 'it''s')",
    "INSERT INTO stack_rows VALUES (1, 'f', 'a.c', 1, 'f (a.c:1)', '[]'), (2, 'g', NULL, NULL, 'g', '[]')",
    "INSERT INTO site_totals (id, pool_id, stack_id, tracked) VALUES (1, 1, 1, 0), (2, 2, 2, 0), (3, 3, 1, "
    "1)",
    "INSERT INTO zone_places (id, thread_id, name, path, color) VALUES (1, 1, 'a', 'a', NULL),"
    " (2, 2, 'b', 'b', 255), (3, 3, 'c', 'c', NULL), (4, 1, 'd', 'a/d', 7), (5, 2, 'e', 'b/e', NULL),"
    " (6, 3, 'f', 'c/f', NULL)",
};

struct history {
    GRand *random;
    struct mp_store *store;
    struct mp_statements model;
    uint64_t now_ns, next_id, next_zone_id, frame;
    uint32_t running_threads;
    struct mp_allocation_batch *allocations;
    struct mp_change_batch *changes;
    struct mp_zone_batch *zones;
    GArray *live_ids;
    struct mp_zone_row open_zones[MAX_DEPTH];
    uint64_t open_zone_frames[MAX_DEPTH];
    uint32_t depth;
};

#define MODEL(history, ...) mp_statements_run(&(history)->model, MP_BIND(&(history)->model, __VA_ARGS__))

static uint32_t below(struct history *history, uint32_t limit)
{
    return g_rand_int_range(history->random, 0, limit);
}

/* Mostly small, and now and then of any length up to `bits`. */
static uint64_t awkward(struct history *history, uint32_t bits)
{
    uint64_t any = (uint64_t)g_rand_int(history->random) << 32 | g_rand_int(history->random);
    return below(history, 50) ? below(history, 200) : any >> (63 - below(history, bits));
}

static uint64_t tick(struct history *history)
{
    uint64_t step = below(history, 5000) ? 1 + below(history, 30) : 1 + below(history, 100000);
    history->now_ns = (history->now_ns / MP_TIME_GRID_NS + step) * MP_TIME_GRID_NS;
    return history->now_ns += below(history, 100) ? 0 : below(history, MP_TIME_GRID_NS);
}

static void put_allocations(struct history *history)
{
    mp_store_put_allocations(history->store, history->allocations);
    history->allocations = mp_store_take_allocations(history->store);
    history->allocations->first_id = history->next_id;
}

static void put_changes(struct history *history)
{
    mp_store_put_changes(history->store, history->changes);
    history->changes = mp_store_take_changes(history->store);
}

static void put_zones(struct history *history)
{
    mp_store_put_zones(history->store, history->zones);
    history->zones = mp_store_take_zones(history->store);
}

static void commit(struct history *history)
{
    put_changes(history);
    put_allocations(history);
    put_zones(history);
    mp_store_row(history->store, "UPDATE capture_info SET duration_ns = ?", "i", history->now_ns);
    mp_store_commit(history->store);
}

static void allocate(struct history *history)
{
    struct mp_allocation_batch *batch = history->allocations;
    if (batch->count == 0 || below(history, 4) == 0)
        batch->contexts[batch->context_count++] = (struct mp_context_row){
            .zone_id = history->depth ? history->open_zones[history->depth - 1].id : 0,
            .frame = history->frame,
            .thread_id = 1 + below(history, history->running_threads),
        };
    const struct mp_context_row *context = &batch->contexts[batch->context_count - 1];
    batch->frees[batch->count].time_ns = 0;
    struct mp_allocation_row *row = &batch->rows[batch->count++];
    *row = (struct mp_allocation_row){.context = batch->context_count - 1, .alloc_ns = tick(history)};
    row->address = awkward(history, 64);
    row->size = awkward(history, 44);
    row->account_id = 1 + below(history, below(history, 10) ? 5 : ACCOUNTS);
    MODEL(history, "INSERT INTO allocations VALUES (?, ?, ?, ?, NULL, ?, ?, NULL, nullif(?, 0), ?, NULL)",
          history->next_id, row->address, row->size, row->alloc_ns, row->account_id, context->thread_id,
          context->zone_id, context->frame);
    g_array_append_val(history->live_ids, history->next_id);
    if (++history->next_id % MP_BLOCK_ROWS == 0)
        put_allocations(history);
}

static void add_change(struct history *history, struct mp_change_row change)
{
    history->changes->rows[history->changes->count++] = change;
    if (history->changes->count == MP_CHANGE_ROWS || below(history, 20000) == 0)
        put_changes(history);
}

/* Half the time the newest. */
static guint pick_live(struct history *history)
{
    return below(history, 2) ? history->live_ids->len - 1 : below(history, history->live_ids->len);
}

static void free_one(struct history *history)
{
    guint index = pick_live(history);
    uint64_t id = g_array_index(history->live_ids, uint64_t, index), time_ns = tick(history);
    g_array_remove_index_fast(history->live_ids, index);
    bool process_has_ended =
        history->running_threads < THREADS &&
        MODEL(history, "SELECT thread_id = ? FROM allocations WHERE id = ?", THREADS, id);
    if (process_has_ended || below(history, 300) == 0)
        return;

    uint32_t thread_id = 1 + below(history, history->running_threads);
    MODEL(history, "UPDATE allocations SET free_ns = ?, free_thread_id = ? WHERE id = ?", time_ns, thread_id,
          id);
    if (id < history->allocations->first_id) {
        add_change(history, (struct mp_change_row){id, time_ns, MP_CHANGE_FREED, thread_id});
        return;
    }
    history->allocations->frees[id - history->allocations->first_id] =
        (struct mp_free_row){time_ns, thread_id};
}

static void move_one(struct history *history)
{
    uint64_t id = g_array_index(history->live_ids, uint64_t, pick_live(history));
    uint32_t account_id = 1 + below(history, ACCOUNTS);
    MODEL(history, "UPDATE allocations SET account_id = ? WHERE id = ?", account_id, id);
    if (id < history->allocations->first_id)
        add_change(history, (struct mp_change_row){id, tick(history), MP_CHANGE_MOVED, account_id});
    else
        history->allocations->rows[id - history->allocations->first_id].account_id = account_id;
}

static void begin_zone(struct history *history)
{
    uint32_t depth = history->depth++;
    history->open_zones[depth] = (struct mp_zone_row){
        .id = history->next_zone_id++,
        .parent_id = depth ? history->open_zones[depth - 1].id : 0,
        .start_ns = tick(history),
        .depth = depth,
    };
    history->open_zone_frames[depth] = history->frame;
}

/* Appends a number as text now and then, and gives its length. */
static uint32_t maybe_add_text(struct history *history, int64_t *number)
{
    struct mp_zone_batch *batch = history->zones;
    *number = below(history, 20) ? 0 : 1 + below(history, 100000);
    int length = *number ? snprintf(batch->text + batch->text_bytes, 8, "%d", (int)*number) : 0;
    batch->text_bytes += length;
    return length;
}

static void end_zone(struct history *history, uint32_t flags)
{
    struct mp_zone_batch *batch = history->zones;
    struct mp_zone_row *row = &batch->rows[batch->count];
    *row = history->open_zones[--history->depth];
    row->duration_ns = tick(history) - row->start_ns;
    row->self_ns = row->duration_ns / (1 + below(history, 3));
    row->place_id = 1 + below(history, PLACES);
    struct mp_zone_details details = {
        .row = batch->count++, .frame = history->open_zone_frames[history->depth], .flags = flags};
    int64_t name = 0, text = 0;
    uint64_t last_frame = batch->details_count ? batch->details[batch->details_count - 1].frame : 0;
    if (flags || details.frame != last_frame || below(history, 2)) {
        details.alloc_count = awkward(history, 40);
        details.alloc_bytes = awkward(history, 62);
        details.color = below(history, 10) ? 0 : below(history, 1 << 24);
        details.flags |= below(history, 10) ? 0 : MP_ZONE_HAS_VALUE;
        details.value = details.flags & MP_ZONE_HAS_VALUE ? awkward(history, 64) : 0;
        details.name_bytes = maybe_add_text(history, &name);
        details.text_bytes = maybe_add_text(history, &text);
        batch->details[batch->details_count++] = details;
    }
    MODEL(
        history,
        "INSERT INTO zones VALUES (?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), nullif(?, 0),"
        " nullif(?, 0))",
        row->id, row->parent_id, row->start_ns, row->duration_ns, row->self_ns, details.frame,
        details.alloc_count, details.alloc_bytes, details.value, row->place_id, row->depth, details.flags,
        details.color, name, text);
    if (history->zones->count == MP_ZONE_ROWS)
        put_zones(history);
}

static void take_step(struct history *history)
{
    uint32_t choice = below(history, 100);
    if (choice < 8 && history->depth < MAX_DEPTH)
        begin_zone(history);
    else if (choice < 16 && history->depth > 0)
        end_zone(history, 0);
    else if (choice == 16 && history->live_ids->len > 0)
        move_one(history);
    else if (below(history, 2 * MOST_LIVE) < history->live_ids->len)
        free_one(history);
    else
        allocate(history);
    history->frame += below(history, 1000) == 0;
}

static void end_process(struct history *history, int64_t id)
{
    mp_store_row(history->store, "UPDATE processes SET end_ns = ? WHERE id = ?", "ii", tick(history), id);
    history->running_threads = THREADS - 1;
}

static void judge_leaks(struct history *history)
{
    for (guint i = 0; i < history->live_ids->len; i += 3) {
        uint64_t id = g_array_index(history->live_ids, uint64_t, i);
        uint32_t verdict = below(history, 2) ? MP_CHANGE_LOST : MP_CHANGE_INDIRECT;
        MODEL(history, "UPDATE allocations SET verdict = ? WHERE id = ?", verdict, id);
        add_change(history, (struct mp_change_row){id, history->now_ns, verdict, 0});
    }
}

static void make_history(struct history *history, uint64_t steps)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        mp_store_row(history->store, tables[i], "");
    for (int64_t id = 1; id <= ACCOUNTS; id++)
        mp_store_row(history->store, "INSERT INTO accounts (id, site_id, place_id) VALUES (?, ?, ?)", "iiz",
                     id, 1 + id % POOLS, id % (PLACES + 1));

    uint64_t next_commit = 1;
    for (uint64_t step = 0; step < steps; step++) {
        take_step(history);
        if (step == steps / 2)
            end_process(history, 2);
        if (step == next_commit) {
            commit(history);
            next_commit += 1 + below(history, below(history, 3) ? 200 : 100000);
        }
    }
    while (history->depth > 0)
        end_zone(history, MP_ZONE_OPEN);
    end_process(history, 1);
    judge_leaks(history);
    commit(history);
}

static void open_model(struct mp_statements *model, const char *path)
{
    sqlite3 *db;
    sqlite3_open(path, &db);
    mp_statements_init(model, db);
    mp_statements_script(
        model, "PRAGMA synchronous = OFF; BEGIN;"
               "CREATE TABLE allocations (id INTEGER PRIMARY KEY, address INT, size INT, alloc_ns INT,"
               " free_ns INT, account_id INT, thread_id INT, free_thread_id INT, zone_id INT, frame INT,"
               " verdict INT);"
               "CREATE TABLE zones (id INTEGER PRIMARY KEY, parent_id INT, start_ns INT, duration_ns INT,"
               " self_ns INT, frame INT, alloc_count INT, alloc_bytes INT, value INT, place_id INT,"
               " depth INT, flags INT, color INT, name TEXT, text TEXT)");
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 6);
    g_autoptr(GError) error = NULL;
    struct history history = {.next_id = 1, .next_zone_id = 1, .running_threads = THREADS};
    history.store = mp_store_create(argv[1], g_ascii_strtoull(argv[5], NULL, 10), &error);
    if (!history.store) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    open_model(&history.model, argv[2]);
    history.random = g_rand_new_with_seed(g_ascii_strtoull(argv[3], NULL, 10));
    history.live_ids = g_array_new(false, false, sizeof(uint64_t));
    history.allocations = mp_store_take_allocations(history.store);
    history.allocations->first_id = history.next_id;
    history.changes = mp_store_take_changes(history.store);
    history.zones = mp_store_take_zones(history.store);

    make_history(&history, g_ascii_strtoull(argv[4], NULL, 10));

    mp_store_put_allocations(history.store, history.allocations);
    mp_store_put_changes(history.store, history.changes);
    mp_store_put_zones(history.store, history.zones);
    mp_store_finish(history.store, true);
    bool failed = mp_store_failure(history.store);
    if (failed)
        fprintf(stderr, "%s\n", mp_store_failure(history.store));
    mp_store_close(history.store);

    mp_statements_script(&history.model, "COMMIT");
    mp_statements_end(&history.model, &error);
    g_assert_no_error(error);
    sqlite3_close(history.model.db);
    g_array_unref(history.live_ids);
    g_rand_free(history.random);
    return failed;
}
