#include "query/analysis/growing.h"

#include "core/growth/growth.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/mapping_list.h"
#include "query/analysis/regroup.h"
#include "query/analysis/totals.h"

enum {
    MAX_SCANS = 4, /* of single events, for the callers of sites that grew at different times */
    LEAST_RESIDENT_BYTES = 4 << 20,
    LEAST_RESIDENT_POINTS = 8,
};

static bool has_changed_sites(sqlite3 *db, GError **error)
{
    return mp_is_regrouped(db) &&
           mp_sql_integer(db, error,
                          "SELECT EXISTS (SELECT 1 FROM site_totals WHERE peak_bytes IS NULL) OR EXISTS"
                          " (SELECT 1 FROM mapping_totals m JOIN main.mapping_totals old USING (id)"
                          "  WHERE (SELECT callstack FROM stacks WHERE id = m.stack_id)"
                          "  IS NOT (SELECT callstack FROM stacks WHERE id = old.stack_id))");
}

/* Whether --function chooses only some of a site's callers. */
static bool splits_sites(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) chosen = g_string_new("1");
    mp_where_callers(chosen, scope);
    return scope->functions &&
           mp_sql_integer(
               scope->db, error,
               "SELECT EXISTS (SELECT 1 FROM site_callers GROUP BY site_id HAVING min(%s) != max(%s))"
               " OR EXISTS (SELECT 1 FROM mapping_totals GROUP BY stack_id HAVING min(%s) != max(%s))",
               chosen->str, chosen->str, chosen->str, chosen->str);
}

static void read_recorded(const mp_scope *scope, GArray *sites, GError **error)
{
    g_autofree char *chosen_sites = mp_scope_summary(scope, MP_BY_SITE);
    g_autoptr(GString) chosen_mappings = g_string_new(NULL);
    mp_where_mappings(chosen_mappings, scope);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(scope->db, error,
                       "SELECT trend, growth_per_s_bytes, grown_bytes, since_ns, until_ns, kind, pool_id, "
                       "stack_id, live_bytes,"
                       " live_count FROM growth WHERE site_id IN (SELECT site_id %s)"
                       " OR mapping_id IN (SELECT id FROM mapping_totals WHERE 1%s)",
                       chosen_sites, chosen_mappings->str);
    while (mp_sql_next(row, error)) {
        struct mp_growing_site site = {.trend = {g_intern_string(mp_sql_text(row, 0)),
                                                 sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                                                 sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4)},
                                       .kind = g_intern_string(mp_sql_text(row, 5)),
                                       .pool_id = sqlite3_column_int64(row, 6),
                                       .stack_id = sqlite3_column_int64(row, 7),
                                       .live = {sqlite3_column_int64(row, 8), sqlite3_column_int64(row, 9)}};
        g_array_append_val(sites, site);
    }
}

/* As in the view. */
static int worst_first(const void *left, const void *right)
{
    const struct mp_growing_site *a = left, *b = right;
    int orders[] = {g_str_equal(a->trend.name, "recent") - g_str_equal(b->trend.name, "recent"),
                    MP_COMPARE(b->trend.bytes_per_s, a->trend.bytes_per_s),
                    MP_COMPARE(a->stack_id, b->stack_id), MP_COMPARE(a->pool_id, b->pool_id)};
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
        if (orders[i])
            return orders[i];
    return g_strcmp0(a->kind, b->kind);
}

GArray *mp_growing_sites(const mp_scope *scope, GError **error)
{
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(struct mp_growing_site));
    if (mp_scope_fits_summary(scope) && !scope->process_ids && !has_changed_sites(scope->db, error) &&
        !splits_sites(scope, error))
        read_recorded(scope, sites, error);
    else
        mp_growth_replay(scope, sites, error);
    g_array_sort(sites, worst_first);
    return sites;
}

static void *site_key(int64_t pool_id, int64_t stack_id)
{
    return GSIZE_TO_POINTER((uint64_t)stack_id << 16 ^ (uint64_t)pool_id);
}

