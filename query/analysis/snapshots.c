#include "query/analysis/snapshots.h"

#include <string.h>

#include "query/analysis/capture_facts.h"
#include "query/analysis/processes.h"
#include "query/text/error.h"
#include "query/text/units.h"

enum { LISTED_NAMES = 20, LISTED_NOTES = 3 };

static void clear_snapshot(void *data)
{
    struct mp_snapshot_info *snapshot = data;
    g_free(snapshot->name);
    g_free(snapshot->cause);
    g_free(snapshot->program);
    g_free(snapshot->skipped);
    g_free(snapshot->unknown_reason);
}

GArray *mp_snapshots_read(sqlite3 *db, const char *process_ids, GError **error)
{
    GArray *snapshots = g_array_new(FALSE, FALSE, sizeof(struct mp_snapshot_info));
    g_array_set_clear_func(snapshots, clear_snapshot);
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "process_id", process_ids);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error,
        "SELECT s.id, process_id, s.pid, snapshot, cause, " MP_PROGRAM_SQL ","
        " skipped, unknown_reason, time_ns, pause_ns, max(coalesce(end_ns, duration_ns) - time_ns, 0),"
        " last_allocation_id, bytes, blocks, lost_bytes, lost_blocks, cause IN ('signal', 'exit', 'stop'), "
        "is_final,"
        " start_ns, leak_scan IS NULL, end_ns IS NULL AND state = 'running', unknown_bytes,"
        " blocks = 0 OR EXISTS (SELECT 1 FROM holder_nodes WHERE snapshot_id = s.id), ending NOT NULL,"
        " ending IN ('exit', 'exec') AND cause != 'exit' AND end_ns < (SELECT max(time_ns) FROM snapshots"
        "  WHERE skipped IS NULL AND cause NOT IN ('signal', 'exit'))"
        " FROM (SELECT state, duration_ns FROM capture) CROSS JOIN snapshots s LEFT JOIN processes p ON p.id "
        "= process_id WHERE 1%s"
        " ORDER BY time_ns, s.id",
        chosen->str);
    while (mp_sql_next(row, error)) {
        struct mp_snapshot_info snapshot = {
            .id = sqlite3_column_int64(row, 0),
            .process_id = sqlite3_column_int64(row, 1),
            .pid = sqlite3_column_int64(row, 2),
            .name = g_strdup(mp_sql_text(row, 3)),
            .cause = g_strdup(mp_sql_text(row, 4)),
            .program = g_path_get_basename(mp_sql_text(row, 5)),
            .skipped = g_strdup((const char *)sqlite3_column_text(row, 6)),
            .unknown_reason = g_strdup((const char *)sqlite3_column_text(row, 7)),
            .time_ns = sqlite3_column_int64(row, 8),
            .pause_ns = sqlite3_column_int64(row, 9),
            .age_ns = sqlite3_column_int64(row, 10),
            .last_allocation_id = sqlite3_column_int64(row, 11),
            .heap = {sqlite3_column_int64(row, 12), sqlite3_column_int64(row, 13)},
            .lost = {sqlite3_column_int64(row, 14), sqlite3_column_int64(row, 15)},
            .unknown_bytes = sqlite3_column_int64(row, 21),
            .has_holders = sqlite3_column_int(row, 22),
            .is_ending = sqlite3_column_int(row, 16),
            .is_final = sqlite3_column_int(row, 17),
            .process_start_ns = sqlite3_column_int64(row, 18),
            .process_is_open = sqlite3_column_int(row, 19),
            .process_is_alive = sqlite3_column_int(row, 20),
            .process_has_ended = sqlite3_column_int(row, 23),
            .is_outdated = sqlite3_column_int(row, 24),
        };
        g_array_append_val(snapshots, snapshot);
    }
    return snapshots;
}

static const struct mp_snapshot_info *snapshot_at(const GArray *snapshots, guint i)
{
    return &g_array_index(snapshots, struct mp_snapshot_info, i);
}

/* What the user typed for a snapshot. */
struct wanted_name {
    const char *name; /* NULL for any */
    size_t length;
    guint64 use; /* from 1; 0 for the last */
};

