/*
 * made_up_capture CAPTURE MODEL SEED STEPS MAX_BYTES
 *
 * Feeds the store a random history with awkward values and batch boundaries, and writes the same events as
 * plain rows into the database MODEL: the final ones, and in `changes` each change to what is held, in order.
 */
#include <stdio.h>
#include <string.h>

#include "core/replay/replay.h"
#include "core/store/event_log.h"
#include "core/store/schema/capture.h"
#include "core/store/schema/frames.h"
#include "core/store/schema/heap.h"
#include "core/store/schema/stacks.h"
#include "core/store/schema/zones.h"
#include "core/store/statements.h"

enum { THREADS = 3, ACCOUNTS = 3000, POOLS = 3, ZONE_NODES = 6, STACK_NODES = 6 };
enum { MAX_DEPTH = 80, MOST_LIVE = 3000 };

/*
 * Threads 1 and 2 belong to the main process. Thread 3 belongs to a parent, which ends halfway and has
 * neither frames nor a leak scan. Its child takes over some of its blocks, and later passes some of those to
 * the main one.
 */
enum { MAIN_PROCESS = 1, PARENT_PROCESS, CHILD_PROCESS };

static const struct mp_process_record processes[] = {
    [MAIN_PROCESS] = {.id = MAIN_PROCESS, .pid = 100, .leak_scan = "done"},
    [PARENT_PROCESS] = {.id = PARENT_PROCESS, .pid = 200, .leak_scan = "it was killed"},
    [CHILD_PROCESS] = {.id = CHILD_PROCESS, .pid = 300, .leak_scan = "done"},
};

struct live_block {
    uint64_t id;
    uint32_t account_id, process_id;
};

