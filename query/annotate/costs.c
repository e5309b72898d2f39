#include "query/annotate/costs.h"

#include <string.h>

#include "query/analysis/block_cursor.h"
#include "query/analysis/cut_stacks.h"

enum { ALLOCATION_AMOUNTS = MP_SAMPLES, CPU_AMOUNTS = MP_WEIGHT - MP_SAMPLES };

/* The entry for `key`, which starts as `size` bytes of zeros. */
static void *entry_in(GHashTable *table, uint64_t key, size_t size)
{
    void *entry = g_hash_table_lookup(table, GSIZE_TO_POINTER(key));
    if (!entry) {
        entry = g_malloc0(size);
        g_hash_table_insert(table, GSIZE_TO_POINTER(key), entry);
    }
    return entry;
}

/* The amounts of each whole stack. */
struct stack_amounts {
    mp_stacks *stacks;
    GHashTable *by_stack; /* from a struct mp_stack */
};

static uint64_t *amounts_of_stack(const struct stack_amounts *stacks, int64_t callers_id, int64_t stack_id,
                                  GError **error)
{
    const struct mp_stack *stack = mp_stacks_shown(stacks->stacks, callers_id, stack_id, error);
    return entry_in(stacks->by_stack, GPOINTER_TO_SIZE(stack), sizeof(uint64_t[MP_AMOUNTS]));
}

/* `row` begins with a callers_id and a stack_id. */
static uint64_t *amounts_of(const struct stack_amounts *stacks, mp_statement *row, GError **error)
{
    return amounts_of_stack(stacks, sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), error);
}

static struct mp_cost *cost_in(GHashTable *table, uint64_t key)
{
    return entry_in(table, key, sizeof(struct mp_cost));
}

/* A row is a callers_id, a stack_id and then `count` amounts from `first` on. */
static void add_row(const struct stack_amounts *stacks, mp_statement *row, enum mp_cost_part first, int count,
                    GError **error)
{
    uint64_t *amounts = amounts_of(stacks, row, error);
    for (int i = 0; i < count; i++)
        amounts[first + i] += sqlite3_column_int64(row, 2 + i);
}

static void read_allocation_totals(const struct stack_amounts *stacks, const mp_scope *scope, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_sites(chosen, scope);
    mp_where_in(chosen, "place_id", scope->zone_node_ids);
    g_autoptr(mp_statement) rows = mp_sql_prepare(
        scope->db, error,
        "SELECT callers_id, exact_stack_id, total_bytes, total_count, live_bytes, lost_bytes + indirect_bytes"
        " FROM (SELECT a.*, pool_id, stack_id, tracked FROM accounts a JOIN site_totals s ON s.id = site_id)"
        " WHERE 1%s",
        chosen->str);
    while (mp_sql_next(rows, error))
        add_row(stacks, rows, MP_ALLOC_BYTES, ALLOCATION_AMOUNTS, error);
}

static void read_single_allocations(const struct stack_amounts *stacks, const mp_scope *scope, GError **error)
{
    g_autoptr(GHashTable) accounts = g_hash_table_new(NULL, NULL);
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(scope->db, error, "SELECT callers_id, exact_stack_id, id FROM accounts");
    while (mp_sql_next(rows, error))
        g_hash_table_insert(accounts, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 2)),
                            amounts_of(stacks, rows, error));
    struct mp_filter filter = mp_filter_window(scope, MP_ALLOCATION_ALLOC_NS);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, error);
    while (mp_block_cursor_next(blocks)) {
        uint64_t *amounts =
            g_hash_table_lookup(accounts, GSIZE_TO_POINTER(mp_block_get(blocks, MP_ALLOCATION_ACCOUNT_ID)));
        if (!amounts)
            continue;
        struct mp_amount amount = mp_block_amount(blocks);
        int64_t free_ns = mp_block_get(blocks, MP_ALLOCATION_FREE_NS);
        amounts[MP_ALLOC_BYTES] += amount.bytes;
        amounts[MP_ALLOC_COUNT] += amount.count;
        if (free_ns >= scope->to_ns && (scope->to_ns < INT64_MAX || mp_block_is_live(blocks)))
            amounts[MP_LIVE_BYTES] += amount.bytes;
        if (free_ns == MP_NEVER_NS && mp_block_leak_kind(blocks) <= MP_LEAK_INDIRECT)
            amounts[MP_LEAKED_BYTES] += amount.bytes;
    }
}

