#include "core/symbols/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <glib.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

#include "core/symbols/debug_dirs.h"

#define DEBUG_ROOT "/usr/lib/debug"

static struct mp_elf_file *open_build(const char *path, const char *build_id)
{
    struct mp_elf_file *file = mp_elf_file_open(path);
    if (file && g_strcmp0(file->build_id, build_id) != 0)
        g_clear_pointer(&file, mp_elf_file_free);
    return file;
}

static struct mp_elf_file *find_in_build_id_folder(const char *root, const char *build_id)
{
    g_autofree char *path = g_strdup_printf("%s/.build-id/%.2s/%s.debug", root, build_id, build_id + 2);
    return open_build(path, build_id);
}

/* Loaded on demand: it brings libcurl and TLS, which take longer to load than a short program to run. */
struct mp_elf_file *mp_debug_file_download(const char *build_id)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return NULL;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    struct mp_elf_file *file = NULL;
    if (client) {
        char *path = NULL;
        int fd = find(client, build_id, 0, &path);
        if (fd >= 0)
            file = mp_elf_file_adopt(fd, path);
        free(path);
        end(client);
    }
    dlclose(library);
    if (file && g_strcmp0(file->build_id, build_id) != 0)
        g_clear_pointer(&file, mp_elf_file_free);
    return file;
}

static bool has_checksum(const struct mp_elf_file *file, GElf_Word expected)
{
    return libdeflate_crc32(0, file->bytes, file->size) == expected;
}

static struct mp_elf_file *follow_debuglink(const struct mp_elf_file *binary)
{
    GElf_Word checksum = 0;
    const char *name = dwelf_elf_gnu_debuglink(binary->elf, &checksum);
    if (!name)
        return NULL;
    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};
    g_autofree char *folder = mp_elf_file_folder(binary);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_strconcat(places[i][0], folder, places[i][1], "/", name, NULL);
        struct mp_elf_file *file = open_build(path, binary->build_id);
        /* The link may have the binary's own name. */
        if (file && file->status.st_ino != binary->status.st_ino &&
            (binary->build_id || has_checksum(file, checksum)))
            return file;
        mp_elf_file_free(file);
    }
    return NULL;
}

struct mp_elf_file *mp_debug_file_find(const struct mp_elf_file *binary)
{
    struct mp_elf_file *file =
        binary->build_id ? find_in_build_id_folder(DEBUG_ROOT, binary->build_id) : NULL;
    return file ? file : follow_debuglink(binary);
}

static GPtrArray *new_file_list(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)mp_elf_file_free);
}

/* Takes over `file`, which may be NULL or in the list already. */
static void add_file(GPtrArray *files, struct mp_elf_file *file)
{
    for (guint i = 0; file && i < files->len; i++) {
        const struct mp_elf_file *other = files->pdata[i];
        if (other->status.st_dev == file->status.st_dev && other->status.st_ino == file->status.st_ino)
            g_clear_pointer(&file, mp_elf_file_free);
    }
    if (file)
        g_ptr_array_add(files, file);
}

GPtrArray *mp_debug_file_find_all(const char *build_id, const struct mp_debug_search *search)
{
    GPtrArray *files = new_file_list();
    for (char **dir = search->dirs; dir && *dir; dir++) {
        struct mp_elf_file *filed = find_in_build_id_folder(*dir, build_id);
        add_file(files, filed);
        /* A store of debug files can be huge, and need not be walked. */
        if (filed)
            continue;
        for (const GSList *path = mp_debug_dir_find(*dir, build_id); path; path = path->next)
            add_file(files, open_build(path->data, build_id));
    }
    add_file(files, find_in_build_id_folder(DEBUG_ROOT, build_id));
    add_file(files, open_build(search->path, build_id));
    for (guint i = 0, count = files->len; i < count; i++)
        add_file(files, follow_debuglink(files->pdata[i]));
    return files;
}

static struct mp_elf_file *open_build_in(const char *folder, const char *name, const char *build_id)
{
    g_autofree char *path = g_canonicalize_filename(name, g_path_is_absolute(folder) ? folder : NULL);
    return open_build(path, build_id);
}

struct mp_elf_file *mp_debug_file_find_shared(const struct mp_elf_file *file, Dwarf *dwarf,
                                              const struct mp_debug_search *search)
{
    const char *name = NULL;
    const void *id = NULL;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
    if (id_size <= 0)
        return NULL;
    g_autofree char *build_id = mp_elf_format_build_id(id, id_size);
    g_autofree char *folder = mp_elf_file_folder(file);
    g_autofree char *base_name = g_path_get_basename(name);
    struct mp_elf_file *shared = open_build_in(folder, name, build_id);
    if (!shared)
        shared = open_build_in(folder, base_name, build_id);
    if (shared)
        return shared;
    g_autoptr(GPtrArray) found = mp_debug_file_find_all(build_id, search);
    if (found->len > 0)
        return g_ptr_array_steal_index(found, 0);
    return search->debuginfod ? mp_debug_file_download(build_id) : NULL;
}

static void add_package(GPtrArray *packages, const char *stem, size_t length)
{
    g_autofree char *path = g_strdup_printf("%.*s.dwp", (int)length, stem);
    add_file(packages, mp_elf_file_open(path));
}

/* A package has no build id, but each unit in it has an id, so a wrong one does no harm. */
GPtrArray *mp_debug_file_find_packages(const struct mp_elf_file *file, const struct mp_debug_search *search)
{
    GPtrArray *packages = new_file_list();
    if (!mp_elf_file_has(file, "debug_addr")) /* which all split DWARF needs */
        return packages;
    g_autofree char *folder = mp_elf_file_folder(file);
    g_autofree char *name = g_path_get_basename(search->path);
    g_autofree char *beside = g_build_filename(folder, name, NULL);
    const char *const stems[] = {file->path, beside, search->path};
    for (size_t i = 0; i < G_N_ELEMENTS(stems); i++)
        add_package(packages, stems[i], strlen(stems[i]));
    if (g_str_has_suffix(file->path, ".debug"))
        add_package(packages, file->path, strlen(file->path) - strlen(".debug"));
    for (char **dir = search->dirs; dir && *dir; dir++) {
        for (const GSList *path = mp_debug_dir_find(*dir, MP_ANY_PACKAGE); path; path = path->next)
            add_file(packages, mp_elf_file_open(path->data));
    }
    return packages;
}
