#include "core/store/events.h"
#include "core/store/format2.h"

enum {
    CACHED_CHUNKS = 16,
    LOOKUP_CHUNKS = 4, /* a scan of more chunks than this is unlikely to be repeated, and is not cached */
    LEAST_ROWS_AHEAD = 8192, /* fewer are unpacked sooner than another thread wakes */
};

struct mp_scan {
    struct mp_events *events;
    const struct mp_chunk_source *source;
    struct mp_filter filter;
    GArray *candidates;
    guint next_candidate; /* to enter */
    guint ahead_count;    /* of the candidates from that on, which read_ahead has */
    struct mp_loaded_chunk *current;
    uint32_t asked_columns; /* of the last chunk */
    struct mp_read_ahead *read_ahead;
    uint32_t *rows;
    GError *error;
};

struct mp_filter mp_filter_all(void)
{
    struct mp_filter filter = {.as_of_ns = MP_NEVER_NS, .changing_ns = {0, UINT64_MAX}};
    for (int column = 0; column < MP_MAX_COLUMNS; column++)
        filter.ranges[column] = (struct mp_range){0, UINT64_MAX};
    return filter;
}

void mp_filter_narrow(struct mp_filter *filter, int column, uint64_t min, uint64_t max)
{
    struct mp_range *range = &filter->ranges[column];
    range->min = MAX(range->min, min);
    range->max = MIN(range->max, max);
}

void mp_filter_live_at(struct mp_filter *filter, uint64_t time_ns)
{
    filter->as_of_ns = time_ns = MIN(time_ns, MP_NEVER_NS - 1);
    mp_filter_narrow(filter, MP_ALLOCATION_ALLOC_NS, 0, time_ns);
    mp_filter_narrow(filter, MP_ALLOCATION_END_NS, time_ns + 1, UINT64_MAX);
}

static bool is_impossible(const struct mp_filter *filter)
{
    for (int column = 0; column < MP_MAX_COLUMNS; column++)
        if (filter->ranges[column].min > filter->ranges[column].max)
            return true;
    return false;
}

static void free_if_unused(struct mp_loaded_chunk *loaded)
{
    if (loaded->users > 0 || loaded->cached)
        return;
    loaded->source->close(loaded);
    for (size_t i = 0; i < G_N_ELEMENTS(loaded->blobs); i++)
        g_free(loaded->blobs[i]);
    g_free(loaded);
}

static void trim_cache(struct mp_events *events, guint length)
{
    while (events->cache.length > length) {
        struct mp_loaded_chunk *oldest = g_queue_pop_tail(&events->cache);
        oldest->cached = false;
        free_if_unused(oldest);
    }
}

static void forget_version(struct mp_events *events)
{
    trim_cache(events, 0);
    mp_partition_clear(&events->partition);
    for (int table = 0; table < MP_CHUNK_TABLES; table++)
        g_clear_pointer(&events->entries[table], g_array_unref);
    g_clear_pointer(&events->thread_processes, g_hash_table_destroy);
    g_clear_pointer(&events->process_ends, g_hash_table_destroy);
}

struct mp_events *mp_events_new(sqlite3 *db)
{
    struct mp_events *events = g_new0(struct mp_events, 1);
    mp_statements_init(&events->statements, db);
    return events;
}

void mp_events_free(struct mp_events *events)
{
    forget_version(events);
    g_clear_pointer(&events->read_ahead, mp_read_ahead_free);
    g_clear_pointer(&events->unpacker, mp_unpacker_free);
    mp_statements_clear(&events->statements);
    g_free(events);
}

sqlite3 *mp_events_db(const struct mp_events *events)
{
    return events->statements.db;
}

bool mp_events_take_dropped(struct mp_events *events, uint64_t *dropped_before_ns)
{
    bool touched = events->touched_dropped;
    events->touched_dropped = false;
    *dropped_before_ns = events->dropped_before_ns;
    return touched;
}

unsigned mp_events_version(const struct mp_events *events)
{
    return events->version;
}

static void begin_snapshot(struct mp_events *events)
{
    struct mp_statements *statements = &events->statements;
    events->snapshot = MP_BIND(
        statements,
        "SELECT dropped_before_ns, EXISTS (SELECT 1 FROM problem_counts WHERE id = ?) FROM capture_info",
        MP_DROPPED_UNFREED_PROBLEM_ID);
    if (!mp_statements_step(statements, events->snapshot)) {
        mp_statements_fail(statements, SQLITE_CORRUPT, "the capture is damaged: capture_info is empty");
        return;
    }
    events->dropped_before_ns = sqlite3_column_int64(events->snapshot, 0);
    events->has_dropped_unfreed = sqlite3_column_int(events->snapshot, 1);
    unsigned version = 0;
    sqlite3_file_control(statements->db, "main", SQLITE_FCNTL_DATA_VERSION, &version);
    if (version != events->version)
        forget_version(events);
    events->version = version;
    events->reader =
        (struct mp_chunk_reader){statements, mp_is_format_2(statements), events->dropped_before_ns > 0};
}

