#include "query/analysis/zone_index.h"

#include "query/analysis/zone_nodes.h"

enum { SLICE_STEPS = 128 };

/* The zones that end after `after_ns` and by `until_ns`. */
struct slice {
    int64_t after_ns, until_ns;
};

struct node {
    int64_t id, thread_id;
    uint32_t label;
};

struct mp_zone_index {
    mp_lane_set *summary;
    mp_labels *labels;
    GArray *slices;
    GHashTable *nodes; /* struct node, by id */
    int64_t until_ns;
};

/* Sorts the zones of a scan into lanes. */
struct reader {
    mp_zone_index *index;
    struct mp_scan *scan;
    mp_lane_set *lanes;
    GHashTable *owners; /* NULL for all */
    /* Spares two hash look-ups for each zone. */
    struct route {
        const struct node *node;
        int64_t depth, fiber_id;
        struct mp_lane *lane; /* NULL if the thread is not wanted */
    } routes[1024];
};

mp_zone_index *mp_zone_index_new(void)
{
    mp_zone_index *index = g_new0(mp_zone_index, 1);
    index->summary = mp_lane_set_new();
    index->labels = mp_labels_new();
    index->slices = g_array_new(FALSE, FALSE, sizeof(struct slice));
    index->nodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return index;
}

void mp_zone_index_free(mp_zone_index *index)
{
    mp_lane_set_free(index->summary);
    mp_labels_free(index->labels);
    g_array_unref(index->slices);
    g_hash_table_unref(index->nodes);
    g_free(index);
}

const mp_labels *mp_zone_index_labels(const mp_zone_index *index)
{
    return index->labels;
}

static int64_t slice_resolution_ns(const struct slice *slice)
{
    return (slice->until_ns - slice->after_ns) / SLICE_STEPS;
}

static void forget_zones(mp_zone_index *index)
{
    mp_lane_set_free(index->summary);
    index->summary = mp_lane_set_new();
    g_array_set_size(index->slices, 0);
    index->until_ns = 0;
}

static void read_nodes(mp_zone_index *index, sqlite3 *db, GError **error)
{
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(db, error);
    bool is_relabelled = false;
    for (guint i = 0; i < nodes->rows->len && !*error; i++) {
        const struct mp_zone_node_info *read = &g_array_index(nodes->rows, struct mp_zone_node_info, i);
        struct node node = {read->id, read->thread_id,
                            mp_labels_intern(index->labels, read->zone->label, -1, read->color)};
        const struct node *known = g_hash_table_lookup(index->nodes, &node.id);
        is_relabelled |= known && known->label != node.label;
        if (!known || known->label != node.label)
            g_hash_table_add(index->nodes, g_memdup2(&node, sizeof node));
    }
    /* A running program has entered a second zone of some name, so the first has a longer label now. */
    if (is_relabelled)
        forget_zones(index);
}

/* NULL for a node that the capture lacks. */
static const struct route *find_route(struct reader *reader, int64_t node_id, int64_t depth, int64_t fiber_id)
{
    struct route *route =
        &reader->routes[((uint64_t)node_id + 37 * (uint64_t)fiber_id) % G_N_ELEMENTS(reader->routes)];
    if (route->node && route->node->id == node_id && route->depth == depth && route->fiber_id == fiber_id)
        return route;
    const struct node *node = g_hash_table_lookup(reader->index->nodes, &node_id);
    if (!node)
        return NULL;
    int64_t owner = fiber_id ? -fiber_id : node->thread_id;
    bool wanted = !reader->owners || g_hash_table_contains(reader->owners, &owner);
    *route =
        (struct route){node, depth, fiber_id, wanted ? mp_lane_set_get(reader->lanes, owner, depth) : NULL};
    return route;
}

/* The node's label, unless the program named or coloured this one zone. */
static uint32_t zone_label(struct reader *reader, const struct node *node, uint32_t row)
{
    struct mp_text name = mp_scan_zone_name(reader->scan, row);
    int64_t color = (int64_t)mp_scan_column(reader->scan, MP_ZONE_COLOR)[row];
    if (name.length == 0 && color == 0)
        return node->label;
    mp_labels *labels = reader->index->labels;
    const struct mp_label *usual = mp_labels_get(labels, node->label);
    return mp_labels_intern(labels, name.length ? name.bytes : usual->name,
                            name.length ? (gssize)name.length : -1, color ? color : usual->color);
}

