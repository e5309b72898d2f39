#include "core/collector/system/maps.h"

#include <stdlib.h>
#include <string.h>

#include "core/collector/system/access.h"
#include "core/collector/system/tasks.h"

#define DELETED " (deleted)"

enum { END, MODE, OFFSET, DEVICE, INODE, FIELDS };

static void clear_mapping(void *mapping)
{
    g_free(((struct mp_mapping *)mapping)->path);
}

/* The last line may be cut short, which can only make its address smaller. */
static bool goes_beyond(const GString *text, uint64_t address)
{
    const char *before_last = memrchr(text->str, '\n', text->len - 1);
    return before_last && strtoull(before_last + 1, NULL, 16) > address;
}

static void read_thread(pid_t pid, pid_t tid, uint64_t last_address, GArray *maps)
{
    g_autofree char *text = mp_tasks_read_start(pid, tid, "maps", goes_beyond, last_address);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        /* Every exit waits for this, and sscanf would double its cost. */
        struct mp_mapping mapping;
        mapping.start = strtoull(strsep(&line, "-"), NULL, 16);
        const char *fields[FIELDS];
        for (size_t i = 0; i < FIELDS; i++)
            fields[i] = strsep(&line, " ");
        if (!fields[INODE])
            continue;
        mapping.end = strtoull(fields[END], NULL, 16);
        mapping.offset = strtoull(fields[OFFSET], NULL, 16);
        mapping.inode = strtoull(fields[INODE], NULL, 10);
        const char *mode = fields[MODE];
        mapping.readable = mode[0] == 'r';
        mapping.writable = mode[1] == 'w';
        mapping.executable = mode[2] == 'x';
        mapping.shared = mode[3] == 's';
        const char *name = line ? line + strspn(line, " ") : "";
        mapping.deleted = g_str_has_suffix(name, DELETED);
        mapping.path = g_strndup(name, strlen(name) - (mapping.deleted ? strlen(DELETED) : 0));
        g_array_append_val(maps, mapping);
    }
}

GArray *mp_maps_read_up_to(pid_t pid, uint64_t address)
{
    GArray *maps = g_array_new(false, false, sizeof(struct mp_mapping));
    g_array_set_clear_func(maps, clear_mapping);
    if (mp_access_why_no_proc())
        return maps;
    read_thread(pid, pid, address, maps);
    /* A thread that has ended shows none, and the first thread may have. */
    g_autoptr(GArray) tids = maps->len ? NULL : mp_tasks_list(pid);
    for (guint i = 0; !maps->len && i < tids->len; i++)
        read_thread(pid, g_array_index(tids, pid_t, i), address, maps);
    return maps;
}

GArray *mp_maps_read(pid_t pid)
{
    return mp_maps_read_up_to(pid, UINT64_MAX);
}

bool mp_mapping_is_anonymous(const struct mp_mapping *mapping)
{
    return !mapping->inode && (!mapping->path[0] || g_str_has_prefix(mapping->path, "[anon:"));
}

bool mp_mapping_is_memprofs(const struct mp_mapping *mapping)
{
    return mapping->shared && strcmp(mapping->path, "/memfd:memprof") == 0;
}

bool mp_mapping_is_shared_anonymous(const struct mp_mapping *mapping)
{
    const char *path = mapping->path;
    return mapping->shared && (strcmp(path, "/dev/zero") == 0 || g_str_has_prefix(path, "/SYSV") ||
                               g_str_has_prefix(path, "[anon_shmem:"));
}

bool mp_mapping_may_hold_pointers(const struct mp_mapping *mapping)
{
    const char *path = mapping->path;
    bool is_device = g_str_has_prefix(path, "/dev/") && strcmp(path, "/dev/zero") != 0 &&
                     !g_str_has_prefix(path, "/dev/shm/");
    bool is_file =
        mapping->inode && !mp_mapping_is_shared_anonymous(mapping) && strcmp(path, "/dev/zero") != 0;
    return (mapping->writable || !is_file) && !is_device && !mp_mapping_is_memprofs(mapping);
}

static int compare_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mp_mapping *mapping = element;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mp_mapping *mp_maps_find(const GArray *maps, uint64_t address)
{
    return maps->len ? bsearch(&address, maps->data, maps->len, sizeof(struct mp_mapping), compare_address)
                     : NULL;
}