/* Moves what has gone wrong since the last call to the scan. */
static bool check(struct mp_scan *scan)
{
    struct mp_statements *statements = &scan->events->statements;
    if (scan->current && scan->current->chunk.damaged)
        mp_statements_fail(statements, SQLITE_CORRUPT,
                           "the capture is damaged: a chunk of events is unreadable");
    mp_statements_check(statements, scan->error ? NULL : &scan->error);
    return !scan->error;
}

static bool can_match_dropped(const struct mp_events *events, const struct mp_chunk_source *source,
                              struct mp_filter filter)
{
    /* Such a block ended with its process, and has no free. */
    if (events->has_dropped_unfreed && !filter.is_for_running_processes &&
        source->table == MP_ALLOCATION_CHUNKS && filter.ranges[MP_ALLOCATION_FREE_NS].max >= MP_NEVER_NS)
        filter.ranges[MP_ALLOCATION_FREE_NS].min = 0;
    return source->earliest_end_ns(&filter) < events->dropped_before_ns;
}

static struct mp_scan *new_scan(struct mp_events *events, const struct mp_chunk_source *source,
                                const struct mp_filter *filter)
{
    if (!events->unpacker)
        events->unpacker = mp_unpacker_new();
    struct mp_scan *scan = g_new(struct mp_scan, 1);
    *scan = (struct mp_scan){
        .events = events,
        .source = source,
        .filter = *filter,
        .candidates = g_array_new(false, false, sizeof(struct mp_candidate)),
        .rows = mp_unpacker_borrow(events->unpacker),
    };
    if (events->open_scans++ == 0)
        begin_snapshot(events);
    if (!events->statements.error && !is_impossible(filter)) {
        events->touched_dropped |= can_match_dropped(events, source, *filter);
        GArray **entries = &events->entries[source->table];
        if (!*entries)
            *entries = mp_chunk_read_entries(&events->reader, source->table);
        if (*entries)
            source->find(events, *entries, filter, scan->candidates);
    }
    check(scan);
    return scan;
}

struct mp_scan *mp_scan_allocations(struct mp_events *events, const struct mp_filter *filter)
{
    return new_scan(events, &mp_allocation_source, filter);
}

struct mp_scan *mp_scan_zones(struct mp_events *events, const struct mp_filter *filter)
{
    struct mp_filter with_node = *filter;
    mp_filter_narrow(&with_node, MP_ZONE_NODE_ID, 1, UINT64_MAX);
    return new_scan(events, &mp_zone_source, &with_node);
}

struct mp_scan *mp_scan_zones_and_suspensions(struct mp_events *events, const struct mp_filter *filter)
{
    return new_scan(events, &mp_zone_source, filter);
}

static struct mp_loaded_chunk *find_cached(struct mp_scan *scan, struct mp_candidate key)
{
    GQueue *cache = &scan->events->cache;
    for (GList *link = cache->head; link; link = link->next) {
        struct mp_loaded_chunk *loaded = link->data;
        if (loaded->key.entry == key.entry && loaded->key.as_of_ns == key.as_of_ns &&
            loaded->key.survivors_only == key.survivors_only && !loaded->chunk.damaged) {
            g_queue_unlink(cache, link);
            g_queue_push_head_link(cache, link);
            return loaded;
        }
    }
    return NULL;
}

static struct mp_loaded_chunk *load(struct mp_scan *scan, struct mp_candidate key,
                                    struct mp_unpacker *unpacker)
{
    struct mp_loaded_chunk *loaded = g_new0(struct mp_loaded_chunk, 1);
    loaded->events = scan->events;
    loaded->source = scan->source;
    loaded->key = key;
    if (!scan->source->load(loaded, unpacker)) {
        loaded->chunk.damaged = true;
    } else if (scan->candidates->len <= LOOKUP_CHUNKS && !scan->filter.is_read_once) {
        loaded->cached = true;
        g_queue_push_head(&scan->events->cache, loaded);
        trim_cache(scan->events, CACHED_CHUNKS);
    }
    return loaded;
}

static void leave_chunk(struct mp_scan *scan)
{
    if (scan->current) {
        scan->asked_columns = scan->current->chunk.asked_columns;
        scan->current->users--;
        free_if_unused(g_steal_pointer(&scan->current));
    }
}

static struct mp_loaded_chunk *take_ahead(struct mp_scan *scan)
{
    scan->ahead_count--;
    return (struct mp_loaded_chunk *)mp_read_ahead_take(scan->read_ahead);
}