/* Returns how many samples there are in all stacks. */
static int64_t read_samples(const struct stack_amounts *stacks, const mp_scope *scope, GError **error)
{
    g_autoptr(GString) source =
        g_string_new(mp_scope_fits_summary(scope) ? "cpu_totals WHERE 1" : "cpu_ticks WHERE 1");
    mp_where_window(source, scope, "time_ns");
    mp_where_in(source, "thread_id", scope->thread_ids);
    mp_where_in(source, "place_id", scope->zone_node_ids);
    mp_where_callers(source, scope);
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(scope->db, error,
                       "SELECT callers_id, stack_id, samples, cycles, instructions, branches, "
                       "branch_misses, cache_references, cache_misses FROM %s",
                       source->str);
    uint64_t samples = 0;
    while (mp_sql_next(rows, error)) {
        samples += sqlite3_column_int64(rows, 2);
        add_row(stacks, rows, MP_SAMPLES, CPU_AMOUNTS, error);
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

struct charging {
    mp_costs *costs;
    GHashTable *addresses; /* of the subject's frames, by location id */
    bool inlined_own_lines;
    GArray *findings; /* by a stack's number: 0, or 1 more than what has_subject says */
};

/* Stacks share their outer parts, so each of those is searched once. */
static bool has_subject(const struct charging *charging, const struct mp_stack *stack)
{
    if (!stack)
        return false;
    uint8_t finding = MP_SLOT(charging->findings, uint8_t, stack->number);
    if (!finding) {
        finding =
            1 + (g_hash_table_contains(charging->addresses, GSIZE_TO_POINTER(stack->frame->location_id)) ||
                 has_subject(charging, stack->callers));
        g_array_index(charging->findings, uint8_t, stack->number) = finding;
    }
    return finding > 1;
}

static void charge_stack(const struct charging *charging, const struct mp_stack *stack,
                         const uint64_t *amounts)
{
    int64_t stack_id = stack->number + 1;
    mp_costs *costs = charging->costs;
    const struct mp_stack_frame *innermost = NULL; /* of the frames at one address */
    bool own = true;                               /* no real call lies between a frame and the first */
    for (; has_subject(charging, stack); stack = stack->callers) {
        const struct mp_stack_frame *frame = stack->frame;
        innermost = innermost ? innermost : frame;
        void *address = NULL;
        if (g_hash_table_lookup_extended(charging->addresses, GSIZE_TO_POINTER(frame->location_id), NULL,
                                         &address)) {
            charge(&costs->function, stack_id, amounts, own);
            charge(cost_in(costs->addresses, GPOINTER_TO_SIZE(address)), stack_id, amounts, own);
            const struct mp_stack_frame *charged = charging->inlined_own_lines ? innermost : frame;
            if (*charged->file) {
                struct mp_file_cost *file = cost_of_file(costs, charged->file);
                charge(&file->cost, stack_id, amounts, own);
                charge(cost_in(file->lines, MAX(charged->line, 0)), stack_id, amounts, own);
            }
        }
        if (!frame->inlined) {
            innermost = NULL;
            own = false;
        }
    }
}

static void charge_stacks(const struct charging *charging, GHashTable *by_stack, sqlite3 *db, GError **error)
{
    uint64_t all_bytes = 0, cut_bytes = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, by_stack);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        const struct mp_stack *stack = key;
        const uint64_t *amounts = value;
        if (!is_nothing(amounts))
            charge_stack(charging, stack, amounts);
        all_bytes += amounts[MP_ALLOC_BYTES];
        if (stack->is_cut && charging->costs->function.total_stack_id != stack->number + 1)
            cut_bytes += amounts[MP_ALLOC_BYTES];
    }
    charging->costs->cut_notice =
        mp_describe_cut(db, MP_MEASURE_BYTES, (int64_t)cut_bytes, (int64_t)all_bytes, error);
}

mp_costs *mp_costs_read(const mp_subject *subject, const struct mp_annotate_request *request, GError **error)
{
    const mp_scope *scope = request->scope;
    sqlite3 *db = scope->db;
    g_autoptr(mp_costs) costs = g_new0(mp_costs, 1);
    costs->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file_cost);
    costs->addresses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    costs->leaks_known = mp_sql_integer(db, error, "SELECT count(*) FROM processes WHERE leak_scan = 'done'");

    costs->has_weights = request->weights != NULL;
    g_autoptr(GHashTable) by_stack = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct stack_amounts stacks = {scope->stacks, by_stack};
    if (mp_scope_has_window(scope) || (scope->thread_ids && !scope->zone_node_ids))
        read_single_allocations(&stacks, scope, error);
    else
        read_allocation_totals(&stacks, scope, error);
    /* Samples belong to no pool. */
    bool sampled = !scope->pool_ids && mp_sql_integer(db, error, "SELECT cpu_hz FROM capture_info");
    costs->cpu_samples = sampled ? read_samples(&stacks, scope, error) : -1;
    for (guint i = 0; request->weights && i < request->weights->len; i++) {
        const struct mp_stack_total *total = &g_array_index(request->weights, struct mp_stack_total, i);
        amounts_of_stack(&stacks, total->callers_id, total->stack_id, error)[MP_WEIGHT] += total->value;
    }

    g_autoptr(GArray) findings = g_array_new(FALSE, TRUE, sizeof(uint8_t));
    charge_stacks(&(struct charging){costs, subject->frame_addresses, request->inlined_own_lines, findings},
                  by_stack, db, error);
    return *error ? NULL : g_steal_pointer(&costs);
}

void mp_costs_free(mp_costs *costs)
{
    g_hash_table_unref(costs->files);
    g_hash_table_unref(costs->addresses);
    g_free(costs->cut_notice);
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
    if (costs->has_weights)
        json_object_set_new(object, "weight", json_integer((json_int_t)amounts[MP_WEIGHT]));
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