static bool is_wanted(const struct mp_snapshot_info *snapshot, struct wanted_name wanted)
{
    return !wanted.name || (strlen(snapshot->name) == wanted.length &&
                            memcmp(snapshot->name, wanted.name, wanted.length) == 0);
}

void mp_snapshots_require_countable(sqlite3 *db, const char *numbered, GError **error)
{
    if (mp_sql_integer(db, error, "SELECT 1 FROM problem_counts WHERE kind = 'dropped_snapshots'"))
        mp_fail(error, "old snapshots were dropped, so '%s' cannot be counted; give each a name of its own",
                numbered);
}

/* A name that the capture has is taken as it is, even if it looks like one of the special forms. */
static struct wanted_name parse_name(sqlite3 *db, const GArray *snapshots, const char *text,
                                     const char *word_for_any, GError **error)
{
    struct wanted_name wanted = {text, text ? strlen(text) : 0, 0};
    for (guint i = 0; i < snapshots->len; i++)
        if (is_wanted(snapshot_at(snapshots, i), wanted))
            return wanted;
    if (!text || g_str_equal(text, word_for_any))
        return (struct wanted_name){0};
    const char *sign = strrchr(text, '#');
    if (sign && g_ascii_string_to_unsigned(sign + 1, 10, 1, G_MAXUINT, &wanted.use, NULL)) {
        wanted.length = (size_t)(sign - text);
        mp_snapshots_require_countable(db, text, error);
    }
    return wanted;
}

/* What one process has of a wanted name. */
struct snapshot_match {
    const struct mp_snapshot_info *taken;
    const struct mp_snapshot_info *skipped; /* the last, if it came after `taken` */
    guint64 uses;
};

static struct snapshot_match match_name(const GPtrArray *of_process, struct wanted_name wanted,
                                        const struct mp_snapshot_info *end)
{
    struct snapshot_match match = {0};
    for (guint i = 0; i < of_process->len && of_process->pdata[i] != end; i++) {
        const struct mp_snapshot_info *snapshot = of_process->pdata[i];
        if (!is_wanted(snapshot, wanted) || (wanted.use && ++match.uses != wanted.use))
            continue;
        match.skipped = snapshot->skipped ? snapshot : NULL;
        match.taken = snapshot->skipped ? match.taken : snapshot;
    }
    return match;
}

/* A GPtrArray for each process, with its snapshots. */
static GPtrArray *split_by_process(const GArray *snapshots)
{
    GPtrArray *lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < snapshots->len; i++) {
        struct mp_snapshot_info *snapshot = &g_array_index(snapshots, struct mp_snapshot_info, i);
        GPtrArray *list = g_hash_table_lookup(by_id, &snapshot->process_id);
        if (!list) {
            g_ptr_array_add(lists, list = g_ptr_array_new());
            g_hash_table_insert(by_id, &snapshot->process_id, list);
        }
        g_ptr_array_add(list, snapshot);
    }
    return lists;
}

static void note_skipped(const mp_snapshot_choice *choice, const struct mp_snapshot_info *snapshot)
{
    if (snapshot)
        g_ptr_array_add(choice->notes,
                        g_strdup_printf("snapshot '%s' of pid %" G_GINT64_FORMAT " at %s was skipped: %s",
                                        snapshot->name, snapshot->pid, mp_duration(snapshot->time_ns).text,
                                        snapshot->skipped));
}

static void shorten_notes(GPtrArray *notes)
{
    if (notes->len <= LISTED_NOTES + 1)
        return;
    guint more = notes->len - LISTED_NOTES;
    g_ptr_array_set_size(notes, LISTED_NOTES);
    g_ptr_array_add(notes, g_strdup_printf("and %u more like that (SELECT * FROM snapshots)", more));
}

static int most_telling_first(const void *left, const void *right)
{
    const struct mp_snapshot_pair *a = left, *b = right;
    if (a->now->is_outdated != b->now->is_outdated)
        return a->now->is_outdated - b->now->is_outdated;
    return MP_COMPARE(b->now->heap.bytes, a->now->heap.bytes);
}

