#include "query/monitor/following.h"

#include <glob.h>

#include "query/tables/capture_file.h"
#include "query/text/terminal.h"

enum { READ_LIMIT_MS = 60000, MOST_COMPLAINTS = 10000 };

static void clear_found(void *data)
{
    g_free(((struct mp_found_capture *)data)->path);
}

static int compare_found(const void *left, const void *right)
{
    const struct mp_found_capture *a = left, *b = right;
    if (a->is_running != b->is_running)
        return b->is_running - a->is_running;
    struct timespec first = a->status.st_mtim, second = b->status.st_mtim;
    if (!a->is_running && first.tv_sec != second.tv_sec)
        return first.tv_sec > second.tv_sec ? -1 : 1;
    if (!a->is_running && first.tv_nsec != second.tv_nsec)
        return first.tv_nsec > second.tv_nsec ? -1 : 1;
    return strcmp(a->path, b->path);
}

/* Opening and closing one of SQLite's own files would drop the locks that other threads hold on it. */
static bool is_companion(const char *path)
{
    return g_str_has_suffix(path, "-wal") || g_str_has_suffix(path, "-shm") ||
           g_str_has_suffix(path, "-journal");
}

static void add_file(GArray *all, GHashTable *seen, const char *path, bool is_named)
{
    struct mp_found_capture found = {.is_named = is_named};
    if (is_companion(path) || stat(path, &found.status) != 0 || !S_ISREG(found.status.st_mode) ||
        !g_hash_table_add(
            seen, g_strdup_printf("%ju %ju", (uintmax_t)found.status.st_dev, (uintmax_t)found.status.st_ino)))
        return;
    g_autoptr(GError) error = NULL;
    struct mp_capture_file *file = mp_capture_file_acquire(path, &error);
    if (file) {
        found.is_running = mp_capture_file_is_recording(file);
        mp_capture_file_release(file);
    }
    found.path = g_strdup(path);
    g_array_append_val(all, found);
}

GArray *mp_captures_find(const char *const *patterns)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct mp_found_capture));
    g_array_set_clear_func(all, clear_found);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *const *pattern = patterns; *pattern; pattern++) {
        if (g_file_test(*pattern, G_FILE_TEST_EXISTS)) {
            add_file(all, seen, *pattern, true);
            continue;
        }
        glob_t matches = {0};
        glob(*pattern, 0, NULL, &matches);
        for (size_t i = 0; i < matches.gl_pathc; i++)
            add_file(all, seen, matches.gl_pathv[i], false);
        globfree(&matches);
    }
    g_array_sort(all, compare_found);
    return all;
}

bool mp_captures_check(const char *const *patterns, GError **error)
{
    for (const char *const *pattern = patterns; *pattern && !*error; pattern++) {
        g_autoptr(GArray) found = mp_captures_find(MP_ONE_NAME(*pattern));
        if (g_file_test(*pattern, G_FILE_TEST_EXISTS) && !is_companion(*pattern))
            mp_capture_close(mp_capture_open(*pattern, error));
        else if (found->len == 0 && !is_companion(*pattern))
            mp_notice("no capture matches %s yet", *pattern);
    }
    return !*error;
}

mp_scope *mp_visit_begin(const char *path, const struct mp_criteria *criteria, GError **error)
{
    struct mp_capture *capture = mp_capture_open(path, error);
    if (!capture)
        return NULL;
    mp_capture_limit_time(capture, READ_LIMIT_MS);
    mp_sql_execute(mp_capture_db(capture), error, "BEGIN");
    mp_scope *scope = *error ? NULL : mp_scope_new(capture, criteria, error);
    if (!scope)
        mp_capture_close(capture);
    return scope;
}

void mp_visit_end(mp_scope *scope)
{
    struct mp_capture *capture = scope ? scope->capture : NULL;
    mp_scope_free(scope);
    mp_capture_close(capture);
}

json_t *mp_capture_reading(const char *path, const struct mp_reading_options *options, GError **error)
{
    mp_scope *scope = mp_visit_begin(path, NULL, error);
    json_t *reading = scope ? mp_reading_take(scope, options, error) : NULL;
    mp_visit_end(scope);
    if (*error && !strstr((*error)->message, path))
        g_prefix_error(error, "%s: ", path);
    return reading;
}

void mp_complain_once(const char *subject, const GError *problem)
{
    static GMutex lock;
    static GHashTable *said;
    g_mutex_lock(&lock);
    if (!said)
        said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (g_hash_table_size(said) > MOST_COMPLAINTS)
        g_hash_table_remove_all(said);
    if (!problem) {
        g_hash_table_remove(said, subject);
    } else if (g_strcmp0(g_hash_table_lookup(said, subject), problem->message) != 0) {
        g_hash_table_replace(said, g_strdup(subject), g_strdup(problem->message));
        mp_notice("%s", problem->message);
    }
    g_mutex_unlock(&lock);
}
