#include "query/analysis/zone_search.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/ids.h"
#include "query/analysis/zone_nodes.h"
#include "query/text/names.h"

enum { FIRST_REACH_NS = 1000000, REACH_GROWTH = 8 };

enum match { UNJUDGED, OUT_OF_SCOPE, DIFFERS, MATCHES };

struct search {
    const struct mp_zone_query *query;
    enum mp_zone_search_kind kind;
    struct mp_found_zone from, best;
    int64_t best_ns;          /* how long `best` is */
    GHashTable *node_matches; /* enum match, by id */
    struct mp_zone_matches sum;
    int64_t longest_ns; /* in the matching nodes */
};

static int compare_zones(struct mp_found_zone a, struct mp_found_zone b)
{
    if (a.start_ns != b.start_ns)
        return MP_COMPARE(a.start_ns, b.start_ns);
    return a.device != b.device ? MP_COMPARE(a.device, b.device) : MP_COMPARE(a.id, b.id);
}

static bool is_better(const struct search *search, struct mp_found_zone zone, int64_t duration_ns)
{
    if (search->kind == MP_ZONE_LONGEST)
        return !search->best.id || duration_ns > search->best_ns;
    int onwards = search->kind == MP_ZONE_NEXT ? 1 : -1;
    return compare_zones(zone, search->from) == onwards &&
           (!search->best.id || compare_zones(search->best, zone) == onwards);
}

static bool has_name(const struct mp_zone_query *query, const char *name)
{
    return mp_name_matches(name, query->text, query->is_whole);
}

static void match_nodes(struct search *search, GError **error)
{
    const mp_scope *scope = search->query->scope;
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(scope->db, error);
    g_autoptr(GHashTable) chosen = mp_id_set_new(scope->zone_node_ids);
    g_autoptr(GHashTable) threads = mp_id_set_new(scope->thread_ids);
    for (guint i = 0; i < nodes->rows->len; i++) {
        const struct mp_zone_node_info *node = &g_array_index(nodes->rows, struct mp_zone_node_info, i);
        enum match match = OUT_OF_SCOPE;
        if (mp_id_set_has(chosen, node->id) && mp_id_set_has(threads, node->thread_id))
            match = has_name(search->query, node->zone->label) || has_name(search->query, node->zone->name) ||
                            has_name(search->query, node->declared->label) ||
                            has_name(search->query, node->declared->name)
                        ? MATCHES
                        : DIFFERS;
        g_hash_table_insert(search->node_matches, GSIZE_TO_POINTER(node->id), GUINT_TO_POINTER(match));
        if (match != MATCHES)
            continue;
        mp_add(&search->sum.calls, node->timing.calls);
        mp_add(&search->sum.total_ns, node->is_recursive ? 0 : node->timing.total_ns);
        search->longest_ns = MAX(search->longest_ns, node->timing.max_ns);
    }
}

/* The program may have given this one call a name of its own. */
static bool call_matches(const struct search *search, struct mp_scan *scan, uint32_t row)
{
    void *node_id = GSIZE_TO_POINTER(mp_scan_column(scan, MP_ZONE_NODE_ID)[row]);
    enum match match = GPOINTER_TO_UINT(g_hash_table_lookup(search->node_matches, node_id));
    if (match != DIFFERS)
        return match == MATCHES;
    struct mp_text name = mp_scan_zone_name(scan, row);
    g_autofree char *own_name = name.length ? g_strndup(name.bytes, name.length) : NULL;
    return own_name && has_name(search->query, own_name);
}

