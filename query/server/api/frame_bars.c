/* The strip of frames above the timeline. */
#include "query/analysis/frame_parts.h"
#include "query/server/cache.h"
#include "query/server/routes.h"

enum { BAR_PIXELS = 3, MOST_BARS = 4096 };

/* One bar for several frames, which stands for the longest. That one is added to `shown`. */
static json_t *frame_bar(const GArray *frames, guint first, guint count, GArray *shown)
{
    const struct mp_time_span *group = &g_array_index(frames, struct mp_time_span, first), *longest = group;
    for (guint i = 1; i < count; i++)
        longest = group[i].busy_ns > longest->busy_ns ? &group[i] : longest;
    g_array_append_vals(shown, &(struct mp_divided_frame){longest->start_ns, longest->end_ns, NULL}, 1);
    return MP_JSON_INTEGERS(json_object(), {"index", first}, {"count", count}, {"from_ns", group->start_ns},
                            {"to_ns", group[count - 1].end_ns}, {"frame", longest->id},
                            {"start_ns", longest->start_ns}, {"duration_ns", longest->busy_ns});
}

static void divide(struct mp_http_request *request, GArray *frames, mp_labels *labels)
{
    if (mp_request_text(request, "thread")) {
        mp_frames_divide_by_thread(frames, request->capture,
                                   mp_request_integer(request, "thread", 0, INT64_MAX), labels,
                                   &request->error);
    } else if (mp_request_text(request, "gpu")) {
        const mp_series *gpu = mp_cache_take_series(request, MP_SERIES_GPU);
        int64_t lane = mp_request_integer(request, "gpu", 0, INT64_MAX);
        if (lane < gpu->owners->len)
            mp_frames_divide_by_gpu(frames, request->db, gpu->owners->pdata[lane], labels, &request->error);
        mp_cache_give_series(request, MP_SERIES_GPU);
    }
}

/* Each is a zone's name, its colour or null, and its time. */
static json_t *parts_json(const GArray *parts, const mp_labels *labels)
{
    json_t *rows = json_array();
    for (guint i = 0; parts && i < parts->len; i++) {
        const struct mp_frame_part *part = &g_array_index(parts, struct mp_frame_part, i);
        const struct mp_label *label = mp_labels_get(labels, part->label);
        json_array_append_new(rows, json_pack("[o, o, I]", mp_json_text(label->name),
                                              mp_json_color(label->color), (json_int_t)part->ns));
    }
    return rows;
}

/*
 * Here `from` and `to` count frames. Without `pixels`, one bar has them all. The bars are divided among the
 * zones of the track `thread` or `gpu`, if there is one.
 */
json_t *mp_api_frame_bars(struct mp_http_request *request)
{
    struct mp_lane wanted = {.owner = mp_request_integer(request, "owners", 0, INT64_MAX)};
    const mp_series *series = mp_cache_take_series(request, MP_SERIES_FRAMES);
    const struct mp_lane *lane = g_hash_table_lookup(series->lanes->by_position, &wanted);
    guint to = (guint)mp_request_integer(request, "to", INT64_MAX, lane ? lane->spans->len : 0);
    guint from = (guint)mp_request_integer(request, "from", 0, to);
    guint pixels = (guint)mp_request_integer(request, "pixels", 0, (int64_t)MOST_BARS * BAR_PIXELS);
    guint step = (to - from) / MAX(pixels / BAR_PIXELS, 1) + 1;
    json_t *bars = json_array();
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(struct mp_divided_frame));
    for (guint first = from - from % step; lane && first < to; first += step)
        json_array_append_new(bars,
                              frame_bar(lane->spans, first, MIN(step, lane->spans->len - first), shown));
    mp_cache_give_series(request, MP_SERIES_FRAMES);

    mp_labels *labels = mp_labels_new();
    divide(request, shown, labels);
    for (guint i = 0; i < shown->len; i++) {
        g_autoptr(GArray) parts = g_array_index(shown, struct mp_divided_frame, i).parts;
        json_object_set_new(json_array_get(bars, i), "parts", parts_json(parts, labels));
    }
    mp_labels_free(labels);
    return bars;
}
