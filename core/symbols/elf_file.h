/* An ELF file in memory, which holds no descriptor. */
#ifndef MP_SYMBOLS_ELF_FILE_H
#define MP_SYMBOLS_ELF_FILE_H

#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

struct mp_elf_file {
    Elf *elf;
    char *path;
    char *build_id; /* hexadecimal, or NULL */
    bool mapped;
    struct stat status;
};

/* Closes `fd`. Both return NULL unless it is a regular file in 64-bit ELF format. */
struct mp_elf_file *mp_elf_file_adopt(int fd, const char *path);
struct mp_elf_file *mp_elf_file_open(const char *path);
void mp_elf_file_free(struct mp_elf_file *file);

/* True once a mapped file was written over. Reading it then would give wrong names, or SIGBUS. */
bool mp_elf_file_overwritten(const struct mp_elf_file *file);

/* The first section of that type, or NULL. */
Elf_Scn *mp_elf_file_section(const struct mp_elf_file *file, GElf_Word type);

/* `name` is like "debug_line". NULL if there is none. */
Elf_Scn *mp_elf_file_dwarf_section(const struct mp_elf_file *file, const char *name);

bool mp_elf_file_has_dwarf(const struct mp_elf_file *file);

/* Free it with g_free. */
char *mp_elf_format_build_id(const void *bytes, size_t size);

#endif
