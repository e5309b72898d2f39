#include "query/annotate/costs.h"

#include <string.h>

#include "query/analysis/blocks.h"

enum { ALLOCATION_AMOUNTS = MP_SAMPLES, CPU_AMOUNTS = MP_AMOUNTS - MP_SAMPLES };

/* A row is a stack id and then `count` amounts from `first` on. Other stacks are passed over. */
static void add_row(GHashTable *stacks, mp_statement *row, enum mp_cost_part first, int count)
{
    uint64_t *amounts = g_hash_table_lookup(stacks, GSIZE_TO_POINTER(sqlite3_column_int64(row, 0)));
    for (int i = 0; amounts && i < count; i++)
        amounts[first + i] += sqlite3_column_int64(row, 1 + i);
}

static void read_allocation_totals(GHashTable *stacks, sqlite3 *db, GError **error)
{
    g_autoptr(mp_statement) rows = mp_sql_prepare(
        db, error, "SELECT exact_stack_id, total_bytes, total_count, live_bytes, lost_bytes FROM accounts");
    while (mp_sql_next(rows, error))
        add_row(stacks, rows, MP_ALLOC_BYTES, ALLOCATION_AMOUNTS);
}

static void read_single_allocations(GHashTable *stacks, const mp_scope *window, GError **error)
{
    g_autoptr(GHashTable) accounts = g_hash_table_new(NULL, NULL);
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(window->db, error, "SELECT id, exact_stack_id FROM accounts");
    while (mp_sql_next(rows, error)) {
        uint64_t *amounts = g_hash_table_lookup(stacks, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 1)));
        if (amounts)
            g_hash_table_insert(accounts, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)), amounts);
    }
    struct mp_filter filter = mp_filter_window(window, MP_ALLOCATION_ALLOC_NS);
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(window, &filter, error);
    while (mp_blocks_next(blocks)) {
        uint64_t *amounts =
            g_hash_table_lookup(accounts, GSIZE_TO_POINTER(mp_block_get(blocks, MP_ALLOCATION_ACCOUNT_ID)));
        if (!amounts)
            continue;
        struct mp_amount amount = mp_block_amount(blocks);
        int64_t free_ns = mp_block_get(blocks, MP_ALLOCATION_FREE_NS);
        amounts[MP_ALLOC_BYTES] += amount.bytes;
        amounts[MP_ALLOC_COUNT] += amount.count;
        if (free_ns >= window->to_ns)
            amounts[MP_LIVE_BYTES] += amount.bytes;
        if (free_ns == MP_NEVER_NS && mp_block_leak_kind(blocks) <= MP_LEAK_INDIRECT)
            amounts[MP_LEAKED_BYTES] += amount.bytes;
    }
}

/* Returns how many samples there are in all stacks. */
static int64_t read_samples(GHashTable *stacks, const mp_scope *window, GError **error)
{
    g_autoptr(GString) source =
        g_string_new(mp_scope_has_window(window) ? "cpu_ticks WHERE 1" : "cpu_totals");
    mp_where_window(source, window, "time_ns");
    g_autoptr(mp_statement) rows = mp_sql_prepare(window->db, error,
                                                  "SELECT stack_id, samples, cycles, instructions, branches, "
                                                  "branch_misses, cache_references, cache_misses FROM %s",
                                                  source->str);
    uint64_t samples = 0;
    while (mp_sql_next(rows, error)) {
        samples += sqlite3_column_int64(rows, 1);
        add_row(stacks, rows, MP_SAMPLES, CPU_AMOUNTS);
    }
    return (int64_t)samples;
}

static void charge(struct mp_cost *cost, int64_t stack_id, const uint64_t *amounts, bool own)
{
    for (int i = 0; i < MP_AMOUNTS; i++) {
        cost->total[i] += cost->total_stack_id != stack_id ? amounts[i] : 0;
        cost->own[i] += own && cost->own_stack_id != stack_id ? amounts[i] : 0;
    }
    cost->total_stack_id = stack_id;
    if (own)
        cost->own_stack_id = stack_id;
}

static struct mp_cost *cost_in(GHashTable *table, uint64_t key)
{
    struct mp_cost *cost = g_hash_table_lookup(table, GSIZE_TO_POINTER(key));
    if (!cost) {
        cost = g_new0(struct mp_cost, 1);
        g_hash_table_insert(table, GSIZE_TO_POINTER(key), cost);
    }
    return cost;
}

static struct mp_file_cost *cost_of_file(mp_costs *costs, const char *path)
{
    struct mp_file_cost *file = g_hash_table_lookup(costs->files, path);
    if (!file) {
        file = g_new0(struct mp_file_cost, 1);
        file->lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_hash_table_insert(costs->files, g_strdup(path), file);
    }
    return file;
}

static void free_file_cost(void *data)
{
    struct mp_file_cost *file = data;
    g_hash_table_unref(file->lines);
    g_free(file);
}

static bool is_nothing(const uint64_t *amounts)
{
    static const uint64_t nothing[MP_AMOUNTS];
    return memcmp(amounts, nothing, sizeof nothing) == 0;
}

