#include "core/collector/system/tasks.h"

#include <stdbool.h>
#include <string.h>

GArray *mp_tasks_list(pid_t pid)
{
    GArray *tids = g_array_new(false, false, sizeof(pid_t));
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t tid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        g_array_insert_val(tids, tid == pid ? 0 : tids->len, tid);
    }
    return tids;
}

char *mp_tasks_read(pid_t pid, pid_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, tid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

char *mp_tasks_read_state(pid_t pid, pid_t tid)
{
    g_autofree char *text = mp_tasks_read(pid, tid, "stat");
    const char *name_end = text ? g_strrstr(text, ") ") : NULL;
    return name_end ? g_strdup(name_end + 2) : NULL;
}
