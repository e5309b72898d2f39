#include "core/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_COPIED_BYTES = 8 << 20 };

char *mp_elf_format_build_id(const void *bytes, size_t size)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", ((const unsigned char *)bytes)[i]);
    return g_string_free(text, FALSE);
}

static bool is_program(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            return true;
    }
    return false;
}

/*
 * A plug-in may be rebuilt in place before its addresses are resolved. Packages replace files by renaming,
 * and the kernel lets nobody write to a running program.
 */
static bool worth_copying(const struct mp_elf_file *file, const char *path)
{
    return file->status.st_size <= MAX_COPIED_BYTES && !g_str_has_prefix(path, "/usr/") &&
           !g_str_has_prefix(path, "/lib") && !is_program(file->elf);
}

struct mp_elf_file *mp_elf_file_adopt(int fd, const char *path)
{
    struct mp_elf_file *file = g_new0(struct mp_elf_file, 1);
    elf_version(EV_CURRENT);
    if (fstat(fd, &file->status) == 0 && S_ISREG(file->status.st_mode)) {
        file->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
        file->mapped = !worth_copying(file, path);
        if (!file->mapped) {
            elf_end(file->elf);
            file->elf = elf_begin(fd, ELF_C_READ, NULL);
        }
    }
    bool usable = gelf_getclass(file->elf) == ELFCLASS64 && elf_cntl(file->elf, ELF_C_FDREAD) == 0;
    close(fd);
    if (!usable) {
        mp_elf_file_free(file);
        return NULL;
    }
    file->path = g_strdup(path);
    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (id_size > 0)
        file->build_id = mp_elf_format_build_id(id, id_size);
    return file;
}

struct mp_elf_file *mp_elf_file_open(const char *path)
{
    /* The path comes out of a file, and merely opening a device or a pipe can have effects. */
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? NULL : mp_elf_file_adopt(fd, path);
}

void mp_elf_file_free(struct mp_elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    g_free(file->path);
    g_free(file->build_id);
    g_free(file);
}

bool mp_elf_file_overwritten(const struct mp_elf_file *file)
{
    struct stat now;
    if (!file || !file->mapped || g_str_has_prefix(file->path, "/usr/lib/") || stat(file->path, &now) != 0)
        return false;
    const struct stat *then = &file->status;
    return now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
           (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

Elf_Scn *mp_elf_file_section(const struct mp_elf_file *file, GElf_Word type)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    }
    return NULL;
}

Elf_Scn *mp_elf_file_dwarf_section(const struct mp_elf_file *file, const char *name)
{
    size_t names = 0;
    GElf_Shdr header;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        /* An older way to mark a compressed section is to call it .zdebug_info. */
        if (found && header.sh_type != SHT_NOBITS && found[0] == '.' &&
            strcmp(found + 1 + (found[1] == 'z'), name) == 0)
            return section;
    }
    return NULL;
}

bool mp_elf_file_has_dwarf(const struct mp_elf_file *file)
{
    return mp_elf_file_dwarf_section(file, "debug_info") != NULL;
}
