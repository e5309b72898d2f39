#include "core/collector/intake/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/symbols/perf_map_file.h"
#include "wire/arena.h"

enum { MAX_MODULES = MP_FIRST_LATE_MODULE_ID };

/*
 * Generated code takes an id for each process, and must leave ids for files. A process that has no perf map
 * yet will seldom write one, so those give way first.
 */
enum { MAX_GENERATED = MAX_MODULES / 2, MAX_GENERATED_WITHOUT_MAP = MAX_MODULES / 16 };

struct mp_modules {
    const struct mp_options *options;
    struct mp_control *control;
    GMutex opening;
    GHashTable *by_identity;
    GHashTable *generated_by_pid;
    GPtrArray *followed_maps;        /* of the processes that were running when last seen */
    struct mp_module_file *nameless; /* shared by the processes past those limits */
    int64_t began_ns;                /* since the epoch */
    uint32_t count, generated_count, ranges_used;
    struct mp_module_file *_Atomic by_id[MAX_MODULES];
};

struct mp_modules *mp_modules_new(const struct mp_options *options, struct mp_control *control)
{
    struct mp_modules *modules = g_new0(struct mp_modules, 1);
    modules->options = options;
    modules->control = control;
    modules->by_identity = g_hash_table_new(g_str_hash, g_str_equal);
    modules->generated_by_pid = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    modules->followed_maps = g_ptr_array_new();
    modules->began_ns = g_get_real_time() * 1000;
    return modules;
}

struct mp_module_file *mp_modules_get(struct mp_modules *modules, uint32_t id)
{
    return id < MAX_MODULES ? modules->by_id[id] : NULL;
}

void mp_modules_detach(struct mp_modules *modules, uint32_t id)
{
    const struct mp_module_file *file = mp_modules_get(modules, id);
    if (file && file->symbols)
        mp_module_detach(file->symbols);
}

static int open_regular(const char *path, struct stat *status)
{
    /* The path may come from a process with fewer privileges, and merely opening a device can have effects.
     */
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode))
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

/* A file that now has the path of a deleted one is another file, and would give wrong names. */
static int open_mapped(pid_t pid, const struct mp_mapping *mapping, struct stat *status)
{
    g_autofree char *in_its_root = g_strdup_printf("/proc/%d/root%s", pid, mapping->path);
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *mapped =
        g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
    const char *const candidates[] = {mapping->path, in_its_root, executable, mapped};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        int fd = open_regular(candidates[i], status);
        if (fd >= 0 && status->st_ino == mapping->inode)
            return fd;
        if (fd >= 0)
            close(fd);
    }
    /* Some layered file systems show one inode number here and another there. */
    return mapping->deleted ? -1 : open_regular(mapping->path, status);
}

static void publish_wrappers(struct mp_modules *modules, struct mp_module_file *file)
{
    g_autoptr(GArray) ranges = mp_module_wrapper_ranges(file->symbols, modules->options->wrappers);
    file->first_range = modules->ranges_used;
    for (guint i = 0; i < ranges->len && modules->ranges_used < MP_MAX_WRAPPER_RANGES; i++) {
        const struct mp_span *range = &g_array_index(ranges, struct mp_span, i);
        if (range->end <= UINT32_MAX)
            modules->control->wrapper_ranges[modules->ranges_used++] =
                (struct mp_wrapper_range){(uint32_t)range->start, (uint32_t)range->end};
    }
    file->range_count = modules->ranges_used - file->first_range;
}

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* A file that may become a module. */
struct candidate {
    const char *path;
    struct stat status;
    struct mp_module *symbols; /* NULL if it could not be opened */
    const char *build_id;      /* NULL if it has none, or that is not known */
};

static struct mp_module_file *add_module(struct mp_modules *modules, const struct candidate *found,
                                         bool is_generated)
{
    struct mp_module_file *file = g_new0(struct mp_module_file, 1);
    file->id = ++modules->count;
    file->path = g_utf8_make_valid(found->path, -1);
    file->name = strrchr(file->path, '/') ? strrchr(file->path, '/') + 1 : file->path;
    file->symbols = found->symbols;
    file->is_generated = is_generated;
    file->build_id = g_strdup(found->build_id);
    if (found->symbols && !is_generated) {
        if (mp_module_at_risk(found->symbols))
            mp_module_detach(found->symbols);
        file->size_bytes = found->status.st_size;
        file->modified_ns = nanoseconds(found->status.st_mtim);
        /* Only a short stack needs the shim to tell which stack frames count. */
        if (!modules->options->callers)
            publish_wrappers(modules, file);
    }
    modules->by_id[file->id] = file;
    return file;
}

/* Closes `fd`, which may be -1. False, with nothing opened, if it lacks the build id that is expected. */
static bool open_symbols(const struct mp_modules *modules, struct candidate *found, int fd)
{
    found->symbols = fd < 0 ? NULL : mp_module_open(fd, found->path, &modules->options->symbols);
    if (!found->symbols)
        return true;
    if (!found->build_id)
        found->build_id = mp_module_build_id(found->symbols);
    if (g_strcmp0(found->build_id, mp_module_build_id(found->symbols)) == 0)
        return true;
    g_clear_pointer(&found->symbols, mp_module_free);
    return false;
}