static void add_mapping_callers(const mp_scope *scope, GHashTable *wanted, GArray *callers, GError **error)
{
    g_autoptr(GArray) changes = mp_mapping_changes(scope, scope->to_ns, error);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < changes->len; i++) {
        const struct mp_mapped_change *change = &g_array_index(changes, struct mp_mapped_change, i);
        const struct mp_growing_site *site = g_hash_table_lookup(wanted, site_key(0, change->stack_id));
        if (!site || change->time_ns <= site->trend.since_ns || change->time_ns > site->trend.until_ns)
            continue;
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(indexes, GSIZE_TO_POINTER(change->callers_id)));
        if (!number) {
            struct mp_stack_total total = {.stack_id = change->stack_id, .callers_id = change->callers_id};
            number = g_array_append_val(callers, total)->len;
            g_hash_table_insert(indexes, GSIZE_TO_POINTER(change->callers_id), GSIZE_TO_POINTER(number));
        }
        mp_add(&g_array_index(callers, struct mp_stack_total, number - 1).value,
               change->bytes ? change->bytes : change->resident_bytes);
    }
    for (guint i = callers->len; i-- > 0;)
        if (g_array_index(callers, struct mp_stack_total, i).value <= 0)
            g_array_remove_index_fast(callers, i);
}

/*
 * Adds the totals of the wanted sites that grew in the scope's window, or with `is_any_time` of all of them.
 * Those that have any are no longer wanted.
 */
static void add_heap_callers(const mp_scope *scope, enum mp_measure measure, bool is_any_time,
                             GHashTable *wanted, GArray *callers, GError **error)
{
    g_autoptr(GArray) totals = g_hash_table_size(wanted) ? mp_caller_totals(scope, measure, error) : NULL;
    guint first = callers->len;
    for (guint i = 0; totals && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        const struct mp_growing_site *site =
            g_hash_table_lookup(wanted, site_key(total->pool_id, total->stack_id));
        if (site && total->value > 0 &&
            (is_any_time || (site->trend.since_ns == scope->from_ns && site->trend.until_ns == scope->to_ns)))
            g_array_append_vals(callers, total, 1);
    }
    for (guint i = first; i < callers->len; i++) {
        const struct mp_stack_total *total = &g_array_index(callers, struct mp_stack_total, i);
        g_hash_table_remove(wanted, site_key(total->pool_id, total->stack_id));
    }
}

static bool has_several_callers(const mp_scope *scope, const struct mp_growing_site *site, GError **error)
{
    return mp_sql_integer(scope->db, error,
                          "SELECT min(callers_id) != max(callers_id) FROM accounts WHERE site_id IN"
                          " (SELECT id FROM site_totals WHERE pool_id = %lld AND stack_id = %lld)",
                          (long long)site->pool_id, (long long)site->stack_id);
}

GArray *mp_growing_callers(const mp_scope *scope, const GArray *sites, int64_t count, GError **error)
{
    GArray *callers = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    g_autoptr(GHashTable) mappings = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < MIN(sites->len, count); i++) {
        struct mp_growing_site *site = &g_array_index(sites, struct mp_growing_site, i);
        g_hash_table_insert(site->pool_id ? wanted : mappings, site_key(site->pool_id, site->stack_id), site);
    }
    if (g_hash_table_size(mappings))
        add_mapping_callers(scope, mappings, callers, error);

    /* Only a scan of single events tells the callers that grew from one that merely warmed up. */
    int64_t dropped_before_ns = mp_capture_facts_read(scope->db, error).dropped_before_ns;
    mp_scope window = *scope;
    for (guint i = 0, scans = 0; i < MIN(MIN(sites->len, count), 4 * MAX_SCANS) && scans < MAX_SCANS; i++) {
        const struct mp_growing_site *site = &g_array_index(sites, struct mp_growing_site, i);
        window.from_ns = site->trend.since_ns;
        window.to_ns = site->trend.until_ns;
        if (g_hash_table_contains(wanted, site_key(site->pool_id, site->stack_id)) &&
            window.from_ns >= dropped_before_ns && window.to_ns > window.from_ns &&
            has_several_callers(scope, site, error)) {
            add_heap_callers(&window, MP_MEASURE_RETAINED, false, wanted, callers, error);
            scans++;
        }
    }
    add_heap_callers(scope, mp_scope_has_window(scope) ? MP_MEASURE_RETAINED : MP_MEASURE_UNFREED, true,
                     wanted, callers, error);
    add_heap_callers(scope, MP_MEASURE_BYTES, true, wanted, callers, error);
    return callers;
}

