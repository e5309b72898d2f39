#include "query/analysis/zone_search.h"

#include <string.h>

#include "query/analysis/capture_facts.h"
#include "query/analysis/numbers.h"

enum { FIRST_REACH_NS = 1000000, REACH_GROWTH = 8 };

struct search {
    struct mp_events *events;
    const char *text;
    enum mp_zone_search_kind kind;
    GHashTable *node_ids; /* of the nodes whose label matches */
    int64_t best_id, best_score;
};

static bool matches(const struct search *search, struct mp_scan *scan, uint32_t row)
{
    struct mp_text name = mp_scan_zone_name(scan, row);
    g_autofree char *own_name = name.length ? g_strndup(name.bytes, name.length) : NULL;
    return (own_name && strcasestr(own_name, search->text)) ||
           g_hash_table_contains(search->node_ids,
                                 GSIZE_TO_POINTER(mp_scan_column(scan, MP_ZONE_NODE_ID)[row]));
}

/* Looks at the zones whose start lies in the range or, for the longest, whose duration does. */
static void search_range(struct search *search, int64_t from_ns, int64_t to_ns, GError **error)
{
    int column = search->kind == MP_ZONE_LONGEST ? MP_ZONE_DURATION_NS : MP_ZONE_START_NS;
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, column, (uint64_t)MAX(from_ns, 0), (uint64_t)MAX(to_ns, 0));
    struct mp_scan *scan = mp_scan_zones(search->events, &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *values = mp_scan_column(scan, column);
        for (uint32_t i = 0; i < found.count; i++) {
            uint32_t row = found.rows[i];
            int64_t score = (int64_t)(search->kind == MP_ZONE_NEXT ? -values[row] : values[row]);
            if (score > search->best_score && matches(search, scan, row)) {
                search->best_score = score;
                search->best_id = (int64_t)mp_scan_column(scan, MP_ZONE_ID)[row];
            }
        }
    }
    mp_scan_finish(scan, error);
}

/* Sums the matching nodes, and adds their ids to a set. */
static struct mp_zone_timing match_nodes(sqlite3 *db, const char *text, GHashTable *node_ids, GError **error)
{
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(db, error);
    struct mp_zone_timing sum = {0};
    for (guint i = 0; i < nodes->rows->len; i++) {
        const struct mp_zone_node_info *node = &g_array_index(nodes->rows, struct mp_zone_node_info, i);
        if (!strcasestr(node->zone->label, text))
            continue;
        g_hash_table_add(node_ids, GSIZE_TO_POINTER(node->id));
        mp_add(&sum.calls, node->timing.calls);
        mp_add(&sum.total_ns, node->is_recursive ? 0 : node->timing.total_ns);
        sum.max_ns = MAX(sum.max_ns, node->timing.max_ns);
    }
    return sum;
}

struct mp_zone_timing mp_zone_search_totals(sqlite3 *db, const char *text, GError **error)
{
    g_autoptr(GHashTable) node_ids = g_hash_table_new(NULL, NULL);
    return match_nodes(db, text, node_ids, error);
}

int64_t mp_zone_search(struct mp_capture *capture, const char *text, enum mp_zone_search_kind kind,
                       int64_t time_ns, GError **error)
{
    sqlite3 *db = mp_capture_db(capture);
    g_autoptr(GHashTable) node_ids = g_hash_table_new(NULL, NULL);
    int64_t longest_ns = match_nodes(db, text, node_ids, error).max_ns;
    int64_t duration_ns = mp_capture_facts_read(db, error).duration_ns;
    int64_t end_ns = MIN(duration_ns, INT64_C(1) << 56);
    struct search search = {mp_capture_events(capture), text, kind, node_ids, 0, INT64_MIN};
    if (kind == MP_ZONE_LONGEST && !*error) {
        /* The summary spares most chunks, unless --max-size has dropped the call that it speaks of. */
        search_range(&search, longest_ns, INT64_MAX, error);
        if (!search.best_id && longest_ns > 0 && !*error)
            search_range(&search, 0, longest_ns, error);
        return search.best_id;
    }
    /* Zones are stored by their end, so only a bounded stretch shows which one starts nearest. */
    for (int64_t searched_ns = 0; searched_ns <= end_ns && !search.best_id && !*error;) {
        int64_t reach_ns = MAX(searched_ns * REACH_GROWTH, FIRST_REACH_NS);
        if (kind == MP_ZONE_NEXT)
            search_range(&search, time_ns + searched_ns + 1, time_ns + reach_ns, error);
        else
            search_range(&search, time_ns - reach_ns, time_ns - searched_ns - 1, error);
        searched_ns = reach_ns;
    }
    return search.best_id;
}
