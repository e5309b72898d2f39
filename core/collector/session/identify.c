#include "core/collector/session/identify.h"

#include <inttypes.h>
#include <string.h>

#include "core/collector/system/tasks.h"

enum { MAX_COMMAND_BYTES = 16384 };

static bool is_shared_memory(const char *path)
{
    return path && g_str_has_prefix(path, "/memfd:memprof");
}

bool mp_identify_is_another(const struct mp_member *member, pid_t pid)
{
    /* Far quicker than reading all its mappings. */
    uint64_t start = member->facts.control_address, page_bytes = (uint64_t)getpagesize();
    g_autofree char *link =
        g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start,
                        start + ((sizeof(struct mp_control) + page_bytes - 1) & -page_bytes));
    g_autofree char *target = g_file_read_link(link, NULL);
    if (is_shared_memory(target))
        return false;
    g_autoptr(GArray) maps = mp_maps_read(pid);
    const struct mp_mapping *mapping = mp_maps_find(maps, start);
    return maps->len > 0 && !(mapping && is_shared_memory(mapping->path));
}

bool mp_identify_is_proved(const struct mp_member *member, pid_t pid)
{
    g_autoptr(GArray) maps = mp_maps_read(pid);
    uint64_t address = member->facts.record_address;
    const struct mp_mapping *mapping = mp_maps_find(maps, address);
    return mapping && is_shared_memory(mapping->path) && mapping->inode == member->segment->arena->inode &&
           mapping->offset + (address - mapping->start) == mp_segment_offset(member->segment->id);
}

static bool is_nested_member(const struct mp_member *member, pid_t pid)
{
    g_autofree char *status = mp_tasks_read(pid, pid, "status");
    const char *pids = status ? strstr(status, "\nNSpid:") : NULL;
    const char *innermost = pids ? g_strrstr_len(pids, strchrnul(pids + 1, '\n') - pids, "\t") : NULL;
    return innermost && g_ascii_strtoll(innermost, NULL, 10) == member->facts.pid &&
           mp_identify_is_proved(member, pid);
}

/* /proc lists processes in rising order, and the one that we look for is among the newest. */
static pid_t find_nested(const struct mp_member *member)
{
    g_autoptr(GArray) pids = mp_tasks_list_processes();
    for (guint i = pids->len; i-- > 0;)
        if (is_nested_member(member, g_array_index(pids, pid_t, i)))
            return g_array_index(pids, pid_t, i);
    return 0;
}

pid_t mp_identify_pid(const struct mp_member *member)
{
    struct mp_known_arena *arena = member->segment->arena;
    if (!member->facts.forked) {
        arena->in_other_pid_namespace = arena->first_pid != member->facts.pid;
        return arena->first_pid;
    }
    if (arena->in_other_pid_namespace || member->facts.in_new_pid_namespace)
        return find_nested(member);
    return MAX(member->facts.pid, 0);
}

char *mp_identify_executable(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    return g_file_read_link(link, NULL);
}

/* NULL if it is gone. */
static char *command_of(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid);
    g_autofree char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &text, &length, NULL) || !length)
        return NULL;
    length = MIN(length, (gsize)MAX_COMMAND_BYTES);
    for (gsize i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return g_strchomp(g_utf8_make_valid(text, (gssize)length));
}

static char *copy_text(const char *text, size_t max_bytes)
{
    g_autofree char *copy = g_strndup(text, max_bytes);
    return g_utf8_make_valid(copy, -1);
}

struct mp_process_identity mp_identify(const struct mp_member *member)
{
    const struct mp_process_facts *facts = &member->facts;
    struct mp_known_arena *arena = member->segment->arena;
    char *executable = copy_text(member->record->executable, sizeof member->record->executable);
    char *command = command_of(member->pid);
    if (!arena->command)
        arena->command = g_strdup(command ? command : executable);
    return (struct mp_process_identity){.pid = facts->pid,
                                        .proc_pid = member->pid,
                                        .command = command ? command : g_strdup(arena->command),
                                        .executable = executable,
                                        .allocator = copy_text(facts->allocator, sizeof facts->allocator),
                                        .forked = facts->forked,
                                        .attached = facts->attached,
                                        .malloc_replaced = facts->malloc_replaced};
}