static struct mp_module_file *find_or_add(struct mp_modules *modules, const struct candidate *found)
{
    /* The build id tells apart files written over each other within one tick of the file system's clock. */
    const struct stat *status = found->symbols ? &found->status : &(struct stat){0};
    char *identity =
        g_strdup_printf("%ju %jd %" PRId64 " %s %s", (uintmax_t)status->st_ino, (intmax_t)status->st_size,
                        nanoseconds(status->st_ctim), found->build_id ? found->build_id : "", found->path);
    struct mp_module_file *file = g_hash_table_lookup(modules->by_identity, identity);
    if (!file && modules->count + 1 < MAX_MODULES) {
        file = add_module(modules, found, false);
        g_hash_table_insert(modules->by_identity, identity, file);
        return file;
    }
    g_free(identity);
    if (found->symbols)
        mp_module_free(found->symbols);
    return file;
}

struct generated_code {
    struct mp_perf_map_file *map;
    struct mp_module_file *file;
};

/* So that descriptors are held only for running processes. */
static void finish_ended_maps(struct mp_modules *modules)
{
    for (guint i = modules->followed_maps->len; i-- > 0;) {
        if (mp_perf_map_file_finish_if_ended(modules->followed_maps->pdata[i]))
            g_ptr_array_remove_index_fast(modules->followed_maps, i);
    }
}

static struct mp_module_file *generated_module(struct mp_modules *modules, pid_t pid)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->opening);
    const struct generated_code *known = g_hash_table_lookup(modules->generated_by_pid, GINT_TO_POINTER(pid));
    if (known && !mp_perf_map_file_pid_reused(known->map))
        return known->file;
    if (modules->count + 1 >= MAX_MODULES)
        return modules->nameless;
    finish_ended_maps(modules);
    struct generated_code code = {.map = mp_perf_map_file_open(pid, modules->began_ns)};
    if (modules->generated_count >=
        (mp_perf_map_file_exists(code.map) ? MAX_GENERATED : MAX_GENERATED_WITHOUT_MAP)) {
        mp_perf_map_file_free(code.map);
        if (!modules->nameless)
            modules->nameless = add_module(modules, &(struct candidate){.path = ""}, true);
        return modules->nameless;
    }
    modules->generated_count++;
    code.file = add_module(
        modules, &(struct candidate){.path = "", .symbols = mp_module_open_generated(code.map)}, true);
    g_ptr_array_add(modules->followed_maps, code.map);
    g_hash_table_insert(modules->generated_by_pid, GINT_TO_POINTER(pid), g_memdup2(&code, sizeof code));
    return code.file;
}

/* NULL if it has none. */
static char *build_id_of(const struct mp_module_mark *mark)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(mark->build_id_bytes, sizeof mark->build_id); i++)
        g_string_append_printf(text, "%02x", mark->build_id[i]);
    return g_string_free(text, text->len == 0);
}

struct mp_module_file *mp_modules_marked(struct mp_modules *modules, pid_t pid,
                                         const struct mp_module_mark *mark, const char *loader_name)
{
    if (mark->address == 0)
        return generated_module(modules, pid);
    g_autoptr(GArray) maps = mp_maps_read_up_to(pid, mark->address);
    const struct mp_mapping *mapping = mp_maps_find(maps, mark->address);
    g_autofree char *build_id = build_id_of(mark);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->opening);
    struct candidate found = {.build_id = build_id};
    if (mapping && mapping->inode) {
        found.path = mapping->path;
        if (open_symbols(modules, &found, open_mapped(pid, mapping, &found.status)))
            return find_or_add(modules, &found);
    }
    /* The process is another user's, or has ended or unloaded the module since it spoke of it. */
    g_autofree char *target = g_path_is_absolute(loader_name) ? realpath(loader_name, NULL) : NULL;
    found.path = target ? target : loader_name;
    open_symbols(modules, &found, target ? open_regular(target, &found.status) : -1);
    return find_or_add(modules, &found);
}

struct mp_module_file *mp_modules_at(struct mp_modules *modules, pid_t pid, uint64_t address,
                                     const char *loader_name)
{
    return mp_modules_marked(modules, pid, &(struct mp_module_mark){.address = address}, loader_name);
}

struct mp_module_file *mp_modules_of(struct mp_modules *modules, pid_t pid, const struct mp_mapping *mapping,
                                     int *fd)
{
    struct candidate found = {.path = mapping->path};
    *fd = mapping->inode ? open_mapped(pid, mapping, &found.status) : -1;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->opening);
    open_symbols(modules, &found, *fd < 0 ? -1 : fcntl(*fd, F_DUPFD_CLOEXEC, 0));
    return find_or_add(modules, &found);
}
