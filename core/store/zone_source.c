#include "core/store/events.h"

static uint64_t earliest_end_ns(const struct mp_filter *filter)
{
    return MAX(filter->ranges[MP_ZONE_START_NS].min, filter->ranges[MP_ZONE_END_NS].min);
}

static bool can_match(const struct mp_zone_ranges *chunk, const struct mp_range *ranges)
{
    return mp_range_meets(ranges[MP_ZONE_ID], chunk->min_id, chunk->max_id) &&
           mp_range_meets(ranges[MP_ZONE_PARENT_ID], chunk->min_parent_id, chunk->max_parent_id) &&
           mp_range_meets(ranges[MP_ZONE_START_NS], chunk->first_start_ns, chunk->last_start_ns) &&
           mp_range_meets(ranges[MP_ZONE_END_NS], chunk->first_end_ns, chunk->last_end_ns) &&
           mp_range_meets(ranges[MP_ZONE_FRAME], chunk->min_frame, chunk->max_frame) &&
           mp_range_meets(ranges[MP_ZONE_DURATION_NS], 0, chunk->max_duration_ns) &&
           mp_range_meets(ranges[MP_ZONE_SELF_NS], 0, chunk->max_duration_ns);
}

static void find(struct mp_events *events G_GNUC_UNUSED, const GArray *entries,
                 const struct mp_filter *filter, GArray *candidates)
{
    for (guint i = 0; i < entries->len; i++) {
        const struct mp_chunk_entry *entry = &g_array_index(entries, struct mp_chunk_entry, i);
        if (can_match(&entry->ranges.zones, filter->ranges)) {
            struct mp_candidate candidate = {.entry = entry, .rows = entry->ranges.zones.count};
            g_array_append_val(candidates, candidate);
        }
    }
}

static bool load(struct mp_loaded_chunk *loaded, struct mp_unpacker *unpacker)
{
    const struct mp_chunk_entry *entry = loaded->key.entry;
    struct mp_input data;
    if (!mp_chunk_read_blob(&loaded->events->reader, MP_ZONE_CHUNKS, entry, 0, &loaded->blobs[0], &data) ||
        !mp_zone_chunk_open(&loaded->zones, unpacker, data))
        return false;
    loaded->chunk.columns[MP_ZONE_END_NS].known =
        (struct mp_range){entry->ranges.zones.first_end_ns, entry->ranges.zones.last_end_ns};
    return true;
}

static void close_chunk(struct mp_loaded_chunk *loaded)
{
    mp_zone_chunk_close(&loaded->zones);
}

const struct mp_chunk_source mp_zone_source = {MP_ZONE_CHUNKS,  find, load, close_chunk,
                                               earliest_end_ns, NULL};
