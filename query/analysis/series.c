#include "query/analysis/series.h"

#include "query/analysis/numbers.h"

enum column { KEY, OWNER_NAME, PID, THREAD_ID, CONTEXT_ID, START_NS, VALUE, ID, DEPTH, NAME, COLOR };

/* VALUE is a duration, except in plots. The key of a new row is nearly always above all earlier ones. */
static const struct {
    const char *table, *key, *columns;
} sources[MP_SERIES_KINDS] = {
    [MP_SERIES_GPU] =
        {"gpu_zone_times", "id",
         "(SELECT c.name FROM gpu_contexts c WHERE c.id = context_id), 0, thread_id, context_id,"
         " start_ns, duration_ns, id, depth, name, coalesce(color, -1)"},
    [MP_SERIES_FRAMES] = {"all_frames", "start_ns + duration_ns",
                          "frame_set, (SELECT pid FROM processes WHERE id = process_id), 0, process_id,"
                          " start_ns, duration_ns, frame, 0, '', -1"},
    [MP_SERIES_MESSAGES] =
        {"messages", "rowid",
         "'', 0, 0, 0, time_ns, 0, rowid, 0, substr(coalesce(nullif(text, ''), kind), 1, 500),"
         " coalesce(color, -1)"},
    [MP_SERIES_PLOTS] = {"plots", "rowid", "name, pid, 0, 0, time_ns, value"},
};

static guint hash_owner(gconstpointer key)
{
    const struct mp_series_owner *owner = key;
    return g_str_hash(owner->name) + (guint)owner->pid + (guint)owner->thread_id * 31 +
           (guint)owner->context_id;
}

static gboolean same_owner(gconstpointer a, gconstpointer b)
{
    const struct mp_series_owner *first = a, *second = b;
    return first->pid == second->pid && first->thread_id == second->thread_id &&
           first->context_id == second->context_id && g_str_equal(first->name, second->name);
}

static void free_owner(gpointer data)
{
    struct mp_series_owner *owner = data;
    g_free((char *)owner->name);
    g_array_unref(owner->values);
    g_free(owner);
}

mp_series *mp_series_new(enum mp_series_kind kind)
{
    mp_series *series = g_new0(mp_series, 1);
    series->kind = kind;
    series->owners = g_ptr_array_new_with_free_func(free_owner);
    series->known_owners = g_hash_table_new(hash_owner, same_owner);
    series->lanes = mp_lane_set_new();
    series->labels = mp_labels_new();
    series->last_key = INT64_MIN;
    return series;
}

void mp_series_free(mp_series *series)
{
    g_hash_table_unref(series->known_owners);
    g_ptr_array_unref(series->owners);
    mp_lane_set_free(series->lanes);
    mp_labels_free(series->labels);
    g_free(series);
}

/* The owners stay, and with them their ids. */
static void forget_rows(mp_series *series)
{
    for (guint i = 0; i < series->owners->len; i++) {
        struct mp_series_owner *owner = series->owners->pdata[i];
        owner->count = 0;
        g_array_set_size(owner->values, 0);
    }
    mp_lane_set_free(series->lanes);
    series->lanes = mp_lane_set_new();
    series->rows = 0;
    series->last_key = INT64_MIN;
}

static struct mp_series_owner *find_owner(mp_series *series, mp_statement *row)
{
    struct mp_series_owner wanted = {.name = mp_sql_text(row, OWNER_NAME),
                                     .pid = sqlite3_column_int64(row, PID),
                                     .thread_id = sqlite3_column_int64(row, THREAD_ID),
                                     .context_id = sqlite3_column_int64(row, CONTEXT_ID),
                                     .first_ns = sqlite3_column_int64(row, START_NS)};
    struct mp_series_owner *owner = g_hash_table_lookup(series->known_owners, &wanted);
    if (!owner) {
        owner = g_memdup2(&wanted, sizeof wanted);
        owner->name = g_strdup(wanted.name);
        owner->id = series->owners->len;
        owner->values = g_array_new(FALSE, FALSE, sizeof(struct mp_plot_value));
        g_ptr_array_add(series->owners, owner);
        g_hash_table_add(series->known_owners, owner);
    }
    return owner;
}

/* Spans and plot values both begin with their time. */
static gint compare_times(gconstpointer a, gconstpointer b)
{
    return MP_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void append(GArray *items, const void *item, GHashTable *unsorted)
{
    guint size = g_array_get_element_size(items);
    if (items->len > 0 && compare_times(items->data + (gsize)(items->len - 1) * size, item) > 0)
        g_hash_table_add(unsorted, items);
    g_array_append_vals(items, item, 1);
}

static void add_row(mp_series *series, mp_statement *row, GHashTable *unsorted)
{
    struct mp_series_owner *owner = find_owner(series, row);
    int64_t start_ns = sqlite3_column_int64(row, START_NS);
    owner->count++;
    if (series->kind == MP_SERIES_PLOTS) {
        if (sqlite3_column_type(row, VALUE) != SQLITE_NULL)
            append(owner->values, &(struct mp_plot_value){start_ns, sqlite3_column_double(row, VALUE)},
                   unsorted);
        return;
    }
    int64_t duration_ns = sqlite3_column_int64(row, VALUE), depth = sqlite3_column_int64(row, DEPTH);
    struct mp_time_span span = {
        .start_ns = start_ns,
        .end_ns = (int64_t)((uint64_t)start_ns + (uint64_t)duration_ns),
        .busy_ns = duration_ns,
        .id = sqlite3_column_int64(row, ID),
        .count = 1,
        .label =
            mp_labels_intern(series->labels, mp_sql_text(row, NAME), -1, sqlite3_column_int64(row, COLOR)),
    };
    owner->deepest = MAX(owner->deepest, depth);
    append(mp_lane_set_get(series->lanes, owner->id, depth)->spans, &span, unsorted);
}

static void read_new_rows(mp_series *series, sqlite3 *db, GError **error)
{
    const char *key = sources[series->kind].key;
    g_autoptr(GHashTable) unsorted = g_hash_table_new(NULL, NULL);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error, "SELECT %s, %s FROM %s WHERE %s > %lld", key, sources[series->kind].columns,
                       sources[series->kind].table, key, (long long)series->last_key);
    for (; mp_sql_next(row, error); series->rows++) {
        int64_t row_key = sqlite3_column_int64(row, KEY);
        series->last_key = MAX(series->last_key, row_key);
        add_row(series, row, unsorted);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, unsorted);
    for (gpointer items; g_hash_table_iter_next(&iterator, &items, NULL);)
        g_array_sort(items, compare_times);
}

void mp_series_update(mp_series *series, sqlite3 *db, GError **error)
{
    int64_t rows = mp_sql_integer(db, error, "SELECT count(*) FROM %s", sources[series->kind].table);
    if (series->rows < rows)
        read_new_rows(series, db, error);
    /* A row came late with a low key, or old rows were dropped. */
    if (series->rows != rows && !*error) {
        forget_rows(series);
        read_new_rows(series, db, error);
    }
}
