#include "core/symbols/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

static struct mp_elf_file *open_build(const char *path, const char *build_id)
{
    struct mp_elf_file *file = mp_elf_file_open(path);
    if (file && g_strcmp0(file->build_id, build_id) != 0)
        g_clear_pointer(&file, mp_elf_file_free);
    return file;
}

static struct mp_elf_file *find_installed(const char *build_id)
{
    g_autofree char *path = g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    return open_build(path, build_id);
}

/* Loaded on demand: it brings libcurl and TLS, which take longer to load than a short program to run. */
static struct mp_elf_file *download(const char *build_id)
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
    return file;
}

static bool has_checksum(const struct mp_elf_file *file, GElf_Word expected)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == expected;
}

static char *real_folder(const char *path)
{
    char *real = realpath(path, NULL);
    char *folder = g_path_get_dirname(real ? real : path);
    free(real);
    return folder;
}

static struct mp_elf_file *follow_debuglink(const struct mp_elf_file *binary)
{
    GElf_Word checksum = 0;
    const char *name = dwelf_elf_gnu_debuglink(binary->elf, &checksum);
    if (!name)
        return NULL;
    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};
    g_autofree char *folder = real_folder(binary->path);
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

struct mp_elf_file *mp_debug_file_find(const struct mp_elf_file *binary, bool debuginfod)
{
    struct mp_elf_file *file = binary->build_id ? find_installed(binary->build_id) : NULL;
    if (!file)
        file = follow_debuglink(binary);
    if (!file && debuginfod && binary->build_id)
        file = download(binary->build_id);
    return file;
}

struct mp_elf_file *mp_debug_file_find_shared(const struct mp_elf_file *file, Dwarf *dwarf, bool debuginfod)
{
    const char *name = NULL;
    const void *id = NULL;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
    if (id_size <= 0)
        return NULL;
    g_autofree char *build_id = mp_elf_format_build_id(id, id_size);
    g_autofree char *folder = real_folder(file->path);
    g_autofree char *path = g_canonicalize_filename(name, g_path_is_absolute(folder) ? folder : NULL);
    struct mp_elf_file *shared = open_build(path, build_id);
    if (!shared)
        shared = find_installed(build_id);
    return !shared && debuginfod ? download(build_id) : shared;
}
