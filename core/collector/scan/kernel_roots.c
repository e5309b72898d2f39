#include "core/collector/scan/kernel_roots.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

GArray *mp_kernel_roots_read(pid_t tid)
{
    GArray *words = g_array_new(false, false, sizeof(uint64_t));
    /* Its only slash is in "signal: NUMBER/VALUE", but for those in "notify: signal/pid.N", which give 0. */
    g_autofree char *timers = g_strdup_printf("/proc/%d/timers", tid);
    add_values(timers, "/", words);

    g_autofree char *folder_path = g_strdup_printf("/proc/%d/fd", tid);
    g_autoptr(GDir) folder = g_dir_open(folder_path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *link = g_build_filename(folder_path, name, NULL),
                        *target = g_file_read_link(link, NULL);
        if (g_strcmp0(target, "anon_inode:[eventpoll]") == 0) {
            g_autofree char *path = g_strdup_printf("/proc/%d/fdinfo/%s", tid, name);
            add_values(path, " data:", words);
        }
    }
    return words;
}