/* An older snapshot of a name never stands for a later one that was skipped: that was not what was asked. */
static const struct mp_snapshot_info *settle(const mp_snapshot_choice *choice, struct snapshot_match match,
                                             struct wanted_name wanted)
{
    note_skipped(choice, match.skipped);
    return match.skipped && wanted.name ? NULL : match.taken;
}

static bool needs_stand_in(const struct mp_snapshot_info *snapshot)
{
    return snapshot->process_is_open || (snapshot->is_final && !snapshot->is_ending);
}

static mp_snapshot_choice *choose(const mp_scope *scope, const char *name, bool only_stand_ins,
                                  GError **error)
{
    mp_snapshot_choice *choice = g_new(mp_snapshot_choice, 1);
    *choice = (mp_snapshot_choice){.pairs = g_array_new(FALSE, FALSE, sizeof(struct mp_snapshot_pair)),
                                   .notes = g_ptr_array_new_with_free_func(g_free),
                                   .all = mp_snapshots_read(scope->db, scope->process_ids, error)};
    struct wanted_name wanted = parse_name(scope->db, choice->all, name, "latest", error);
    g_autoptr(GPtrArray) processes = split_by_process(choice->all);
    for (guint i = 0; i < processes->len; i++) {
        const GPtrArray *of_process = processes->pdata[i];
        struct snapshot_match match = match_name(of_process, wanted, NULL);
        if (only_stand_ins && !needs_stand_in(match.taken ? match.taken : of_process->pdata[0]))
            continue;
        struct mp_snapshot_pair pair = {settle(choice, match, wanted), NULL};
        g_array_append_vals(choice->pairs, &pair, pair.now != NULL);
    }
    g_array_sort(choice->pairs, most_telling_first);
    return choice;
}

/* "'1', 'loaded'": the last few, or NULL. */
static char *list_names(const GArray *snapshots)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = snapshots->len; i-- > 0 && g_hash_table_size(seen) <= LISTED_NAMES;) {
        const struct mp_snapshot_info *snapshot = snapshot_at(snapshots, i);
        if (snapshot->skipped || !g_hash_table_add(seen, snapshot->name))
            continue;
        g_autofree char *item = g_hash_table_size(seen) > LISTED_NAMES
                                    ? g_strdup("…, ")
                                    : g_strdup_printf("'%.60s'%s", snapshot->name, names->len ? ", " : "");
        g_string_prepend(names, item);
    }
    return names->len > 0 ? g_strdup(names->str) : NULL;
}

char *mp_snapshot_advice(const mp_scope *scope, GError **error)
{
    if (mp_capture_facts_read(scope->db, error).state == MP_CAPTURE_RUNNING)
        return g_strdup_printf("take one with `memprof snapshot %s`", mp_capture_path(scope->capture));
    return g_strdup_printf("%srecord again with %s--snapshot-every TIME, or run"
                           " `memprof snapshot FILE` while the program runs",
                           mp_sql_integer(scope->db, error, "PRAGMA user_version") == 2
                               ? "its format, 2, is older than snapshots; "
                               : "",
                           mp_command_signal(scope->db, error) ? "" : "--snapshot-at-exit or ");
}

/* The most that any process has of the name before a #. */
static guint64 count_uses(const GArray *snapshots, const char *text, const char *sign)
{
    struct wanted_name wanted = {text, (size_t)(sign - text), G_MAXUINT64};
    g_autoptr(GPtrArray) processes = split_by_process(snapshots);
    guint64 most = 0;
    for (guint i = 0; i < processes->len; i++)
        most = MAX(most, match_name(processes->pdata[i], wanted, NULL).uses);
    return most;
}

static void fail_without(const mp_scope *scope, const mp_snapshot_choice *choice, const char *name,
                         const char *which, GError **error)
{
    g_autofree char *names = list_names(choice->all);
    g_autofree char *advice = mp_snapshot_advice(scope, error);
    const char *whose = scope->process_ids ? " of that process" : "";
    const char *sign = name ? strrchr(name, '#') : NULL;
    guint64 uses = sign ? count_uses(choice->all, name, sign) : 0;
    if (choice->notes->len > 0)
        mp_fail(error, "%s", (const char *)choice->notes->pdata[0]);
    else if (uses > 0)
        mp_fail(error, "no %ssnapshot%s matches '%s'; the capture has '%.*s' #1 to #%" G_GUINT64_FORMAT,
                which, whose, name, (int)(sign - name), name, uses);
    else if (names)
        mp_fail(error, "no %ssnapshot%s matches '%s'; the capture has %s", which, whose, name, names);
    else
        mp_fail(error, "%s has no snapshot%s: %s", mp_capture_path(scope->capture), whose, advice);
}

