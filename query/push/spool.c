#include "query/push/spool.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "query/analysis/numbers.h"
#include "query/push/gzip.h"
#include "query/text/error.h"
#include "query/text/terminal.h"

enum { ABANDONED_SECONDS = 3600 };

static char *path_of(const char *folder, const char *run, int64_t time_unix)
{
    return g_strdup_printf("%s/%" PRId64 "-%s.json.gz", folder, time_unix, run);
}

bool mp_spool_add(const char *folder, const char *run, int64_t time_unix, const json_t *reading,
                  GError **error)
{
    g_autofree char *path = path_of(folder, run, time_unix);
    if (access(path, F_OK) == 0)
        return true;
    g_autofree char *text = json_dumps(reading, JSON_COMPACT);
    g_autoptr(GString) packed = mp_gzip(text, strlen(text));
    return g_file_set_contents_full(path, packed->str, (gssize)packed->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
                                    error);
}

static int compare_times(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_spooled *)left)->time_unix,
                      ((const struct mp_spooled *)right)->time_unix);
}

GArray *mp_spool_list(const char *folder, GError **error)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct mp_spooled));
    /* GLib writes a file under its name and six more characters, which a kill leaves behind. */
    g_autoptr(GRegex) ours = g_regex_new(
        "^(?:0|[1-9][0-9]{0,9})-[0-9a-f]{16}\\.json\\.gz(?:\\.[0-9A-Za-z]{6})?\\z", G_REGEX_RAW, 0, NULL);
    g_autoptr(GDir) names = *error ? NULL : g_dir_open(folder, 0, error);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (!g_regex_match(ours, name, 0, NULL) || stat(path, &status) != 0)
            continue;
        char *rest;
        struct mp_spooled entry = {.time_unix = g_ascii_strtoll(name, &rest, 10),
                                   .size_bytes = status.st_size};
        g_strlcpy(entry.run, rest + 1, sizeof entry.run);
        if (g_str_has_suffix(name, ".gz"))
            g_array_append_val(entries, entry);
        else if (time(NULL) - status.st_mtime > ABANDONED_SECONDS)
            unlink(path);
    }
    g_array_sort(entries, compare_times);
    return entries;
}

json_t *mp_spool_read(const char *folder, const struct mp_spooled *entry, GError **error)
{
    g_autofree char *path = path_of(folder, entry->run, entry->time_unix), *packed = NULL;
    size_t packed_bytes;
    if (!g_file_get_contents(path, &packed, &packed_bytes, error))
        return NULL;
    g_autoptr(GString) text = mp_gunzip(packed, packed_bytes);
    json_t *reading = text ? json_loadb(text->str, text->len, 0, NULL) : NULL;
    if (reading)
        return reading;
    g_autofree char *aside = g_strconcat(path, ".damaged", NULL);
    if (rename(path, aside) == 0)
        mp_notice("a reading in the spool is damaged, and is not sent: %s", aside);
    else
        mp_fail(error, "%s is damaged, and cannot be set aside: %s", path, g_strerror(errno));
    return NULL;
}

void mp_spool_remove(const char *folder, const struct mp_spooled *entry, GError **error)
{
    g_autofree char *path = path_of(folder, entry->run, entry->time_unix);
    if (unlink(path) != 0 && errno != ENOENT)
        mp_fail(error, "cannot remove %s: %s", path, g_strerror(errno));
}
