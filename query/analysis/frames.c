#include "query/analysis/frames.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/recurrence.h"
#include "query/analysis/regroup.h"
#include "query/analysis/spans.h"
#include "query/analysis/window.h"
#include "query/text/error.h"

enum { RECENT_FRAMES = 16 };

static struct mp_frame *frame_at(const mp_frames *frames, guint index)
{
    return &g_array_index(frames->rows, struct mp_frame, index);
}

int64_t mp_frame_end_ns(const struct mp_frame *frame)
{
    int64_t end_ns = frame->start_ns;
    mp_add(&end_ns, MAX(frame->duration_ns, 1));
    return end_ns;
}

/* The blocks from the frame at `first` to the end of the last. There must be such a frame. */
static mp_block_cursor *blocks_from(const mp_frames *frames, guint first, GError **error)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, frame_at(frames, first)->start_ns,
                     mp_frame_end_ns(frame_at(frames, frames->rows->len - 1)) - 1);
    return mp_block_cursor_begin(&frames->scope, &filter, error);
}

/* Moves to the next block that lies in a frame, and *index to that frame. Named sets may have gaps. */
static inline bool next_in_frame(mp_block_cursor *blocks, const mp_frames *frames, guint *index)
{
    while (mp_block_cursor_next(blocks)) {
        int64_t alloc_ns = mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS);
        while (*index + 1 < frames->rows->len && alloc_ns >= mp_frame_end_ns(frame_at(frames, *index)))
            ++*index;
        if (alloc_ns >= frame_at(frames, *index)->start_ns)
            return true;
    }
    return false;
}

static void recount(mp_frames *frames, GError **error)
{
    for (guint i = 0; i < frames->rows->len; i++)
        frame_at(frames, i)->allocated = (struct mp_amount){0, 0};
    g_autoptr(mp_block_cursor) blocks = blocks_from(frames, 0, error);
    for (guint index = 0; next_in_frame(blocks, frames, &index);)
        mp_amount_add(&frame_at(frames, index)->allocated, mp_block_amount(blocks));
}

static mp_statement *select_frames(sqlite3 *db, const GString *conditions, GError **error)
{
    return mp_sql_prepare(
        db, error,
        "SELECT frame_set, process_id, frame, start_ns, duration_ns, alloc_bytes, alloc_count"
        " FROM all_frames WHERE 1%s ORDER BY frame_set, process_id, frame",
        conditions->str);
}

mp_statement *mp_stored_frames_begin(const mp_scope *scope, GError **error)
{
    g_autoptr(GString) conditions = g_string_new(NULL);
    mp_where_in(conditions, "process_id", scope->process_ids);
    mp_where_overlapping(conditions, scope->from_ns, scope->to_ns);
    return select_frames(scope->db, conditions, error);
}

mp_statement *mp_stored_frames_of_set(const mp_scope *scope, const char *set, int64_t process_id,
                                      GError **error)
{
    g_autoptr(GString) conditions = g_string_new(NULL);
    mp_sql_append(conditions, " AND frame_set = %Q AND process_id = %lld", set, (long long)process_id);
    mp_where_window(conditions, scope, "start_ns");
    return select_frames(scope->db, conditions, error);
}

bool mp_stored_frames_next(mp_statement *rows, struct mp_stored_frame *stored, GError **error)
{
    if (!mp_sql_next(rows, error))
        return false;
    stored->set = mp_sql_text(rows, 0);
    stored->process_id = sqlite3_column_int64(rows, 1);
    stored->frame = (struct mp_frame){sqlite3_column_int64(rows, 2),
                                      sqlite3_column_int64(rows, 3),
                                      sqlite3_column_int64(rows, 4),
                                      {sqlite3_column_int64(rows, 5), sqlite3_column_int64(rows, 6)}};
    return true;
}

static void read_rows(mp_frames *frames, const char *set, int64_t process_id, GError **error)
{
    g_autoptr(mp_statement) rows = mp_stored_frames_of_set(&frames->scope, set, process_id, error);
    for (struct mp_stored_frame stored; mp_stored_frames_next(rows, &stored, error);)
        g_array_append_val(frames->rows, stored.frame);
}