/* A process that was there at the earlier moment, and has no snapshot of it, cannot be compared. */
static void add_earlier(const mp_scope *scope, mp_snapshot_choice *choice, GError **error)
{
    struct wanted_name wanted = parse_name(scope->db, choice->all, scope->since, "previous", error);
    g_autoptr(GPtrArray) processes = split_by_process(choice->all);
    g_autoptr(GHashTable) lists = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < processes->len; i++) {
        GPtrArray *list = processes->pdata[i];
        g_hash_table_insert(lists, &((struct mp_snapshot_info *)list->pdata[0])->process_id, list);
    }
    int64_t moment_ns = -1;
    for (guint i = 0; i < choice->pairs->len; i++) {
        struct mp_snapshot_pair *pair = &g_array_index(choice->pairs, struct mp_snapshot_pair, i);
        const GPtrArray *list = g_hash_table_lookup(lists, &pair->now->process_id);
        pair->before = settle(choice, match_name(list, wanted, pair->now), wanted);
        moment_ns = pair->before ? MAX(moment_ns, pair->before->time_ns) : moment_ns;
    }
    if (moment_ns < 0)
        fail_without(scope, choice, scope->since, "earlier ", error);
    for (guint i = choice->pairs->len; i-- > 0;) {
        const struct mp_snapshot_pair *pair = mp_snapshot_pair_at(choice, i);
        if (pair->before || pair->now->process_start_ns > moment_ns)
            continue;
        g_ptr_array_add(choice->notes, g_strdup_printf("pid %" G_GINT64_FORMAT
                                                       " is left out: it has no earlier snapshot '%s'",
                                                       pair->now->pid, scope->since));
        g_array_remove_index(choice->pairs, i);
    }
}

mp_snapshot_choice *mp_snapshots_choose(const mp_scope *scope, GError **error)
{
    g_autoptr(mp_snapshot_choice) choice = choose(scope, scope->snapshot, false, error);
    if (choice->pairs->len == 0)
        fail_without(scope, choice, scope->snapshot, "", error);
    else if (scope->since)
        add_earlier(scope, choice, error);
    shorten_notes(choice->notes);
    return *error ? NULL : g_steal_pointer(&choice);
}

mp_snapshot_choice *mp_snapshots_latest(const mp_scope *scope, GError **error)
{
    mp_snapshot_choice *choice = choose(scope, NULL, false, error);
    for (guint i = choice->pairs->len; i-- > 0;)
        if (!mp_snapshot_pair_at(choice, i)->now->has_holders)
            g_array_remove_index(choice->pairs, i);
    return choice;
}

mp_snapshot_choice *mp_snapshots_judging(const mp_scope *scope, GError **error)
{
    if (mp_scope_names_snapshot(scope))
        return mp_snapshots_choose(scope, error);
    g_autoptr(mp_snapshot_choice) choice = choose(scope, NULL, true, error);
    shorten_notes(choice->notes);
    return *error ? NULL : g_steal_pointer(&choice);
}

static const struct mp_snapshot_info *with_id(const mp_snapshot_choice *choice, int64_t id, GError **error)
{
    for (guint i = 0; i < choice->all->len; i++) {
        const struct mp_snapshot_info *snapshot = snapshot_at(choice->all, i);
        if (snapshot->id == id && !snapshot->skipped)
            return snapshot;
    }
    mp_fail(error, "the capture has no such snapshot");
    return NULL;
}

