#include "core/collector/system/headroom.h"

#include <stdbool.h>
#include <string.h>

#include "core/collector/system/tasks.h"

static char *read_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

/* UINT64_MAX for "max", and where there is no such file. */
static uint64_t read_bytes(const char *folder, const char *name)
{
    g_autofree char *text = read_file(folder, name);
    return text && g_ascii_isdigit(*text) ? g_ascii_strtoull(text, NULL, 10) : UINT64_MAX;
}

static bool lists_memory(const char *controllers)
{
    g_auto(GStrv) names = g_strsplit(controllers, ",", -1);
    return g_strv_contains((const char *const *)names, "memory");
}

/* `mount` is a line of mountinfo. In a container, its root may be the container's own cgroup. */
static void add_folders(GStrvBuilder *folders, const char *mount, bool is_unified, const char *cgroup)
{
    enum { ROOT = 3, MOUNT_POINT };
    g_auto(GStrv) fields = g_strsplit(mount, " ", -1);
    guint count = g_strv_length(fields);
    if (count <= MOUNT_POINT || !strstr(mount, is_unified ? " - cgroup2 " : " - cgroup ") ||
        !(is_unified || lists_memory(fields[count - 1])))
        return;
    g_autofree char *root = g_strcompress(fields[ROOT]), *top = g_strcompress(fields[MOUNT_POINT]);
    if (!g_str_has_prefix(cgroup, root))
        return;
    g_autofree char *folder = g_build_filename(top, cgroup + strlen(root), NULL);
    for (char *slash; strlen(folder) >= strlen(top) && (slash = strrchr(folder, '/')); *slash = '\0')
        g_strv_builder_add(folders, folder);
}

GStrv mp_headroom_find_cgroups(pid_t pid)
{
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    g_autofree char *cgroup_text = mp_tasks_read(pid, pid, "cgroup");
    g_autofree char *mount_text = read_file("/proc/self", "mountinfo");
    g_auto(GStrv) cgroups = g_strsplit(cgroup_text ? cgroup_text : "", "\n", -1);
    g_auto(GStrv) mounts = g_strsplit(mount_text ? mount_text : "", "\n", -1);
    for (char **line = cgroups; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) == 3 && (!*fields[1] || lists_memory(fields[1])))
            for (char **mount = mounts; *mount; mount++)
                add_folders(folders, *mount, !*fields[1], fields[2]);
    }
    return g_strv_builder_end(folders);
}

static uint64_t left_in_cgroup(const char *folder)
{
    uint64_t limit = read_bytes(folder, "memory.limit_in_bytes");
    bool is_unified = limit == UINT64_MAX;
    if (is_unified) {
        /* Beyond memory.high the kernel slows the service down. */
        uint64_t high = read_bytes(folder, "memory.high"), max = read_bytes(folder, "memory.max");
        limit = MIN(high, max);
    }
    if (limit > INT64_MAX / 2)
        return UINT64_MAX;
    uint64_t used = read_bytes(folder, is_unified ? "memory.current" : "memory.usage_in_bytes");
    g_autofree char *stat = read_file(folder, "memory.stat");
    /* The kernel gives up cached files first, but the service needs some of the active ones. */
    limit += mp_tasks_number(stat, is_unified ? "\ninactive_file " : "\ntotal_inactive_file ", 10) +
             mp_tasks_number(stat, is_unified ? "\nactive_file " : "\ntotal_active_file ", 10) / 2;
    return limit - MIN(used, limit);
}

struct mp_headroom mp_headroom_read(GStrv cgroups)
{
    g_autofree char *memory = read_file("/proc", "meminfo");
    struct mp_headroom least = {memory ? mp_tasks_number(memory, "\nMemAvailable:", 10) * 1024 : UINT64_MAX,
                                "on this machine"};
    for (char **folder = cgroups; *folder; folder++) {
        uint64_t bytes = left_in_cgroup(*folder);
        if (bytes < least.bytes)
            least = (struct mp_headroom){bytes, "under its cgroup's memory limit"};
    }
    return least;
}

struct mp_headroom mp_headroom_read_commit(void)
{
    enum { NEVER_OVERCOMMIT = 2 };
    struct mp_headroom left = {UINT64_MAX, "under the commit limit (vm.overcommit_memory is 2)"};
    if (read_bytes("/proc/sys/vm", "overcommit_memory") == NEVER_OVERCOMMIT) {
        g_autofree char *memory = read_file("/proc", "meminfo");
        uint64_t limit = mp_tasks_number(memory, "\nCommitLimit:", 10);
        uint64_t promised = mp_tasks_number(memory, "\nCommitted_AS:", 10);
        left.bytes = (limit - MIN(promised, limit)) * 1024;
    }
    return left;
}