mp_frames *mp_frames_read(const mp_scope *scope, const char *set, GError **error)
{
    mp_frames *frames = g_new0(mp_frames, 1);
    frames->rows = g_array_new(FALSE, FALSE, sizeof(struct mp_frame));
    long long process_id = mp_frame_process(scope, set ? set : "", error);
    if (set && process_id == 0) {
        g_autofree char *known = mp_frame_set_names(scope->db, error);
        mp_fail(error, "no frame set is named '%s'; the capture has %s", set,
                known ? known : "no named sets");
    }
    frames->process_id = process_id;
    frames->scope = *scope;
    frames->scope.thread_ids = mp_scope_threads_of(scope, process_id, error);
    read_rows(frames, set ? set : "", process_id, error);

    bool omits_threads =
        mp_sql_integer(scope->db, error,
                       "SELECT count(*) FROM threads WHERE process_id = %lld AND id NOT IN (%s)", process_id,
                       frames->scope.thread_ids) > 0;
    if (frames->rows->len > 0 &&
        (omits_threads || scope->pool_ids || mp_scope_splits_pools(scope) || scope->zone_node_ids))
        recount(frames, error);
    frames->is_summarized =
        !set && mp_scope_fits_summary(scope) && !scope->functions && !mp_is_regrouped(scope->db);
    if (*error)
        g_clear_pointer(&frames, mp_frames_free);
    return frames;
}

void mp_frames_free(mp_frames *frames)
{
    if (!frames)
        return;
    g_array_unref(frames->rows);
    g_free(frames->scope.thread_ids);
    g_free(frames);
}

char *mp_frame_set_names(sqlite3 *db, GError **error)
{
    /* Hops from name to name through the primary key, where DISTINCT would read every frame. */
    return mp_sql_string(
        db, error,
        "WITH RECURSIVE sets(name) AS (SELECT '' UNION ALL SELECT (SELECT min(frame_set) FROM"
        " all_frames WHERE frame_set > name) FROM sets WHERE name NOT NULL LIMIT 21)"
        " SELECT group_concat(name, ', ') FROM sets WHERE name > ''");
}

char *mp_frame_sources(const mp_frames *frames, GError **error)
{
    g_autoptr(mp_statement) rows = mp_sql_prepare(
        frames->scope.db, error,
        "SELECT function, first_frame FROM frame_sources WHERE process_id = %lld ORDER BY first_frame",
        (long long)frames->process_id);
    GString *text = g_string_new(NULL);
    while (mp_sql_next(rows, error)) {
        bool is_mark = sqlite3_column_type(rows, 0) == SQLITE_NULL;
        if (text->len && is_mark)
            g_string_append_printf(text, ", and from frame %lld on at ", sqlite3_column_int64(rows, 1));
        else if (text->len)
            g_string_append(text, " or ");
        g_string_append(text, is_mark ? "the program's own marks" : mp_sql_text(rows, 0));
    }
    return g_string_free(text, text->len == 0);
}

mp_scope mp_frame_scope(const mp_frames *frames, const struct mp_frame *frame)
{
    mp_scope scope = frames->scope;
    scope.from_ns = frame->start_ns;
    scope.to_ns = mp_frame_end_ns(frame);
    return scope;
}

mp_scope mp_frames_scope_from(const mp_frames *frames, guint first)
{
    if (first >= frames->rows->len)
        return frames->scope;
    mp_scope scope = mp_frame_scope(frames, frame_at(frames, frames->rows->len - 1));
    scope.from_ns = frame_at(frames, first)->start_ns;
    return scope;
}

guint mp_first_recent_frame(const mp_frames *frames, guint warmup)
{
    return MAX(warmup, frames->rows->len - MIN(frames->rows->len, RECENT_FRAMES));
}

struct presence {
    struct mp_recurrence frames;
    struct mp_amount allocated;
    int64_t pool_id, stack_id, site_id;
};

