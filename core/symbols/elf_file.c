#include "core/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum { MAX_COPIED_BYTES = 8 << 20, MAX_UNPACKED_BYTES = 1 << 30, UNPACK_STEP_BYTES = 1 << 16 };

char *mp_elf_format_build_id(const void *bytes, size_t size)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", ((const unsigned char *)bytes)[i]);
    return g_string_free(text, FALSE);
}

bool mp_elf_file_next_segment(const struct mp_elf_file *file, int *index, GElf_Word type, GElf_Phdr *segment)
{
    while (gelf_getphdr(file->elf, (*index)++, segment)) {
        if (segment->p_type == type)
            return true;
    }
    return false;
}

const uint8_t *mp_elf_file_loaded(const struct mp_elf_file *file, uint64_t address, uint64_t size,
                                  GElf_Word flag)
{
    GElf_Phdr segment;
    for (int i = 0; mp_elf_file_next_segment(file, &i, PT_LOAD, &segment);) {
        uint64_t offset = address - segment.p_vaddr;
        if ((segment.p_flags & flag) && offset <= segment.p_filesz && size <= segment.p_filesz - offset &&
            segment.p_offset <= file->size && segment.p_filesz <= file->size - segment.p_offset)
            return file->bytes + segment.p_offset + offset;
    }
    return NULL;
}

struct mp_elf_file *mp_elf_file_adopt(int fd, const char *path)
{
    struct mp_elf_file *file = g_new0(struct mp_elf_file, 1);
    elf_version(EV_CURRENT);
    /* In this mode libelf never writes to its mapping. */
    if (fstat(fd, &file->status) == 0 && S_ISREG(file->status.st_mode))
        file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool usable = gelf_getclass(file->elf) == ELFCLASS64 && elf_cntl(file->elf, ELF_C_FDREAD) == 0;
    close(fd);
    if (!usable) {
        mp_elf_file_free(file);
        return NULL;
    }
    file->bytes = (uint8_t *)elf_rawfile(file->elf, &file->size);
    /* Where mapping fails, libelf reads the file into the heap, which is not aligned to pages. */
    file->mapped = mprotect(file->bytes, file->size, PROT_READ | PROT_WRITE) == 0;
    file->path = g_strdup(path);
    file->buffers = g_ptr_array_new_with_free_func(g_free);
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
    g_clear_pointer(&file->buffers, g_ptr_array_unref);
    g_mutex_clear(&file->writing);
    g_free(file->path);
    g_free(file->build_id);
    g_free(file);
}

static GByteArray *unpack_xz(const Elf_Data *packed)
{
    GByteArray *bytes = g_byte_array_new();
    lzma_stream stream = {.next_in = packed->d_buf, .avail_in = packed->d_size};
    lzma_ret result = lzma_stream_decoder(&stream, MAX_UNPACKED_BYTES, 0);
    while (result == LZMA_OK && stream.total_out < MAX_UNPACKED_BYTES) {
        g_byte_array_set_size(bytes, (guint)stream.total_out + UNPACK_STEP_BYTES);
        stream.next_out = bytes->data + stream.total_out;
        stream.avail_out = UNPACK_STEP_BYTES;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    g_byte_array_set_size(bytes, result == LZMA_STREAM_END ? (guint)stream.total_out : 0);
    lzma_end(&stream);
    return bytes;
}

struct mp_elf_file *mp_elf_file_unpack_debugdata(const struct mp_elf_file *file)
{
    const Elf_Data *packed = mp_elf_file_data(file, "gnu_debugdata");
    if (!packed)
        return NULL;
    struct mp_elf_file *inner = g_new0(struct mp_elf_file, 1);
    GByteArray *unpacked = unpack_xz(packed);
    inner->size = unpacked->len;
    inner->bytes = g_byte_array_free(unpacked, FALSE);
    inner->buffers = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(inner->buffers, inner->bytes);
    inner->elf = elf_memory((char *)inner->bytes, inner->size);
    if (gelf_getclass(inner->elf) != ELFCLASS64)
        g_clear_pointer(&inner, mp_elf_file_free);
    return inner;
}

/* Writing to each page would not do: truncating a file takes away even the pages copied on write. */
void mp_elf_file_detach(struct mp_elf_file *file)
{
    if (!file)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->writing);
    if (!file->mapped || mp_elf_file_overwritten(file))
        return;
    void *copy =
        mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (copy == MAP_FAILED)
        return;
    memcpy(copy, file->bytes, file->size);
    if (mremap(copy, file->size, file->size, MREMAP_MAYMOVE | MREMAP_FIXED, file->bytes) == MAP_FAILED)
        munmap(copy, file->size);
    else
        file->mapped = false;
}

bool mp_elf_file_at_risk(const struct mp_elf_file *file)
{
    return file->size <= MAX_COPIED_BYTES && !g_str_has_prefix(file->path, "/usr/") &&
           !g_str_has_prefix(file->path, "/lib") &&
           !mp_elf_file_next_segment(file, &(int){0}, PT_INTERP, &(GElf_Phdr){0});
}