/* Looks at the zones whose start lies in the range or, for the longest, whose duration does. */
static void search_range(struct search *search, int64_t from_ns, int64_t to_ns, GError **error)
{
    const mp_scope *scope = search->query->scope;
    struct mp_filter filter = mp_filter_window(scope, MP_ZONE_START_NS);
    mp_filter_narrow(&filter, search->kind == MP_ZONE_LONGEST ? MP_ZONE_DURATION_NS : MP_ZONE_START_NS,
                     (uint64_t)MAX(from_ns, 0), (uint64_t)MAX(to_ns, 0));
    struct mp_scan *scan = mp_scan_zones(mp_capture_events(scope->capture), &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *starts = mp_scan_column(scan, MP_ZONE_START_NS);
        const uint64_t *durations = mp_scan_column(scan, MP_ZONE_DURATION_NS);
        const uint64_t *ids = mp_scan_column(scan, MP_ZONE_ID);
        for (uint32_t i = 0; i < found.count; i++) {
            uint32_t row = found.rows[i];
            struct mp_found_zone zone = {(int64_t)starts[row], MP_ZONE_ON_CPU, (int64_t)ids[row]};
            if (is_better(search, zone, (int64_t)durations[row]) && call_matches(search, scan, row)) {
                search->best = zone;
                search->best_ns = (int64_t)durations[row];
            }
        }
    }
    mp_scan_finish(scan, error);
}

static void search_cpu(struct search *search, GError **error)
{
    int64_t duration_ns = mp_capture_facts_read(search->query->scope->db, error).duration_ns;
    int64_t end_ns = MIN(duration_ns, INT64_C(1) << 56), time_ns = search->from.start_ns;
    if (search->kind == MP_ZONE_LONGEST && !*error) {
        /* The summary spares most chunks, unless the call that it speaks of is dropped or outside the window.
         */
        search_range(search, search->longest_ns, INT64_MAX, error);
        if (!search->best.id && search->longest_ns > 0 && !*error)
            search_range(search, 0, search->longest_ns, error);
        return;
    }
    /* Zones are stored by their end, so only a bounded stretch shows which one starts nearest. */
    for (int64_t searched_ns = 0; searched_ns <= end_ns && !search->best.id && !*error;) {
        int64_t reach_ns = MAX(searched_ns * REACH_GROWTH, FIRST_REACH_NS);
        if (search->kind == MP_ZONE_NEXT)
            search_range(search, time_ns + searched_ns, time_ns + reach_ns, error);
        else
            search_range(search, time_ns - reach_ns, time_ns - searched_ns, error);
        searched_ns = reach_ns;
    }
}

/* Also adds the matching calls to the sum. */
static void search_gpu(struct search *search)
{
    const mp_series *gpu = search->query->gpu;
    g_autoptr(GArray) label_matches = g_array_new(FALSE, TRUE, sizeof(enum match));
    for (guint i = 0; gpu && i < gpu->lanes->all->len; i++) {
        const GArray *spans = ((const struct mp_lane *)gpu->lanes->all->pdata[i])->spans;
        for (guint k = 0; k < spans->len; k++) {
            const struct mp_time_span *span = &g_array_index(spans, struct mp_time_span, k);
            enum match *match = &MP_SLOT(label_matches, enum match, span->label);
            if (*match == UNJUDGED)
                *match = has_name(search->query, mp_labels_get(gpu->labels, span->label)->name) ? MATCHES
                                                                                                : DIFFERS;
            if (*match != MATCHES)
                continue;
            search->sum.calls++;
            mp_add(&search->sum.total_ns, span->busy_ns);
            struct mp_found_zone zone = {span->start_ns, MP_ZONE_ON_GPU, span->id};
            if (is_better(search, zone, span->busy_ns)) {
                search->best = zone;
                search->best_ns = span->busy_ns;
            }
        }
    }
}

struct mp_zone_matches mp_zone_search_totals(const struct mp_zone_query *query, GError **error)
{
    g_autoptr(GHashTable) node_matches = g_hash_table_new(NULL, NULL);
    struct search search = {.query = query, .node_matches = node_matches};
    match_nodes(&search, error);
    search_gpu(&search);
    return search.sum;
}

struct mp_found_zone mp_zone_search(const struct mp_zone_query *query, enum mp_zone_search_kind kind,
                                    struct mp_found_zone from, GError **error)
{
    g_autoptr(GHashTable) node_matches = g_hash_table_new(NULL, NULL);
    struct search search = {.query = query, .kind = kind, .from = from, .node_matches = node_matches};
    match_nodes(&search, error);
    search_cpu(&search, error);
    search_gpu(&search);
    return search.best;
}