/* Without what the kernel can drop, and what memprof adds. */
static int64_t own_bytes(const struct mp_resident_point *point)
{
    return MAX(
        point->rss_bytes - point->part_bytes[MP_RESIDENT_FILES] - point->part_bytes[MP_RESIDENT_MEMPROF], 0);
}

/* Between two measurements it is taken to have moved evenly. */
static struct mp_trend find_resident_trend(const struct mp_resident_process *process)
{
    struct mp_growth *growth = mp_growth_new();
    struct mp_level_history *history = mp_growth_add_mapping(growth, 0);
    int64_t start_ns = mp_resident_point(process, process->first)->time_ns;
    for (guint i = process->first + 1; i < process->end; i++) {
        const struct mp_resident_point *before = mp_resident_point(process, i - 1), *point = before + 1;
        for (int64_t due_ns; start_ns + (due_ns = (int64_t)mp_growth_due_ns(growth)) < point->time_ns;) {
            double share = mp_share(start_ns + due_ns - before->time_ns, point->time_ns - before->time_ns);
            int64_t bytes =
                own_bytes(before) + (int64_t)(share * (double)(own_bytes(point) - own_bytes(before)));
            mp_growth_set_level(growth, history, due_ns, bytes);
            /* With the time for a count of allocations, none of it is idle. */
            mp_growth_advance(growth, due_ns, bytes, due_ns);
        }
    }
    g_autoptr(GArray) findings = mp_growth_find(growth);
    mp_growth_free(growth);
    struct mp_trend trend = {0};
    if (findings->len > 0)
        trend = g_array_index(findings, struct mp_growth_finding, 0).trend;
    trend.since_ns += start_ns;
    trend.until_ns += start_ns;
    return trend;
}

static const struct mp_resident_point *point_at(const struct mp_resident_process *process, int64_t time_ns)
{
    guint index = process->first;
    while (index + 1 < process->end && mp_resident_point(process, index + 1)->time_ns <= time_ns)
        index++;
    return mp_resident_point(process, index);
}

static enum mp_resident_part find_gaining_part(const struct mp_resident_process *process,
                                               struct mp_trend trend)
{
    const int64_t *before = point_at(process, trend.since_ns)->part_bytes;
    const int64_t *after = point_at(process, trend.until_ns)->part_bytes;
    enum mp_resident_part most = MP_RESIDENT_HEAP;
    for (enum mp_resident_part part = most; part < MP_RESIDENT_FILES; part++)
        if (after[part] - before[part] > after[most] - before[most])
            most = part;
    return most;
}

struct mp_resident_growth mp_resident_growth_beyond(const GArray *processes, const GArray *sites)
{
    double sites_bytes = 0;
    for (guint i = 0; i < sites->len; i++)
        sites_bytes += (double)g_array_index(sites, struct mp_growing_site, i).trend.grown_bytes;
    struct mp_resident_growth most = {0};
    for (guint i = 0; i < processes->len; i++) {
        const struct mp_resident_process *process = &g_array_index(processes, struct mp_resident_process, i);
        if (process->end - process->first < LEAST_RESIDENT_POINTS)
            continue;
        struct mp_trend trend = find_resident_trend(process);
        if (trend.grown_bytes > most.trend.grown_bytes &&
            (double)trend.grown_bytes > 2 * sites_bytes + LEAST_RESIDENT_BYTES)
            most = (struct mp_resident_growth){process, trend, find_gaining_part(process, trend)};
    }
    return most;
}
