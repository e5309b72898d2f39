/* An ELF file in memory, which holds no descriptor. */
#ifndef MP_SYMBOLS_ELF_FILE_H
#define MP_SYMBOLS_ELF_FILE_H

#include <elfutils/libdw.h>
#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

struct mp_elf_file {
    Elf *elf;
    char *path;
    char *build_id; /* hexadecimal, or NULL */
    struct stat status;
    uint8_t *bytes;
    size_t size;
    _Atomic bool mapped; /* `bytes` still follow the file on disk */
    GMutex writing;      /* held to change `bytes`, so that mp_elf_file_detach loses no change */
    GPtrArray *buffers;  /* what was uncompressed */
};

/* Closes `fd`. Both return NULL unless it is a regular file in 64-bit ELF format. */
struct mp_elf_file *mp_elf_file_adopt(int fd, const char *path);
struct mp_elf_file *mp_elf_file_open(const char *path);
void mp_elf_file_free(struct mp_elf_file *file);

/* The ELF file of symbols that is packed into the section .gnu_debugdata, or NULL. */
struct mp_elf_file *mp_elf_file_unpack_debugdata(const struct mp_elf_file *file);

/* Puts a private copy in place of the mapping. Other threads may go on reading. `file` may be NULL. */
void mp_elf_file_detach(struct mp_elf_file *file);

/*
 * True for a small plug-in, which a build may well write over. Packages replace files by renaming, and the
 * kernel lets nobody write to a running program.
 */
bool mp_elf_file_at_risk(const struct mp_elf_file *file);

/* True once a mapped file was written over. Reading it then would give wrong names, or SIGBUS. */
bool mp_elf_file_overwritten(const struct mp_elf_file *file);

/* The first section of that type, or NULL. */
Elf_Scn *mp_elf_file_section(const struct mp_elf_file *file, GElf_Word type);

/* The uncompressed contents of a section whose name is like "debug_line". NULL if there are none. */
Elf_Data *mp_elf_file_data(const struct mp_elf_file *file, const char *name);

/*
 * Uncompresses the sections that names and lines need, hides the others, and opens them. NULL without DWARF.
 */
Dwarf *mp_elf_file_open_dwarf(const struct mp_elf_file *file);

/* Makes libelf and libdw read a section from `bytes`, which must outlive the file. */
void mp_elf_section_redirect(Elf_Scn *section, const void *bytes, size_t size);

/* Whether there is such a section with contents. It uncompresses nothing. */
bool mp_elf_file_has(const struct mp_elf_file *file, const char *name);

/* `size` bytes that a segment with `flag` (PF_R or PF_X) loads at `address`, or NULL. */
const uint8_t *mp_elf_file_loaded(const struct mp_elf_file *file, uint64_t address, uint64_t size,
                                  GElf_Word flag);

/* Finds the next segment of a type. Start with `*index` at 0. */
bool mp_elf_file_next_segment(const struct mp_elf_file *file, int *index, GElf_Word type, GElf_Phdr *segment);

/* The folder that the file is really in, behind symbolic links. Free it with g_free. */
char *mp_elf_file_folder(const struct mp_elf_file *file);

/* Free it with g_free. */
char *mp_elf_format_build_id(const void *bytes, size_t size);

#endif