bool mp_elf_file_overwritten(const struct mp_elf_file *file)
{
    struct stat now;
    if (!file || !file->mapped || g_str_has_prefix(file->path, "/usr/lib/") || stat(file->path, &now) != 0)
        return false;
    const struct stat *then = &file->status;
    /* Another thread may have detached it meanwhile. */
    return file->mapped && now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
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

static Elf_Scn *find_section(const struct mp_elf_file *file, const char *name)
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

void mp_elf_section_redirect(Elf_Scn *section, const void *bytes, size_t size)
{
    Elf_Data *raw = elf_rawdata(section, NULL);
    Elf_Data *const views[] = {raw, elf_getdata(section, NULL)};
    for (size_t i = 0; i < G_N_ELEMENTS(views) && views[i]; i++) {
        views[i]->d_buf = (void *)bytes;
        views[i]->d_size = size;
        views[i]->d_type = ELF_T_BYTE;
    }
}

enum { COMPRESS_ZSTD = 2 }; /* newer than Debian 12's elf.h */

/* Whether that many bytes can hold what the header claims, at the best ratio that their format allows. */
static bool is_possible(const Elf64_Chdr *header, size_t packed_bytes)
{
    uint64_t ratio = header->ch_type == ELFCOMPRESS_ZLIB ? 1032
                     : header->ch_type == COMPRESS_ZSTD  ? 32768
                                                         : 0;
    return ratio && header->ch_size <= ratio * packed_bytes;
}

static bool uncompress(const Elf64_Chdr *header, const Elf_Data *section, void *bytes)
{
    const char *packed = (const char *)section->d_buf + sizeof *header;
    size_t packed_size = section->d_size - sizeof *header;
    if (header->ch_type == COMPRESS_ZSTD)
        return ZSTD_decompress(bytes, header->ch_size, packed, packed_size) == header->ch_size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater && header->ch_type == ELFCOMPRESS_ZLIB &&
                libdeflate_zlib_decompress(inflater, packed, packed_size, bytes, header->ch_size, NULL) ==
                    LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

/* Huge pages spare a large section most of its page faults. NULL if a damaged size asks for too much. */
static void *allocate_section(size_t size)
{
    enum { HUGE_PAGE_BYTES = 2 << 20 };
    char *bytes = g_try_malloc(size);
    size_t before = -(uintptr_t)bytes % HUGE_PAGE_BYTES;
    if (bytes && size > before + HUGE_PAGE_BYTES)
        madvise(bytes + before, size - before, MADV_HUGEPAGE);
    return bytes;
}

/* libelf's own way takes twice as long, and before 0.189 it does not know zstd. */
static void uncompress_section(const struct mp_elf_file *file, Elf_Scn *section, Elf64_Shdr *header)
{
    const Elf_Data *packed = elf_rawdata(section, NULL);
    Elf64_Chdr compression;
    void *bytes = NULL;
    if (packed && packed->d_buf && packed->d_size >= sizeof compression) {
        memcpy(&compression, packed->d_buf, sizeof compression);
        if (is_possible(&compression, packed->d_size))
            bytes = allocate_section(compression.ch_size);
    }
    if (bytes && uncompress(&compression, packed, bytes)) {
        g_ptr_array_add(file->buffers, bytes);
        mp_elf_section_redirect(section, bytes, compression.ch_size);
        header->sh_flags &= ~(Elf64_Xword)SHF_COMPRESSED;
    } else {
        g_free(bytes);
        header->sh_type = SHT_NOBITS;
    }
}

Elf_Data *mp_elf_file_data(const struct mp_elf_file *file, const char *name)
{
    Elf_Scn *section = find_section(file, name);
    Elf64_Shdr *header = elf64_getshdr(section);
    if (header && (header->sh_flags & SHF_COMPRESSED))
        uncompress_section(file, section, header);
    Elf_Data *data = header && header->sh_type != SHT_NOBITS ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? data : NULL;
}

Dwarf *mp_elf_file_open_dwarf(const struct mp_elf_file *file)
{
    static const char *const needed[] = {"debug_abbrev",      "debug_addr",   "debug_info",     "debug_line",
                                         "debug_line_str",    "debug_ranges", "debug_rnglists", "debug_str",
                                         "debug_str_offsets", "debug_types"};
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        mp_elf_file_data(file, needed[i]);
    /* libdw would uncompress the rest too. */
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        Elf64_Shdr *header = elf64_getshdr(section);
        if (header && (header->sh_flags & SHF_COMPRESSED))
            header->sh_type = SHT_NOBITS;
    }
    return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

bool mp_elf_file_has(const struct mp_elf_file *file, const char *name)
{
    return find_section(file, name) != NULL;
}

char *mp_elf_file_folder(const struct mp_elf_file *file)
{
    char *real = realpath(file->path, NULL);
    char *folder = g_path_get_dirname(real ? real : file->path);
    free(real);
    return folder;
}
