#include "core/collector/scan/kernel_roots.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Adds the hexadecimal number after each `label` in a file. */
static void add_values(const char *path, const char *label, GArray *words)
{
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *found = strstr(line, label);
        if (found) {
            uint64_t word = g_ascii_strtoull(found + strlen(label), NULL, 16);
            g_array_append_val(words, word);
        }
    }
}

/* tee copies what a pipe holds, and leaves it there. */
static void add_pipe(const char *path, GArray *words)
{
    int source = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), copy[2];
    if (source < 0)
        return;
    int capacity_bytes = fcntl(source, F_GETPIPE_SZ);
    if (capacity_bytes > 0 && pipe2(copy, O_NONBLOCK | O_CLOEXEC) == 0) {
        fcntl(copy[1], F_SETPIPE_SZ, capacity_bytes);
        g_autofree uint64_t *contents = g_malloc((size_t)capacity_bytes);
        tee(source, copy[1], (size_t)capacity_bytes, SPLICE_F_NONBLOCK);
        ssize_t size_bytes = read(copy[0], contents, (size_t)capacity_bytes);
        g_array_append_vals(words, contents, (guint)(MAX(size_bytes, 0) / sizeof *contents));
        close(copy[0]);
        close(copy[1]);
    }
    close(source);
}

/* True when the process turns out to have both ends. The mode of a descriptor's link says which it is. */
static bool completes_pipe(GHashTable *ends, const char *link, const char *target)
{
    const unsigned both = S_IRUSR | S_IWUSR;
    struct stat status;
    unsigned before = GPOINTER_TO_UINT(g_hash_table_lookup(ends, target));
    unsigned after = before | (lstat(link, &status) == 0 ? status.st_mode & both : 0);
    g_hash_table_insert(ends, g_strdup(target), GUINT_TO_POINTER(after));
    return before != both && after == both;
}

GArray *mp_kernel_roots_read(pid_t tid)
{
    GArray *words = g_array_new(false, false, sizeof(uint64_t));
    /* A value stands in "signal: NUMBER/VALUE". What follows any other slash is no number. */
    g_autofree char *timers = g_strdup_printf("/proc/%d/timers", tid);
    add_values(timers, "/", words);

    g_autofree char *folder_path = g_strdup_printf("/proc/%d/fd", tid);
    g_autoptr(GDir) folder = g_dir_open(folder_path, 0, NULL);
    g_autoptr(GHashTable) pipe_ends = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *link = g_build_filename(folder_path, name, NULL),
                        *target = g_file_read_link(link, NULL);
        if (g_strcmp0(target, "anon_inode:[eventpoll]") == 0) {
            g_autofree char *path = g_strdup_printf("/proc/%d/fdinfo/%s", tid, name);
            add_values(path, " data:", words);
        } else if (target && g_str_has_prefix(target, "pipe:") && completes_pipe(pipe_ends, link, target)) {
            add_pipe(link, words);
        }
    }
    return words;
}