struct history {
    GRand *random;
    struct mp_store *store;
    struct mp_event_log log;
    struct mp_event_context contexts[THREADS];
    struct mp_statements model;
    uint64_t now_ns, next_zone_id, frame;
    uint32_t running_threads, thread_index;
    struct mp_zone_batch *zones;
    GArray *live;      /* of live_block: those that may yet be freed */
    GArray *forgotten; /* the others that are held */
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

static void put_zones(struct history *history)
{
    mp_store_put_zones(history->store, history->zones);
    history->zones = mp_store_take_zones(history->store);
}

static void commit(struct history *history)
{
    mp_event_log_flush(&history->log);
    put_zones(history);
    MP_STORE(history->store, capture_progress, .duration_ns = history->now_ns);
    if (history->now_ns / MP_TIME_GRID_NS % 4)
        mp_store_commit_briefly(history->store);
    else
        mp_store_commit(history->store);
}

/* That of the thread whose turn it is. */
static struct mp_event_context *next_context(struct history *history)
{
    if (history->thread_index >= history->running_threads || below(history, 4) == 0)
        history->thread_index = below(history, history->running_threads);
    const struct mp_zone_row *zone = history->depth ? &history->open_zones[history->depth - 1] : NULL;
    struct mp_context_row row = {zone ? zone->id : 0, history->frame, history->thread_index + 1,
                                 zone ? zone->node_id : 0};
    struct mp_event_context *context = &history->contexts[history->thread_index];
    if (memcmp(&row, &context->row, sizeof row) != 0)
        *context = (struct mp_event_context){.row = row};
    return context;
}

static void note_change(struct history *history, enum mp_replay_kind kind, struct live_block block,
                        uint32_t previous_id)
{
    MODEL(history, "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, 0, 0, 0)", kind, history->now_ns, block.id,
          block.account_id, block.process_id, previous_id);
}

static void allocate_now(struct history *history)
{
    struct mp_event_context *context = next_context(history);
    uint64_t address = awkward(history, 64), size = awkward(history, 44);
    struct live_block block = {
        .account_id = 1 + below(history, below(history, 10) ? 5 : ACCOUNTS),
        .process_id = context->row.thread_id == THREADS ? PARENT_PROCESS : MAIN_PROCESS,
    };
    block.id =
        mp_event_log_allocation(&history->log, context, block.account_id, address, size, history->now_ns);
    MODEL(history,
          "INSERT INTO allocations (id, address, size, alloc_ns, account_id, thread_id, process_id, zone_id,"
          " frame) VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?)",
          block.id, address, size, history->now_ns, block.account_id, context->row.thread_id,
          block.process_id, context->row.zone_id, context->row.frame);
    note_change(history, MP_REPLAY_ALLOCATION, block, 0);
    g_array_append_val(history->live, block);
}

static void allocate(struct history *history)
{
    tick(history);
    allocate_now(history);
}

/* Half the time the newest. */
static guint pick_live(struct history *history)
{
    return below(history, 2) ? history->live->len - 1 : below(history, history->live->len);
}

static void free_one(struct history *history)
{
    guint index = pick_live(history);
    struct live_block block = g_array_index(history->live, struct live_block, index);
    g_array_remove_index_fast(history->live, index);
    if (below(history, 300) == 0) {
        g_array_append_val(history->forgotten, block);
        return;
    }
    struct mp_event_context *context = next_context(history);
    uint32_t callers_id = below(history, 4) ? 0 : 1 + below(history, STACK_NODES);
    mp_event_log_free(&history->log, context, block.id, callers_id, tick(history));
    MODEL(history,
          "UPDATE allocations SET free_ns = ?, free_thread_id = ?, free_zone_id = nullif(?, 0),"
          " free_place_id = nullif(?, 0), free_frame_plus_1 = ?, free_callers_id = nullif(?, 0) WHERE id = ?",
          history->now_ns, context->row.thread_id, context->row.zone_id, context->row.zone_node_id,
          context->row.frame + 1, callers_id, block.id);
    note_change(history, MP_REPLAY_FREE, block, 0);
    bool is_realloc = below(history, 20) == 0;
    if (is_realloc)
        allocate_now(history);
}

static void move_one(struct history *history)
{
    struct live_block *block = &g_array_index(history->live, struct live_block, pick_live(history));
    uint32_t previous_id = block->account_id;
    bool is_prompt = below(history, 2);
    block->account_id = 1 + below(history, ACCOUNTS);
    struct mp_event_context *context = next_context(history);
    mp_event_log_tag(&history->log, context, block->id, block->account_id, is_prompt, tick(history));
    MODEL(history, "UPDATE allocations SET account_id = ? WHERE id = ?", block->account_id, block->id);
    note_change(history, MP_REPLAY_MOVE, *block, previous_id);
    MODEL(history,
          "UPDATE changes SET is_prompt = ?, mover = ?, mover_frame = ? WHERE rowid = last_insert_rowid()",
          is_prompt, context->row.thread_id, context->row.frame);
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
    history->open_zones[depth].node_id = 1 + below(history, ZONE_NODES);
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
    struct mp_zone_details details = {
        .row = batch->count++, .frame = history->open_zone_frames[history->depth], .flags = flags};
    int64_t name = 0, text = 0, fiber = 0;
    uint64_t last_frame = batch->details_count ? batch->details[batch->details_count - 1].frame : 0;
    if (flags || details.frame != last_frame || below(history, 2)) {
        details.alloc_count = awkward(history, 40);
        details.alloc_bytes = awkward(history, 62);
        details.color = below(history, 10) ? 0 : below(history, 1 << 24);
        details.flags |= below(history, 10) ? 0 : MP_ZONE_HAS_VALUE;
        details.value = details.flags & MP_ZONE_HAS_VALUE ? awkward(history, 64) : 0;
        details.name_bytes = maybe_add_text(history, &name);
        details.text_bytes = maybe_add_text(history, &text);
        details.fiber_id = below(history, 3) ? 0 : 1 + below(history, 300);
        details.fiber_name_bytes = details.fiber_id ? maybe_add_text(history, &fiber) : 0;
        details.suspended_ns = below(history, 4) ? 0 : row->duration_ns - row->self_ns;
        batch->details[batch->details_count++] = details;
    }
    MODEL(
        history,
        "INSERT INTO zones VALUES (?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), nullif(?, 0),"
        " nullif(?, 0), ?, nullif(?, 0), nullif(?, 0))",
        row->id, row->parent_id, row->start_ns, row->duration_ns, row->self_ns, details.frame,
        details.alloc_count, details.alloc_bytes, details.value, row->node_id, row->depth, details.flags,
        details.color, name, text, details.suspended_ns, details.fiber_id, fiber);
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
    else if (choice == 16 && history->live->len > 0)
        move_one(history);
    else if (below(history, 2 * MOST_LIVE) < history->live->len)
        free_one(history);
    else
        allocate(history);
    history->frame += below(history, 1000) == 0;
}

/* Hands two thirds of the process's blocks to the heir, and moves the others to `left`. */
static void settle_blocks(struct history *history, GArray *blocks, uint32_t id, uint32_t heir_id,
                          GArray *left)
{
    for (guint i = blocks->len; i-- > 0;) {
        struct live_block *block = &g_array_index(blocks, struct live_block, i);
        if (block->process_id == id && below(history, 3)) {
            block->process_id = heir_id;
            mp_event_log_handover(&history->log, block->id, heir_id, history->now_ns);
            MODEL(history, "UPDATE allocations SET process_id = ? WHERE id = ?", heir_id, block->id);
            note_change(history, MP_REPLAY_HANDOVER, *block, id);
        } else if (block->process_id == id) {
            g_array_append_val(left, *block);
            g_array_remove_index_fast(blocks, i);
        }
    }
}

static void end_process(struct history *history, uint32_t id)
{
    struct mp_process_record process = processes[id];
    process.end_ns = (int64_t)tick(history);
    mp_store_process(history->store, &process);
}

static void end_early(struct history *history, uint32_t id, uint32_t heir_id)
{
    end_process(history, id);
    history->running_threads = THREADS - 1;
    g_autoptr(GArray) left = g_array_new(false, false, sizeof(struct live_block));
    settle_blocks(history, history->live, id, heir_id, left);
    settle_blocks(history, history->forgotten, id, heir_id, left);
    for (guint i = 0; i < left->len; i++)
        note_change(history, MP_REPLAY_PROCESS_END, g_array_index(left, struct live_block, i), 0);
}

static void judge_leaks(struct history *history)
{
    for (guint i = 0; i < history->live->len; i += 3) {
        uint64_t id = g_array_index(history->live, struct live_block, i).id;
        enum mp_leak_kind kind = below(history, MP_LEAK_KINDS);
        uint32_t group = awkward(history, 32);
        MODEL(history, "UPDATE allocations SET verdict = ? WHERE id = ?", mp_verdict_of(kind), id);
        MODEL(history, "INSERT INTO verdict_groups VALUES (?, ?)", id, group);
        mp_event_log_verdict(&history->log, id, kind, group, history->now_ns);
    }
}

/* With wrappers at the start of a stack, in its middle, inlined and alone. */
static void describe_stacks(struct mp_store *store)
{
    static const char *const names[] = {"main", "g", "new", "f", "malloc", "a.c"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        MP_STORE(store, name, i + 1, names[i]);
    static const struct mp_location_record locations[] = {
        {.id = 1, .function_id = 1},
        {.id = 2, .function_id = 2},
        {.id = 3, .function_id = 3, .wrapper = 1},
        {.id = 4, .function_id = 4, .file_id = 6, .file_name_id = 6, .line = 1},
        {.id = 5, .function_id = 5, .wrapper = 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(locations); i++)
        mp_store_location(store, &locations[i]);
    static const int first_locations[] = {1, 2, 3, 5, 6};
    for (int id = 1; id < (int)G_N_ELEMENTS(first_locations); id++)
        MP_STORE(store, code_address, .id = id, .first_location_id = first_locations[id - 1],
                 .last_location_id = first_locations[id] - 1);
    static const struct mp_stack_node_record nodes[STACK_NODES] = {{1, -1, 1}, {2, 1, 2}, {3, 2, 3},
                                                                   {4, 3, 4},  {5, 4, 2}, {6, 0, 4}};
    for (int i = 0; i < STACK_NODES; i++)
        mp_store_stack_node(store, &nodes[i]);
    MP_STORE(store, stack, .id = 1, .locations = "[4]");
    MP_STORE(store, stack, .id = 2, .locations = "[2]");
    MP_STORE(store, free_stack, .callers_id = 2, .stack_id = 2);
    MP_STORE(store, free_stack, .callers_id = 3, .stack_id = 1);
}

static void describe_program(struct mp_store *store)
{
    for (int id = MAIN_PROCESS; id <= CHILD_PROCESS; id++)
        mp_store_process(store, &processes[id]);
    MP_STORE(store, thread, .id = 1, .process_id = MAIN_PROCESS, .thread = 100, .name = "main");
    MP_STORE(store, thread, .id = 2, .process_id = MAIN_PROCESS, .thread = 101);
    MP_STORE(store, thread, .id = 3, .process_id = PARENT_PROCESS, .thread = 200, .name = "parent");
    MP_STORE(store, frame, .frame_set = "", .process_id = MAIN_PROCESS, .duration_ns = 16);

    static const char *const paths[ZONE_NODES] = {"a", "b", "c", "a/d", "b/e", "c/f"};
    for (int i = 0; i < ZONE_NODES; i++)
        MP_STORE(store, zone_node, .id = i + 1, .thread_id = 1 + i % THREADS, .path = paths[i],
                 .name = strchr(paths[i], '\0') - 1, .color = i % 2 ? 255 - i : 0);
    static const char *const pools[POOLS] = {"heap", "image", "it's"};
    for (int id = 1; id <= POOLS; id++) {
        MP_STORE(store, pool, .id = id, .pool = pools[id - 1]);
        MP_STORE(store, site, .id = id, .pool_id = id, .stack_id = 2 - id % 2, .tracked = id == POOLS);
    }
    for (int id = 1; id <= ACCOUNTS; id++)
        MP_STORE(store, account, .id = id, .site_id = 1 + id % POOLS, .place_id = id % (ZONE_NODES + 1),
                 .callers_id = id / 2 % (STACK_NODES + 1));
}

static void make_history(struct history *history, uint64_t steps)
{
    describe_stacks(history->store);
    describe_program(history->store);
    uint64_t next_commit = 1;
    for (uint64_t step = 0; step < steps; step++) {
        take_step(history);
        if (step == steps / 2)
            end_early(history, PARENT_PROCESS, CHILD_PROCESS);
        if (step == steps / 2 + steps / 200)
            end_early(history, CHILD_PROCESS, MAIN_PROCESS);
        if (step == next_commit) {
            commit(history);
            next_commit += 1 + below(history, below(history, 3) ? 200 : 100000);
        }
    }
    while (history->depth > 0)
        end_zone(history, MP_ZONE_OPEN);
    end_process(history, MAIN_PROCESS);
    judge_leaks(history);
    commit(history);
}

static void open_model(struct mp_statements *model, const char *path)
{
    sqlite3 *db;
    sqlite3_open(path, &db);
    mp_statements_init(model, db);
    mp_statements_script(
        model,
        "PRAGMA synchronous = OFF; BEGIN;"
        "CREATE TABLE allocations (id INTEGER PRIMARY KEY, address INT, size INT, alloc_ns INT,"
        " free_ns INT, account_id INT, thread_id INT, process_id INT, zone_id INT, frame INT, verdict INT,"
        " free_thread_id INT, free_zone_id INT, free_place_id INT, free_frame_plus_1 INT,"
        " free_callers_id INT);"
        "CREATE TABLE changes (kind INT, time_ns INT, id INT, account_id INT, process_id INT,"
        " previous_id INT, is_prompt INT, mover INT, mover_frame INT);"
        "CREATE TABLE verdict_groups (id INTEGER PRIMARY KEY, number INT);"
        "CREATE TABLE zones (id INTEGER PRIMARY KEY, parent_id INT, start_ns INT, duration_ns INT,"
        " self_ns INT, frame INT, alloc_count INT, alloc_bytes INT, value INT, place_id INT,"
        " depth INT, flags INT, color INT, name TEXT, text TEXT, suspended_ns INT, fiber_id INT, fiber "
        "TEXT)");
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 6);
    g_autoptr(GError) error = NULL;
    struct history history = {.next_zone_id = 1, .running_threads = THREADS};
    history.store =
        mp_store_create(&(struct mp_destination){.path = argv[1]},
                        (struct mp_store_limits){.max_bytes = g_ascii_strtoull(argv[5], NULL, 10)}, &error);
    if (!history.store) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    open_model(&history.model, argv[2]);
    history.random = g_rand_new_with_seed(g_ascii_strtoull(argv[3], NULL, 10));
    history.live = g_array_new(false, false, sizeof(struct live_block));
    history.forgotten = g_array_new(false, false, sizeof(struct live_block));
    mp_event_log_init(&history.log, history.store);
    history.zones = mp_store_take_zones(history.store);

    make_history(&history, g_ascii_strtoull(argv[4], NULL, 10));

    mp_store_finish(history.store, true);
    bool failed = mp_store_failure(history.store);
    if (failed)
        fprintf(stderr, "%s\n", mp_store_failure(history.store));
    mp_store_close(history.store);

    mp_statements_script(&history.model, "COMMIT");
    mp_statements_end(&history.model, &error);
    g_assert_no_error(error);
    sqlite3_close(history.model.db);
    g_array_unref(history.live);
    g_array_unref(history.forgotten);
    g_rand_free(history.random);
    return failed;
}