static int highest_rate_first(const void *left, const void *right)
{
    const struct mp_steady_site *a = left, *b = right;
    return a->count_per_frame != b->count_per_frame ? MP_COMPARE(b->count_per_frame, a->count_per_frame)
                                                    : MP_COMPARE(a->stack_id, b->stack_id);
}

/* By site, from the frame at `first` on. Amounts are added up from `first_added` on. */
static GArray *read_presence(const mp_frames *frames, guint first, guint first_added, GError **error)
{
    GArray *sites = g_array_new(FALSE, TRUE, sizeof(struct presence));
    g_array_set_clear_func(sites, mp_recurrence_clear);
    g_autoptr(mp_block_cursor) blocks = blocks_from(frames, first, error);
    for (guint index = first; next_in_frame(blocks, frames, &index);) {
        struct presence *site = MP_BLOCK_SITE_SLOT(blocks, sites, struct presence);
        if (site->frames.count == 0) {
            site->pool_id = blocks->account->pool_id;
            site->stack_id = blocks->account->stack_id;
            site->site_id = blocks->account->site_id;
        }
        mp_recurrence_add(&site->frames, index);
        if (index >= first_added)
            mp_amount_add(&site->allocated, mp_block_amount(blocks));
    }
    return sites;
}

GArray *mp_steady_sites(const mp_frames *frames, guint warmup, GError **error)
{
    g_autoptr(GArray) steady = g_array_new(FALSE, FALSE, sizeof(struct mp_steady_site));
    guint count = frames->rows->len;
    if (warmup >= count)
        return g_steal_pointer(&steady);
    guint recent = count - mp_first_recent_frame(frames, warmup);
    /* Where the streaks can vouch for the earlier frames, only the recent ones are read. */
    guint first = frames->is_summarized ? count - recent : warmup;
    g_autoptr(GArray) sites = read_presence(frames, first, count - recent, error);
    g_autoptr(mp_statement) streak = mp_sql_prepare(
        frames->scope.db, error, "SELECT 1 FROM site_totals WHERE id = ? AND streak_first_frame <= %lld",
        (long long)frame_at(frames, warmup)->number);
    for (guint i = 0; i < sites->len && !*error; i++) {
        const struct presence *site = &g_array_index(sites, struct presence, i);
        if (site->frames.count < count - first)
            continue;
        sqlite3_reset(streak);
        sqlite3_bind_int64(streak, 1, site->site_id);
        if (first > warmup && !mp_sql_next(streak, error))
            continue;
        struct mp_steady_site row = {site->pool_id, site->stack_id, mp_share(site->allocated.count, recent),
                                     mp_share(site->allocated.bytes, recent)};
        g_array_append_val(steady, row);
    }
    g_array_sort(steady, highest_rate_first);
    return *error ? NULL : g_steal_pointer(&steady);
}

static int most_blocks_first(const void *left, const void *right)
{
    const struct mp_recurring_site *a = left, *b = right;
    return a->allocated.count != b->allocated.count ? MP_COMPARE(b->allocated.count, a->allocated.count)
                                                    : MP_COMPARE(a->stack_id, b->stack_id);
}

GArray *mp_recurring_sites(const mp_frames *frames, guint warmup, GError **error)
{
    g_autoptr(GArray) recurring = g_array_new(FALSE, FALSE, sizeof(struct mp_recurring_site));
    if (warmup >= frames->rows->len)
        return g_steal_pointer(&recurring);
    guint count = frames->rows->len - warmup;
    g_autoptr(GArray) sites = read_presence(frames, warmup, warmup, error);
    for (guint i = 0; i < sites->len; i++) {
        struct presence *site = &g_array_index(sites, struct presence, i);
        struct mp_recurring_site row = {site->pool_id, site->stack_id,
                                        mp_recurrence_period(&site->frames, count), site->frames.count,
                                        site->allocated};
        if (row.period || (row.frame_count > count / 2 && row.frame_count < count))
            g_array_append_val(recurring, row);
    }
    g_array_sort(recurring, most_blocks_first);
    return *error ? NULL : g_steal_pointer(&recurring);
}