static void charge_stack(mp_costs *costs, mp_statement *frames, int64_t stack_id, const uint64_t *amounts,
                         bool inlined_own_lines, GError **error)
{
    enum { IS_SUBJECT, ADDRESS, PATH, LINE, INLINED };
    g_autoptr(GString) path = g_string_new(NULL);
    int line = 0;
    bool own = true;       /* no real call lies between this frame and the innermost */
    bool innermost = true; /* of the frames at its address */
    sqlite3_reset(frames);
    sqlite3_bind_int64(frames, 1, stack_id);
    while (mp_sql_next(frames, error)) {
        bool is_subject = sqlite3_column_int(frames, IS_SUBJECT);
        if (inlined_own_lines ? innermost : is_subject) {
            g_string_assign(path, mp_sql_text(frames, PATH));
            line = sqlite3_column_int(frames, LINE);
        }
        if (is_subject) {
            charge(&costs->function, stack_id, amounts, own);
            charge(cost_in(costs->addresses, sqlite3_column_int64(frames, ADDRESS)), stack_id, amounts, own);
        }
        if (is_subject && path->len > 0) {
            struct mp_file_cost *file = cost_of_file(costs, path->str);
            charge(&file->cost, stack_id, amounts, own);
            charge(cost_in(file->lines, MAX(line, 0)), stack_id, amounts, own);
        }
        innermost = !sqlite3_column_int(frames, INLINED);
        own = own && !innermost;
    }
}

mp_costs *mp_costs_read(struct mp_capture *capture, const mp_subject *subject,
                        const struct mp_annotate_request *request, GError **error)
{
    sqlite3 *db = mp_capture_db(capture);
    g_autoptr(mp_costs) costs = g_new0(mp_costs, 1);
    costs->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file_cost);
    costs->addresses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    costs->leaks_known = mp_sql_integer(db, error, "SELECT count(*) FROM processes WHERE leak_scan = 'done'");

    const char *locations = subject->location_ids ? subject->location_ids : "";
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(mp_statement) ids = mp_sql_prepare(
        db, error, "SELECT DISTINCT stack_id FROM stack_locations WHERE location_id IN (%s)", locations);
    while (mp_sql_next(ids, error))
        g_hash_table_insert(stacks, GSIZE_TO_POINTER(sqlite3_column_int64(ids, 0)),
                            g_new0(uint64_t, MP_AMOUNTS));
    mp_scope window = {.capture = capture,
                       .db = db,
                       .from_ns = request->from_ns,
                       .to_ns = request->to_ns ? request->to_ns : INT64_MAX};
    if (mp_scope_has_window(&window))
        read_single_allocations(stacks, &window, error);
    else
        read_allocation_totals(stacks, db, error);
    bool sampled = mp_sql_integer(db, error, "SELECT cpu_hz FROM capture_info");
    costs->cpu_samples = sampled ? read_samples(stacks, &window, error) : -1;

    g_autoptr(mp_statement) frames =
        mp_sql_prepare(db, error,
                       "SELECT l.id IN (%s), l.address, l.file, l.line, l.inlined FROM stack_locations f"
                       " JOIN locations l ON l.id = f.location_id WHERE f.stack_id = ? ORDER BY f.depth",
                       locations);
    GHashTableIter each;
    void *stack_id = NULL;
    void *amounts = NULL;
    for (g_hash_table_iter_init(&each, stacks);
         !*error && g_hash_table_iter_next(&each, &stack_id, &amounts);) {
        if (!is_nothing(amounts))
            charge_stack(costs, frames, (int64_t)GPOINTER_TO_SIZE(stack_id), amounts,
                         request->inlined_own_lines, error);
    }
    return *error ? NULL : g_steal_pointer(&costs);
}

void mp_costs_free(mp_costs *costs)
{
    g_hash_table_unref(costs->files);
    g_hash_table_unref(costs->addresses);
    g_free(costs);
}

bool mp_costs_of_code(const mp_costs *costs, uint64_t start, uint64_t end, struct mp_cost *cost)
{
    *cost = (struct mp_cost){0};
    for (uint64_t address = start; address < end; address++) {
        const struct mp_cost *part = g_hash_table_lookup(costs->addresses, GSIZE_TO_POINTER(address));
        for (int i = 0; part && i < MP_AMOUNTS; i++) {
            cost->own[i] += part->own[i];
            cost->total[i] += part->total[i];
        }
    }
    return !is_nothing(cost->total);
}

static void set_ratio(json_t *object, const char *key, uint64_t part, uint64_t whole)
{
    if (whole > 0)
        json_object_set_new(object, key, json_real((double)part / (double)whole));
}

static json_t *amounts_json(const mp_costs *costs, const uint64_t *amounts)
{
    json_t *object = json_pack("{sI sI sI}", "alloc_bytes", amounts[MP_ALLOC_BYTES], "alloc_count",
                               amounts[MP_ALLOC_COUNT], "live_bytes", amounts[MP_LIVE_BYTES]);
    if (costs->leaks_known)
        json_object_set_new(object, "leaked_bytes", json_integer((json_int_t)amounts[MP_LEAKED_BYTES]));
    if (costs->cpu_samples < 0)
        return object;
    json_object_set_new(object, "samples", json_integer((json_int_t)amounts[MP_SAMPLES]));
    set_ratio(object, "cpu_share", amounts[MP_SAMPLES], MAX(costs->cpu_samples, 1));
    return object;
}

json_t *mp_cost_json(const mp_costs *costs, const struct mp_cost *cost)
{
    if (!cost)
        return NULL;
    json_t *own = amounts_json(costs, cost->own);
    set_ratio(own, "ipc", cost->own[MP_INSTRUCTIONS], cost->own[MP_CYCLES]);
    set_ratio(own, "branch_miss_rate", cost->own[MP_BRANCH_MISSES], cost->own[MP_BRANCHES]);
    set_ratio(own, "cache_miss_rate", cost->own[MP_CACHE_MISSES], cost->own[MP_CACHE_REFERENCES]);
    return json_pack("{so so}", "own", own, "total", amounts_json(costs, cost->total));
}