static void read_chunk(struct reader *reader, const struct mp_selection *found, int64_t resolution_ns,
                       int64_t barrier_ns)
{
    const uint64_t *ends = mp_scan_column(reader->scan, MP_ZONE_END_NS);
    const uint64_t *durations = mp_scan_column(reader->scan, MP_ZONE_DURATION_NS);
    const uint64_t *nodes = mp_scan_column(reader->scan, MP_ZONE_NODE_ID);
    const uint64_t *depths = mp_scan_column(reader->scan, MP_ZONE_DEPTH);
    const uint64_t *fibers = mp_scan_column(reader->scan, MP_ZONE_FIBER_ID);
    const uint64_t *ids = mp_scan_column(reader->scan, MP_ZONE_ID);
    for (uint32_t i = 0; i < found->count; i++) {
        uint32_t row = found->rows[i];
        const struct route *route = find_route(
            reader, (int64_t)(nodes[row] ? nodes[row] : mp_scan_column(reader->scan, MP_ZONE_VALUE)[row]),
            nodes[row] ? (int64_t)depths[row] : MP_SUSPENSION_DEPTH, (uint32_t)fibers[row]);
        if (!route || !route->lane)
            continue;
        struct mp_time_span zone = {.start_ns = (int64_t)(ends[row] - durations[row]),
                                    .end_ns = (int64_t)ends[row],
                                    .busy_ns = (int64_t)durations[row],
                                    .id = (int64_t)ids[row],
                                    .count = 1};
        struct mp_time_span *added = mp_lane_add(route->lane, &zone, resolution_ns, barrier_ns);
        if (added)
            added->label = zone_label(reader, route->node, row);
    }
}

void mp_zone_index_update(mp_zone_index *index, struct mp_capture *capture, GError **error)
{
    read_nodes(index, mp_capture_db(capture), error);
    if (*error)
        return;
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ZONE_END_NS, (uint64_t)index->until_ns + 1, MP_NEVER_NS);
    struct reader reader = {.index = index,
                            .scan = mp_scan_zones_and_suspensions(mp_capture_events(capture), &filter),
                            .lanes = index->summary};
    for (struct mp_selection found; mp_scan_next(reader.scan, &found);) {
        const uint64_t *ends = mp_scan_column(reader.scan, MP_ZONE_END_NS);
        struct slice slice = {index->until_ns, index->until_ns};
        for (uint32_t i = 0; i < found.count; i++)
            slice.until_ns = MAX(slice.until_ns, (int64_t)ends[found.rows[i]]);
        read_chunk(&reader, &found, slice_resolution_ns(&slice), slice.after_ns);
        g_array_append_val(index->slices, slice);
        index->until_ns = slice.until_ns;
    }
    mp_scan_finish(reader.scan, error);
}

/* Whether the summary of a slice is too coarse for a view that may show some of its small zones. */
static bool needs_reading(const struct slice *slice, const struct mp_viewport *view)
{
    int64_t resolution_ns = slice_resolution_ns(slice);
    return resolution_ns > mp_viewport_resolution_ns(view) && slice->until_ns >= view->from_ns &&
           slice->after_ns - resolution_ns <= view->to_ns;
}

static void read_slice(struct reader *reader, struct mp_capture *capture, const struct slice *slice,
                       const struct mp_viewport *view, GError **error)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ZONE_END_NS, (uint64_t)MAX(slice->after_ns + 1, view->from_ns),
                     (uint64_t)slice->until_ns);
    mp_filter_narrow(&filter, MP_ZONE_START_NS, 0, (uint64_t)view->to_ns);
    reader->scan = mp_scan_zones_and_suspensions(mp_capture_events(capture), &filter);
    for (struct mp_selection found; mp_scan_next(reader->scan, &found);)
        read_chunk(reader, &found, mp_viewport_resolution_ns(view), INT64_MIN);
    mp_scan_finish(reader->scan, error);
}

mp_lane_set *mp_zone_index_show(mp_zone_index *index, struct mp_capture *capture, GHashTable *owners,
                                const struct mp_viewport *view, GError **error)
{
    struct reader reader = {.index = index, .lanes = mp_lane_set_new(), .owners = owners};
    int64_t shown_until_ns = 0;
    for (guint i = 0; i < index->slices->len && !*error; i++) {
        const struct slice *slice = &g_array_index(index->slices, struct slice, i);
        if (!needs_reading(slice, view))
            continue;
        mp_lane_set_show(reader.lanes, index->summary, owners, view, shown_until_ns + 1, slice->after_ns);
        read_slice(&reader, capture, slice, view, error);
        shown_until_ns = slice->until_ns;
    }
    mp_lane_set_show(reader.lanes, index->summary, owners, view, shown_until_ns + 1, INT64_MAX);
    return reader.lanes;
}
