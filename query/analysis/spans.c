#include "query/analysis/spans.h"

#include "query/analysis/sql.h"

enum { LEAST_SPAN_PIXELS = 3 };

void mp_where_overlapping(GString *sql, int64_t from_ns, int64_t to_ns)
{
    if (from_ns > 0 || to_ns < INT64_MAX)
        mp_sql_append(sql, " AND start_ns < %lld AND start_ns + duration_ns > %lld", (long long)to_ns,
                      (long long)from_ns);
}

int64_t mp_viewport_resolution_ns(const struct mp_viewport *view)
{
    return LEAST_SPAN_PIXELS * view->pixel_ns;
}

static guint hash_position(gconstpointer key)
{
    const struct mp_lane *lane = key;
    return (guint)lane->owner * 257 + (guint)lane->depth;
}

static gboolean same_position(gconstpointer a, gconstpointer b)
{
    const struct mp_lane *first = a, *second = b;
    return first->owner == second->owner && first->depth == second->depth;
}

static void free_lane(gpointer lane)
{
    g_array_unref(((struct mp_lane *)lane)->spans);
    g_free(lane);
}

mp_lane_set *mp_lane_set_new(void)
{
    mp_lane_set *lanes = g_new(mp_lane_set, 1);
    lanes->all = g_ptr_array_new_with_free_func(free_lane);
    lanes->by_position = g_hash_table_new(hash_position, same_position);
    return lanes;
}

void mp_lane_set_free(mp_lane_set *lanes)
{
    if (!lanes)
        return;
    g_hash_table_unref(lanes->by_position);
    g_ptr_array_unref(lanes->all);
    g_free(lanes);
}

struct mp_lane *mp_lane_set_get(mp_lane_set *lanes, int64_t owner, int64_t depth)
{
    struct mp_lane wanted = {.owner = owner, .depth = depth};
    struct mp_lane *lane = g_hash_table_lookup(lanes->by_position, &wanted);
    if (!lane) {
        lane = g_memdup2(&wanted, sizeof wanted);
        lane->spans = g_array_new(FALSE, FALSE, sizeof(struct mp_time_span));
        g_ptr_array_add(lanes->all, lane);
        g_hash_table_add(lanes->by_position, lane);
    }
    return lane;
}

static guint first_ending_from(const GArray *spans, int64_t time_ns)
{
    guint low = 0, high = spans->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(spans, struct mp_time_span, middle).end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void mp_lane_set_show(mp_lane_set *shown, const mp_lane_set *lanes, GHashTable *owners,
                      const struct mp_viewport *view, int64_t first_end_ns, int64_t last_end_ns)
{
    int64_t resolution_ns = mp_viewport_resolution_ns(view);
    for (guint i = 0; i < lanes->all->len; i++) {
        const struct mp_lane *lane = lanes->all->pdata[i];
        if (!g_hash_table_contains(owners, &lane->owner))
            continue;
        struct mp_lane *out = mp_lane_set_get(shown, lane->owner, lane->depth);
        guint first = first_ending_from(lane->spans, MAX(first_end_ns, view->from_ns));
        for (guint k = first; k < lane->spans->len; k++) {
            const struct mp_time_span *span = &g_array_index(lane->spans, struct mp_time_span, k);
            if (span->start_ns > view->to_ns || span->end_ns > last_end_ns)
                break;
            mp_lane_add(out, span, resolution_ns, INT64_MIN);
        }
    }
}
