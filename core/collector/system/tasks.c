#include "core/collector/system/tasks.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "core/base/seccomp.h"

static GArray *list_ids(const char *path, pid_t first)
{
    GArray *ids = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t id = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (id)
            g_array_insert_val(ids, id == first ? 0 : ids->len, id);
    }
    return ids;
}

GArray *mp_tasks_list(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    return list_ids(path, pid);
}

GArray *mp_tasks_list_processes(void)
{
    return list_ids("/proc", 0);
}

char *mp_tasks_read_start(pid_t pid, pid_t tid, const char *name, mp_text_test *is_enough, uint64_t goal)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", pid, tid, name);
    /* Every process waits for several of these, and g_file_get_contents makes twice the system calls. */
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    char part[4096];
    ssize_t count;
    while ((count = read(fd, part, sizeof part)) > 0) {
        g_string_append_len(text, part, count);
        if (is_enough && is_enough(text, goal))
            break;
    }
    close(fd);
    return g_string_free(text, count < 0);
}

char *mp_tasks_read(pid_t pid, pid_t tid, const char *name)
{
    return mp_tasks_read_start(pid, tid, name, NULL, 0);
}

char *mp_tasks_read_state(pid_t pid, pid_t tid)
{
    g_autofree char *text = mp_tasks_read(pid, tid, "stat");
    const char *name_end = text ? g_strrstr(text, ") ") : NULL;
    return name_end ? g_strdup(name_end + 2) : NULL;
}

bool mp_tasks_has_ended(pid_t pid, pid_t tid)
{
    g_autofree char *state = mp_tasks_read_state(pid, tid);
    return !state || *state == 'Z' || *state == 'X';
}

bool mp_tasks_has_children(pid_t pid, pid_t tid)
{
    g_autofree char *children = mp_tasks_read(pid, tid, "children");
    return children && *children;
}

bool mp_tasks_is_own(pid_t tid)
{
    return tid > 0 && tgkill(getpid(), tid, 0) == 0;
}

uint64_t mp_tasks_number(const char *text, const char *label, guint base)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? g_ascii_strtoull(found + strlen(label), NULL, base) : 0;
}

pid_t mp_tasks_own_tid(pid_t pid, pid_t tid)
{
    g_autofree char *status = mp_tasks_read(pid, tid, "status");
    char *line = status ? strstr(status, "\nNSpid:") : NULL;
    if (line)
        line[1 + strcspn(line + 1, "\n")] = '\0';
    const char *last = line ? strrchr(line, '\t') : NULL;
    return last ? (pid_t)g_ascii_strtoll(last, NULL, 10) : tid;
}

struct mp_blocked_call mp_tasks_read_call(pid_t pid, pid_t tid)
{
    g_autofree char *text = mp_tasks_read(pid, tid, "syscall");
    g_auto(GStrv) fields = g_strsplit(text ? text : "", " ", 0);
    guint count = g_strv_length(fields);
    struct mp_blocked_call call = {.number = -1};
    if (count < 3)
        return call;
    call.number = g_ascii_strtoll(fields[0], NULL, 10);
    for (guint i = 0; i < MIN(count - 3, G_N_ELEMENTS(call.arguments)); i++)
        call.arguments[i] = g_ascii_strtoull(fields[i + 1], NULL, 16);
    call.sp = g_ascii_strtoull(fields[count - 2], NULL, 16);
    call.pc = g_ascii_strtoull(fields[count - 1], NULL, 16);
    return call;
}

int mp_tasks_copy_descriptor(pid_t pid, int fd)
{
    int process = (int)MP_UNLESS_FATAL(SYS_pidfd_open, syscall(SYS_pidfd_open, pid, 0));
    if (process < 0)
        return -1;
    int copy = (int)MP_UNLESS_FATAL(SYS_pidfd_getfd, syscall(SYS_pidfd_getfd, process, fd, 0));
    close(process);
    return copy;
}
