#include "query/analysis/frame_parts.h"

#include "query/analysis/numbers.h"
#include "query/analysis/zone_nodes.h"

enum { DEEPEST = 3, MOST_PARTS = 256 };

static struct mp_divided_frame *frame_at(const GArray *frames, guint i)
{
    return &g_array_index(frames, struct mp_divided_frame, i);
}

/* False if there are no frames. */
static bool begin_parts(GArray *frames)
{
    for (guint i = 0; i < frames->len; i++)
        frame_at(frames, i)->parts = g_array_new(FALSE, FALSE, sizeof(struct mp_frame_part));
    return frames->len > 0;
}

static guint first_ending_after(const GArray *frames, int64_t time_ns)
{
    guint low = 0, high = frames->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (frame_at(frames, middle)->end_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void add_part(GArray *parts, struct mp_frame_part part)
{
    for (guint i = 0; i < parts->len; i++) {
        struct mp_frame_part *known = &g_array_index(parts, struct mp_frame_part, i);
        if (known->label == part.label && known->depth == part.depth) {
            mp_add(&known->ns, part.ns);
            return;
        }
    }
    g_array_append_vals(parts, &part, parts->len < MOST_PARTS);
}

static int by_depth_then_label(const void *left, const void *right)
{
    const struct mp_frame_part *a = left, *b = right;
    return a->depth != b->depth ? MP_COMPARE(a->depth, b->depth) : MP_COMPARE(a->label, b->label);
}

/* Keeps the levels down to the first with several zones. Each zone above that keeps its self time. */
static void keep_top_zones(GArray *parts)
{
    g_array_sort(parts, by_depth_then_label);
    struct mp_frame_part *all = (struct mp_frame_part *)parts->data;
    guint first = 0, end = 0; /* of one level */
    while (end < parts->len && end - first <= 1) {
        for (first = end; end < parts->len && all[end].depth == all[first].depth; end++) {
            if (first > 0)
                all[first - 1].ns = MAX(all[first - 1].ns - all[end].ns, 0);
        }
    }
    g_array_set_size(parts, end);
}

static void end_parts(GArray *frames)
{
    for (guint i = 0; i < frames->len; i++)
        keep_top_zones(frame_at(frames, i)->parts);
}

static void add_call(GArray *frames, const struct mp_zone_node_info *node, uint32_t label, int64_t start_ns,
                     int64_t end_ns)
{
    for (guint i = first_ending_after(frames, start_ns);
         i < frames->len && frame_at(frames, i)->start_ns < end_ns; i++) {
        const struct mp_divided_frame *frame = frame_at(frames, i);
        add_part(frame->parts,
                 (struct mp_frame_part){label, node->depth,
                                        MIN(end_ns, frame->end_ns) - MAX(start_ns, frame->start_ns)});
    }
}

void mp_frames_divide_by_thread(GArray *frames, struct mp_capture *capture, int64_t thread_id,
                                mp_labels *labels, GError **error)
{
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(mp_capture_db(capture), error);
    if (!begin_parts(frames) || *error)
        return;
    const struct mp_zone_node_info *all = (const struct mp_zone_node_info *)nodes->rows->data;
    g_autofree uint32_t *node_labels = g_new0(uint32_t, nodes->rows->len + 1);
    for (guint i = 0; i < nodes->rows->len; i++)
        node_labels[i] = mp_labels_intern(labels, all[i].zone->label, -1, all[i].color);
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ZONE_END_NS, (uint64_t)frame_at(frames, 0)->start_ns, MP_NEVER_NS);
    mp_filter_narrow(&filter, MP_ZONE_START_NS, 0, (uint64_t)frame_at(frames, frames->len - 1)->end_ns);
    mp_filter_narrow(&filter, MP_ZONE_DEPTH, 0, DEEPEST);
    mp_filter_narrow(&filter, MP_ZONE_FIBER_ID, 0, 0);
    struct mp_scan *scan = mp_scan_zones(mp_capture_events(capture), &filter);
    for (struct mp_selection found; mp_scan_next(scan, &found);) {
        const uint64_t *node_ids = mp_scan_column(scan, MP_ZONE_NODE_ID);
        const uint64_t *starts = mp_scan_column(scan, MP_ZONE_START_NS);
        const uint64_t *ends = mp_scan_column(scan, MP_ZONE_END_NS);
        for (uint32_t i = 0; i < found.count; i++) {
            uint32_t row = found.rows[i];
            const struct mp_zone_node_info *node = mp_zone_node_with_id(nodes, (int64_t)node_ids[row]);
            if (node && node->thread_id == thread_id)
                add_call(frames, node, node_labels[node - all], (int64_t)starts[row], (int64_t)ends[row]);
        }
    }
    mp_scan_finish(scan, error);
    end_parts(frames);
}

void mp_frames_divide_by_gpu(GArray *frames, sqlite3 *db, const struct mp_series_owner *lane,
                             mp_labels *labels, GError **error)
{
    if (!begin_parts(frames))
        return;
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error,
        "SELECT submit_ns, name, coalesce(color, -1), depth, duration_ns FROM gpu_zone_times"
        " WHERE context_id = %lld AND thread_id = %lld AND depth <= %d AND submit_ns BETWEEN %lld AND %lld",
        (long long)lane->context_id, (long long)lane->thread_id, DEEPEST,
        (long long)frame_at(frames, 0)->start_ns, (long long)frame_at(frames, frames->len - 1)->end_ns);
    while (mp_sql_next(row, error)) {
        int64_t submit_ns = sqlite3_column_int64(row, 0);
        guint i = first_ending_after(frames, submit_ns);
        if (i == frames->len || frame_at(frames, i)->start_ns > submit_ns)
            continue;
        uint32_t label = mp_labels_intern(labels, mp_sql_text(row, 1), -1, sqlite3_column_int64(row, 2));
        add_part(frame_at(frames, i)->parts,
                 (struct mp_frame_part){label, sqlite3_column_int(row, 3), sqlite3_column_int64(row, 4)});
    }
    end_parts(frames);
}