static void enter_next_chunk(struct mp_scan *scan)
{
    struct mp_candidate key = g_array_index(scan->candidates, struct mp_candidate, scan->next_candidate++);
    struct mp_loaded_chunk *loaded = scan->ahead_count > 0 ? take_ahead(scan) : find_cached(scan, key);
    scan->current = loaded ? loaded : load(scan, key, scan->events->unpacker);
    scan->current->users++;
}

/* Hands out one more chunk, if that pays. It will most likely be asked for the same columns as the last. */
static bool read_ahead(struct mp_scan *scan)
{
    guint index = scan->next_candidate + scan->ahead_count;
    if (!scan->asked_columns || scan->candidates->len <= LOOKUP_CHUNKS || index == scan->candidates->len)
        return false;
    struct mp_candidate key = g_array_index(scan->candidates, struct mp_candidate, index);
    if (key.rows < LEAST_ROWS_AHEAD && scan->ahead_count == 0)
        return false;
    if (!scan->read_ahead)
        scan->read_ahead =
            scan->events->read_ahead ? g_steal_pointer(&scan->events->read_ahead) : mp_read_ahead_new();
    struct mp_unpacker *unpacker = scan->read_ahead ? mp_read_ahead_unpacker(scan->read_ahead) : NULL;
    if (!unpacker)
        return false;
    struct mp_loaded_chunk *loaded = load(scan, key, unpacker);
    uint32_t columns = loaded->chunk.damaged ? 0 : scan->asked_columns;
    if (columns && scan->source->detach)
        columns = scan->source->detach(loaded, columns);
    mp_read_ahead_add(scan->read_ahead, &loaded->chunk, columns);
    scan->ahead_count++;
    return true;
}

/* Leaves the threads to the next scan. The current chunk may use one of their unpackers, so leave it first.
 */
static void stop_reading_ahead(struct mp_scan *scan)
{
    while (scan->ahead_count > 0)
        free_if_unused(take_ahead(scan));
    if (scan->read_ahead) {
        g_clear_pointer(&scan->events->read_ahead, mp_read_ahead_free);
        scan->events->read_ahead = scan->read_ahead;
    }
}

bool mp_scan_next(struct mp_scan *scan, struct mp_selection *found)
{
    while (!scan->error && scan->next_candidate < scan->candidates->len) {
        leave_chunk(scan);
        enter_next_chunk(scan);
        while (read_ahead(scan)) {
        }
        if (!check(scan))
            break;
        *found = (struct mp_selection){mp_chunk_select(&scan->current->chunk, &scan->filter, scan->rows),
                                       scan->rows};
        if (check(scan) && found->count > 0)
            return true;
    }
    return false;
}

const uint64_t *mp_scan_column(struct mp_scan *scan, int column)
{
    bool is_new = !scan->current->chunk.columns[column].values;
    const uint64_t *values = mp_chunk_column(&scan->current->chunk, column);
    if (is_new)
        check(scan);
    return values;
}

void mp_scan_drop_column(struct mp_scan *scan, int column)
{
    struct mp_chunk *chunk = &scan->current->chunk;
    if (!scan->current->cached && scan->current->users == 1)
        mp_unpacker_return(chunk->unpacker, g_steal_pointer(&chunk->columns[column].values));
}

const struct mp_history *mp_scan_history(struct mp_scan *scan)
{
    const struct mp_history *history = mp_allocation_history(scan->current);
    check(scan);
    return history;
}

static struct mp_text zone_text(struct mp_scan *scan, int column, uint32_t row)
{
    struct mp_text text = mp_zone_chunk_text(&scan->current->zones, column, row);
    check(scan);
    return text;
}

struct mp_text mp_scan_zone_name(struct mp_scan *scan, uint32_t row)
{
    return zone_text(scan, MP_ZONE_NAME_END, row);
}

struct mp_text mp_scan_zone_text(struct mp_scan *scan, uint32_t row)
{
    return zone_text(scan, MP_ZONE_TEXT_END, row);
}

struct mp_text mp_scan_zone_fiber_name(struct mp_scan *scan, uint32_t row)
{
    return zone_text(scan, MP_ZONE_FIBER_NAME_END, row);
}

const GError *mp_scan_error(const struct mp_scan *scan)
{
    return scan->error;
}

bool mp_scan_finish(struct mp_scan *scan, GError **error)
{
    struct mp_events *events = scan->events;
    bool succeeded = !scan->error;
    if (!succeeded)
        g_propagate_error(error, scan->error);
    leave_chunk(scan);
    stop_reading_ahead(scan);
    if (--events->open_scans == 0)
        sqlite3_reset(events->snapshot);
    mp_unpacker_return(events->unpacker, scan->rows);
    g_array_unref(scan->candidates);
    g_free(scan);
    return succeeded;
}