mp_snapshot_choice *mp_snapshots_with_ids(const mp_scope *scope, int64_t id, int64_t earlier_id,
                                          GError **error)
{
    g_autoptr(mp_snapshot_choice) choice = choose(scope, NULL, false, error);
    struct mp_snapshot_pair pair = {with_id(choice, id, error),
                                    earlier_id ? with_id(choice, earlier_id, error) : NULL};
    if (pair.now && pair.before &&
        (pair.before->process_id != pair.now->process_id || pair.before >= pair.now))
        mp_fail(error, "a snapshot can be compared only with an earlier one of its process");
    g_ptr_array_set_size(choice->notes, 0);
    g_array_append_val(g_array_set_size(choice->pairs, 0), pair);
    return *error ? NULL : g_steal_pointer(&choice);
}

int64_t mp_snapshot_of_block(sqlite3 *db, int64_t allocation_id, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT s.id FROM allocations a CROSS JOIN snapshots s USING (process_id)"
                          " WHERE a.id = %lld AND skipped IS NULL AND last_allocation_id >= a.id"
                          " AND (free_ns IS NULL OR free_ns > time_ns) ORDER BY time_ns DESC LIMIT 1",
                          (long long)allocation_id);
}

int64_t mp_snapshots_count(sqlite3 *db, GError **error)
{
    return mp_sql_integer(db, error, "SELECT count(*) FROM snapshots WHERE skipped IS NULL");
}

void mp_snapshot_choice_free(mp_snapshot_choice *choice)
{
    g_array_unref(choice->pairs);
    g_ptr_array_unref(choice->notes);
    g_array_unref(choice->all);
    g_free(choice);
}

bool mp_snapshot_require_holders(const struct mp_snapshot_info *snapshot, GError **error)
{
    return snapshot->has_holders ||
           mp_fail(error,
                   "snapshot '%s' of pid %" G_GINT64_FORMAT " has verdicts for `leaks`, but no holders",
                   snapshot->name, snapshot->pid);
}

static void append_age(GString *text, const struct mp_snapshot_info *snapshot)
{
    if (snapshot->is_ending)
        g_string_append(text,
                        g_str_equal(snapshot->cause, "stop") ? "as the recording stopped" : "as it ended");
    else
        g_string_append_printf(text, "%s %s", mp_duration(snapshot->age_ns).text,
                               snapshot->process_is_alive    ? "ago"
                               : snapshot->process_has_ended ? "before it ended"
                                                             : "before the recording stopped");
}

char *mp_snapshot_describe(const struct mp_snapshot_info *snapshot)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "snapshot '%s' of pid %" G_GINT64_FORMAT " (%s) at %s, ", snapshot->name,
                    snapshot->pid, snapshot->program, mp_duration(snapshot->time_ns).text);
    append_age(text, snapshot);
    return g_string_free(text, FALSE);
}

const struct mp_snapshot_info *mp_snapshot_oldest(const mp_snapshot_choice *choice)
{
    const struct mp_snapshot_info *oldest = NULL;
    for (guint i = 0; i < choice->pairs->len; i++)
        if (!oldest || mp_snapshot_pair_at(choice, i)->now->age_ns > oldest->age_ns)
            oldest = mp_snapshot_pair_at(choice, i)->now;
    return oldest;
}

char *mp_snapshot_choice_describe(const mp_snapshot_choice *choice)
{
    const struct mp_snapshot_info *oldest = mp_snapshot_oldest(choice);
    if (choice->pairs->len <= 1)
        return oldest ? mp_snapshot_describe(oldest) : NULL;
    bool has_one_name = true;
    guint outdated_count = 0;
    for (guint i = 0; i < choice->pairs->len; i++) {
        has_one_name &= g_str_equal(mp_snapshot_pair_at(choice, i)->now->name, oldest->name);
        outdated_count += mp_snapshot_pair_at(choice, i)->now->is_outdated;
    }
    GString *text = g_string_new("snapshots");
    if (has_one_name)
        g_string_printf(text, "snapshot '%s'", oldest->name);
    g_string_append_printf(text, " of %u processes", choice->pairs->len);
    if (outdated_count > 0 && !has_one_name)
        g_string_append_printf(text, " (%u had exited by the latest)", outdated_count);
    g_string_append(text, ", the oldest ");
    append_age(text, oldest);
    return g_string_free(text, FALSE);
}
