/* Finds the allocation chunks that a filter can match, and applies what later happened to their blocks. */
#include "core/store/events.h"

static uint64_t earliest_end_ns(const struct mp_filter *filter)
{
    const struct mp_range *ranges = filter->ranges;
    return MAX(ranges[MP_ALLOCATION_ALLOC_NS].min,
               MAX(ranges[MP_ALLOCATION_FREE_NS].min, ranges[MP_ALLOCATION_END_NS].min));
}

static const struct mp_allocation_ranges *ranges_at(const GArray *entries, guint index)
{
    return &g_array_index(entries, struct mp_chunk_entry, index).ranges.allocations;
}

/* The index of the first chunk that does not end before the id. */
static guint first_reaching(const GArray *entries, uint64_t id)
{
    guint low = 0, high = entries->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if ((uint64_t)ranges_at(entries, middle)->last_id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Reads a table from one integer to another, unless *map has it. */
static bool read_map(struct mp_statements *statements, const char *sql, GHashTable **map)
{
    if (*map)
        return true;
    *map = mp_statements_read_map(statements, sql);
    if (statements->error)
        g_clear_pointer(map, g_hash_table_destroy);
    return *map;
}

static bool read_thread_processes(struct mp_events *events)
{
    return read_map(&events->statements, "SELECT id, process_id FROM threads", &events->thread_processes);
}

/* The last process to end takes its blocks to the end of the capture, and beyond. */
static bool read_process_ends(struct mp_events *events)
{
    return read_map(&events->statements,
                    "SELECT id, end_ns + 1 FROM processes"
                    " WHERE end_ns < (SELECT max(coalesce(end_ns, 9e18)) FROM processes)",
                    &events->process_ends);
}

static gboolean ends_in(void *process_id G_GNUC_UNUSED, void *gone_ns, void *range)
{
    int64_t end_ns = (int64_t)(GPOINTER_TO_SIZE(gone_ns) - 1);
    return mp_range_meets(*(struct mp_range *)range, end_ns, end_ns);
}

/* NULL after an error. */
static struct mp_partition *partition_of(struct mp_events *events, uint64_t id)
{
    struct mp_partition *partition = &events->partition;
    return mp_partition_open(partition, &events->reader, events->unpacker, (int64_t)(id / MP_PARTITION_IDS))
               ? partition
               : NULL;
}

/* Whether a survivor of the partition can have a free_ns in the range, judged without unpacking anything. */
static bool survivors_can_match(const struct mp_partition *partition, const GArray *entries,
                                struct mp_range free_ns)
{
    if (mp_partition_has_change(partition, MP_CHANGE_FREE, free_ns))
        return true;
    if (free_ns.max < MP_NEVER_NS)
        return false;
    uint64_t first_id = (uint64_t)partition->number * MP_PARTITION_IDS, survivors = 0;
    for (guint i = first_reaching(entries, first_id);
         i < entries->len && ranges_at(entries, i)->first_id - first_id < MP_PARTITION_IDS; i++) {
        if (ranges_at(entries, i)->thinned)
            return true;
        survivors += ranges_at(entries, i)->survivor_count;
    }
    return survivors > (uint64_t)partition->summaries[MP_CHANGE_FREE].count;
}

static bool has_any_change(const struct mp_partition *partition, struct mp_range time_ns)
{
    return mp_partition_has_change(partition, MP_CHANGE_FREE, time_ns) ||
           mp_partition_has_change(partition, MP_CHANGE_MOVE, time_ns) ||
           mp_partition_has_change(partition, MP_CHANGE_HANDOVER, time_ns);
}

/* The filter's hint, unless a process ends in it, which can end a block of any chunk. */
static struct mp_range changing_ns_of(struct mp_events *events, const struct mp_filter *filter)
{
    struct mp_range time_ns = filter->changing_ns;
    if (time_ns.min > 0 && read_process_ends(events) &&
        g_hash_table_find(events->process_ends, ends_in, &time_ns))
        time_ns.min = 0;
    return time_ns;
}

static bool can_match(const struct mp_allocation_ranges *chunk, const struct mp_range *ranges)
{
    /* The chunk's range of zones leaves out the 0 of blocks outside them. */
    const struct mp_range zone_ids = ranges[MP_ALLOCATION_ZONE_ID];
    return mp_range_meets(ranges[MP_ALLOCATION_ALLOC_NS], chunk->first_ns, chunk->last_ns) &&
           (uint64_t)chunk->first_ns <= ranges[MP_ALLOCATION_FREE_NS].max &&
           mp_range_meets(ranges[MP_ALLOCATION_SIZE], chunk->min_size, chunk->max_size) &&
           (zone_ids.min == 0 || mp_range_meets(zone_ids, chunk->min_zone_id, chunk->max_zone_id)) &&
           mp_range_meets(ranges[MP_ALLOCATION_FRAME], chunk->min_frame, chunk->max_frame);
}

/* A chunk that no later transfer touches is the same at any time, so scans at other times can share it. */
static uint64_t as_of_for(const struct mp_partition *partition, uint64_t as_of_ns)
{
    uint64_t last_ns =
        MAX(partition->summaries[MP_CHANGE_MOVE].last_ns, partition->summaries[MP_CHANGE_HANDOVER].last_ns);
    return as_of_ns < last_ns && !partition->reader->is_format_2 ? as_of_ns : MP_NEVER_NS;
}

static void find(struct mp_events *events, const GArray *entries, const struct mp_filter *filter,
                 GArray *candidates)
{
    struct mp_range ids = filter->ranges[MP_ALLOCATION_ID];
    struct mp_range free_ns = {earliest_end_ns(filter), filter->ranges[MP_ALLOCATION_FREE_NS].max};
    int64_t judged_partition = -1;
    bool partition_can_match = false, partition_changes = false;
    struct mp_range changing_ns = changing_ns_of(events, filter);
    for (guint i = first_reaching(entries, ids.min);
         i < entries->len && (uint64_t)ranges_at(entries, i)->first_id <= ids.max; i++) {
        const struct mp_allocation_ranges *chunk = ranges_at(entries, i);
        bool survivors_only = (uint64_t)chunk->last_free_ns < free_ns.min;
        struct mp_candidate candidate = {&g_array_index(entries, struct mp_chunk_entry, i), survivors_only,
                                         MP_NEVER_NS, survivors_only ? chunk->survivor_count : chunk->count};
        if (candidate.rows == 0 || !can_match(chunk, filter->ranges))
            continue;
        if (survivors_only || filter->as_of_ns < MP_NEVER_NS) {
            const struct mp_partition *partition = partition_of(events, chunk->first_id);
            if (!partition)
                return;
            if (partition->number != judged_partition) {
                judged_partition = partition->number;
                partition_can_match = survivors_can_match(partition, entries, free_ns);
                partition_changes = has_any_change(partition, changing_ns);
            }
            bool is_idle = (uint64_t)chunk->last_ns < changing_ns.min && !partition_changes;
            if (survivors_only && (!partition_can_match || is_idle))
                continue;
            candidate.as_of_ns = as_of_for(partition, filter->as_of_ns);
        }
        g_array_append_val(candidates, candidate);
    }
}

static bool is_only_chunk(const struct mp_loaded_chunk *loaded)
{
    const GArray *entries = loaded->events->entries[MP_ALLOCATION_CHUNKS];
    guint index = loaded->key.entry - &g_array_index(entries, struct mp_chunk_entry, 0);
    int64_t partition = ranges_at(entries, index)->first_id / MP_PARTITION_IDS;
    return (index == 0 || ranges_at(entries, index - 1)->first_id / MP_PARTITION_IDS != partition) &&
           (index + 1 == entries->len ||
            ranges_at(entries, index + 1)->first_id / MP_PARTITION_IDS != partition);
}

static bool update_survivors(struct mp_loaded_chunk *loaded, int column, uint64_t *values)
{
    struct mp_allocation_chunk *chunk = &loaded->allocations;
    if (chunk->parts[MP_SURVIVORS].rows == 0)
        return true;
    if (loaded->own_partition.entries)
        return mp_partition_update_survivors(&loaded->own_partition, chunk, true, column, values);
    struct mp_partition *partition = partition_of(loaded->events, chunk->first_id);
    return partition &&
           mp_partition_update_survivors(partition, chunk, is_only_chunk(loaded), column, values);
}

static bool read_history(struct mp_loaded_chunk *loaded)
{
    if (loaded->has_read_history)
        return true;
    struct mp_partition *partition = partition_of(loaded->events, loaded->allocations.first_id);
    if (!partition || !mp_partition_read_history(partition))
        return false;
    loaded->history = partition->history ? g_rc_box_acquire(partition->history) : NULL;
    loaded->has_read_history = true;
    return true;
}

/* Format 2 kept only some moves, and counted a block as if it had always been in its last account. */
const struct mp_history *mp_allocation_history(struct mp_loaded_chunk *loaded)
{
    if (loaded->allocations.is_format_2)
        return NULL;
    loaded->chunk.damaged |= !read_history(loaded);
    return loaded->history;
}

/* Applies the moves, or else the handovers, up to that time. */
static bool apply_transfers(struct mp_loaded_chunk *loaded, bool handovers, uint64_t until_ns,
                            uint64_t *values)
{
    if (!read_history(loaded))
        return false;
    if (!loaded->history)
        return true;
    const uint64_t *ids = mp_chunk_column(&loaded->chunk, MP_ALLOCATION_ID);
    for (uint32_t row = 0; row < loaded->chunk.rows; row++) {
        const struct mp_transfer *end, *transfer = mp_history_of(loaded->history, ids[row], &end);
        for (; transfer != end && transfer->time_ns <= until_ns; transfer++) {
            if (transfer->is_handover == handovers)
                values[row] = transfer->to_id;
        }
    }
    return true;
}

/* Rows mostly have the key of the row before. */
struct lookup {
    GHashTable *map;
    uint64_t key, value;
};

static uint64_t look_up(struct lookup *last, uint64_t key)
{
    if (key != last->key) {
        last->key = key;
        last->value = GPOINTER_TO_SIZE(g_hash_table_lookup(last->map, GSIZE_TO_POINTER(key)));
    }
    return last->value;
}

static bool find_first_processes(struct mp_loaded_chunk *loaded, uint64_t *process_ids)
{
    struct mp_events *events = loaded->events;
    if (!read_thread_processes(events))
        return false;
    const uint64_t *threads = mp_chunk_column(&loaded->chunk, MP_ALLOCATION_THREAD_ID);
    struct lookup processes = {.map = events->thread_processes};
    for (uint32_t row = 0; row < loaded->chunk.rows; row++)
        process_ids[row] = look_up(&processes, threads[row]);
    return true;
}

static bool apply_process_ends(struct mp_loaded_chunk *loaded, uint64_t *end_ns)
{
    struct mp_events *events = loaded->events;
    if (!read_process_ends(events))
        return false;
    if (g_hash_table_size(events->process_ends) == 0)
        return true;

    const uint64_t *holders = NULL;
    struct lookup ends = {.map = events->process_ends};
    for (uint32_t row = 0; row < loaded->chunk.rows; row++) {
        if (end_ns[row] != MP_NEVER_NS)
            continue;
        if (!holders)
            holders = mp_chunk_column(&loaded->chunk, MP_ALLOCATION_LAST_PROCESS_ID);
        uint64_t gone_ns = look_up(&ends, holders[row]);
        end_ns[row] = gone_ns ? gone_ns : MP_NEVER_NS;
    }
    return true;
}

static bool decode(struct mp_chunk *chunk, int column, uint64_t *values)
{
    struct mp_loaded_chunk *loaded = (struct mp_loaded_chunk *)chunk;
    if (!mp_allocation_chunk_decode(chunk, column, values))
        return false;
    switch (column) {
    case MP_ALLOCATION_END_NS:
        return apply_process_ends(loaded, values);
    case MP_ALLOCATION_ACCOUNT_ID:
        return apply_transfers(loaded, false, loaded->key.as_of_ns, values);
    case MP_ALLOCATION_FIRST_ACCOUNT_ID:
        return !loaded->allocations.is_format_2 || apply_transfers(loaded, false, MP_NEVER_NS, values);
    case MP_ALLOCATION_FIRST_PROCESS_ID:
        return find_first_processes(loaded, values);
    case MP_ALLOCATION_PROCESS_ID:
        return find_first_processes(loaded, values) &&
               apply_transfers(loaded, true, loaded->key.as_of_ns, values);
    case MP_ALLOCATION_LAST_PROCESS_ID:
        return find_first_processes(loaded, values) && apply_transfers(loaded, true, MP_NEVER_NS, values);
    default:
        return !(MP_SURVIVOR_COLUMNS >> column & 1) || update_survivors(loaded, column, values);
    }
}

static bool load(struct mp_loaded_chunk *loaded, struct mp_unpacker *unpacker)
{
    const struct mp_chunk_entry *entry = loaded->key.entry;
    struct mp_input blobs[MP_ALLOCATION_PARTS] = {0};
    for (int part = 0; part < (loaded->key.survivors_only ? 1 : MP_ALLOCATION_PARTS); part++) {
        if (!mp_chunk_read_blob(&loaded->events->reader, MP_ALLOCATION_CHUNKS, entry, part,
                                &loaded->blobs[part], &blobs[part]))
            return false;
    }
    const struct mp_allocation_ranges *ranges = &entry->ranges.allocations;
    bool valid = mp_allocation_chunk_open(&loaded->allocations, unpacker, ranges->first_id,
                                          blobs[MP_SURVIVORS], blobs[MP_FREED]);
    loaded->chunk.decode = decode;
    loaded->chunk.columns[MP_ALLOCATION_ID].known = (struct mp_range){ranges->first_id, ranges->last_id};
    loaded->chunk.columns[MP_ALLOCATION_ALLOC_NS].known =
        (struct mp_range){ranges->first_ns, ranges->last_ns};
    return valid && loaded->chunk.rows == loaded->key.rows;
}

static uint32_t detach(struct mp_loaded_chunk *loaded, uint32_t columns)
{
    struct mp_events *events = loaded->events;
    if (!read_history(loaded) || !read_process_ends(events) || !read_thread_processes(events))
        return 0;
    uint32_t changing = columns & (MP_SURVIVOR_COLUMNS | 1 << MP_ALLOCATION_END_NS);
    /* Small chunks share the work of unpacking their partition's changes. */
    const struct mp_allocation_ranges *ranges = &loaded->key.entry->ranges.allocations;
    bool is_fetched = changing && ranges->count > MP_PARTITION_IDS / 2 &&
                      mp_partition_open(&loaded->own_partition, &events->reader, loaded->chunk.unpacker,
                                        ranges->first_id / MP_PARTITION_IDS) &&
                      mp_partition_fetch(&loaded->own_partition, changing);
    return is_fetched ? columns : columns & ~changing;
}

static void close_chunk(struct mp_loaded_chunk *loaded)
{
    mp_partition_clear(&loaded->own_partition);
    g_clear_pointer(&loaded->history, g_rc_box_release);
    mp_allocation_chunk_close(&loaded->allocations);
}

const struct mp_chunk_source mp_allocation_source = {
    .table = MP_ALLOCATION_CHUNKS,
    .find = find,
    .load = load,
    .close = close_chunk,
    .earliest_end_ns = earliest_end_ns,
    .detach = detach,
};
