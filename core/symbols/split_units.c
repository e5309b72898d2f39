/*
 * libdw before 0.191 knows no packages, and opens a .dwo file only by the path in its skeleton unit. So a
 * unit is cut out of its package into a .dwo file in memory, and libdw is given a small skeleton of our own
 * that names that file. The same skeleton leads it to a .dwo file that was moved.
 */
#include "core/symbols/split_units.h"

#include <dwarf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct mp_split_units {
    const struct mp_elf_file *file;
    const GPtrArray *packages;
    GPtrArray *skeletons; /* Dwarf, each of which owns its split unit */
};

struct made_section {
    const char *name;
    const void *bytes;
    size_t size;
    bool lent; /* shared by all units: the file gets a hole, and libdw is pointed at `bytes` afterwards */
};

enum { MAX_SECTIONS = 5 };

struct mp_split_units *mp_split_units_new(const struct mp_elf_file *file, const GPtrArray *packages)
{
    struct mp_split_units *units = g_new(struct mp_split_units, 1);
    *units = (struct mp_split_units){file, packages, g_ptr_array_new()};
    return units;
}

void mp_split_units_free(struct mp_split_units *units)
{
    for (guint i = 0; i < units->skeletons->len; i++)
        dwarf_end(units->skeletons->pdata[i]);
    g_ptr_array_unref(units->skeletons);
    g_free(units);
}

static bool put(int fd, const void *bytes, size_t size, uint64_t offset)
{
    return size == 0 || pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* An ELF file in memory, for the machine of `model`, whose sections are numbered from 1. -1 on failure. */
static int write_elf(const struct mp_elf_file *model, const struct made_section sections[MAX_SECTIONS])
{
    Elf64_Shdr headers[MAX_SECTIONS + 2] = {0};
    Elf64_Ehdr header = {.e_type = ET_REL,
                         .e_machine = elf64_getehdr(model->elf)->e_machine,
                         .e_version = EV_CURRENT,
                         .e_shoff = sizeof header,
                         .e_ehsize = sizeof header,
                         .e_shentsize = sizeof *headers,
                         .e_shnum = G_N_ELEMENTS(headers),
                         .e_shstrndx = MAX_SECTIONS + 1};
    memcpy(header.e_ident, model->bytes, EI_NIDENT);
    int fd = memfd_create("split unit", MFD_CLOEXEC);
    bool written = fd >= 0;
    uint64_t end = sizeof header + sizeof headers;
    g_autoptr(GString) names = g_string_new_len("", 1);
    for (int i = 0; i < MAX_SECTIONS && sections[i].name; i++) {
        headers[i + 1] = (Elf64_Shdr){.sh_name = (Elf64_Word)names->len,
                                      .sh_type = SHT_PROGBITS,
                                      .sh_offset = end,
                                      .sh_size = sections[i].size};
        g_string_append_printf(names, ".%s%c", sections[i].name, '\0');
        written = written && (sections[i].lent || put(fd, sections[i].bytes, sections[i].size, end));
        end += sections[i].size;
    }
    headers[header.e_shstrndx] = (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = end, .sh_size = names->len};
    if (written && put(fd, &header, sizeof header, 0) && put(fd, headers, sizeof headers, header.e_shoff) &&
        put(fd, names->str, names->len, end))
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

static void lend(Dwarf *dwarf, const struct made_section sections[MAX_SECTIONS])
{
    for (int i = 0; i < MAX_SECTIONS; i++) {
        if (sections[i].lent)
            mp_elf_section_redirect(elf_getscn(dwarf_getelf(dwarf), i + 1), sections[i].bytes,
                                    sections[i].size);
    }
}

static struct made_section lent_section(const struct mp_elf_file *file, const char *name, uint64_t from)
{
    const Elf_Data *data = mp_elf_file_data(file, name);
    if (!data || from > data->d_size)
        return (struct made_section){.name = name};
    return (struct made_section){name, (const char *)data->d_buf + from, data->d_size - from, true};
}

static uint64_t number_or_zero(Dwarf_Die *die, unsigned name)
{
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &(Dwarf_Attribute){0}), &number);
    return number;
}

/* Opens the unit with that id in the .dwo file at `path`, with the addresses and ranges of `skeleton`. */
static bool open_dwo(struct mp_split_units *units, Dwarf_Die *skeleton, uint64_t id, const char *path,
                     Dwarf_Die *root)
{
    enum { ABBREVIATION = 1, TWO_BYTES = 0x80 };
    /* clang-format off */
    static const uint8_t abbreviations[] = {
        ABBREVIATION, DW_TAG_compile_unit, DW_CHILDREN_no,
        DW_AT_low_pc, DW_FORM_addr,
        TWO_BYTES | (DW_AT_GNU_dwo_id & 0x7f), DW_AT_GNU_dwo_id >> 7, DW_FORM_data8,
        TWO_BYTES | (DW_AT_GNU_dwo_name & 0x7f), DW_AT_GNU_dwo_name >> 7, DW_FORM_string,
        0, 0, 0};
    /* clang-format on */
    Dwarf_Addr base = 0;
    dwarf_lowpc(skeleton, &base);
    struct __attribute__((packed)) {
        uint32_t length;
        uint16_t version;
        uint32_t abbreviation_offset;
        uint8_t address_size, abbreviation;
        uint64_t low_pc, id;
        char path[PATH_MAX];
    } unit = {sizeof unit - sizeof unit.length, 4, 0, sizeof base, ABBREVIATION, base, id, ""};
    g_strlcpy(unit.path, path, sizeof unit.path);
    const struct made_section sections[MAX_SECTIONS] = {
        {"debug_info", &unit, sizeof unit, false},
        {"debug_abbrev", abbreviations, sizeof abbreviations, false},
        lent_section(units->file, "debug_addr",
                     number_or_zero(skeleton, DW_AT_addr_base) +
                         number_or_zero(skeleton, DW_AT_GNU_addr_base)),
        lent_section(units->file, "debug_ranges", number_or_zero(skeleton, DW_AT_GNU_ranges_base))};
    int fd = write_elf(units->file, sections);
    if (fd < 0)
        return false;
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    elf_cntl(dwarf_getelf(dwarf), ELF_C_FDREAD);
    close(fd);
    lend(dwarf, sections);
    Dwarf_CU *first = NULL;
    if (dwarf_get_units(dwarf, NULL, &first, NULL, NULL, NULL, root) != 0 || !root->addr) {
        dwarf_end(dwarf);
        return false;
    }
    g_ptr_array_add(units->skeletons, dwarf);
    return true;
}

/* 0 past the end. */
static uint32_t index_word(const Elf_Data *index, uint64_t number)
{
    uint32_t word = 0;
    if (number < index->d_size / sizeof word)
        memcpy(&word, (const char *)index->d_buf + number * sizeof word, sizeof word);
    return word;
}

/*
 * The words that begin .debug_cu_index. Then come ids and row numbers by hash, column kinds, offsets, sizes.
 */
enum { INDEX_VERSION, INDEX_COLUMNS, INDEX_ROWS, INDEX_SLOTS, INDEX_IDS, MAX_COLUMNS = 16 };

/* Counted from 1; 0 if the package lacks the unit. */
static uint32_t find_row(const Elf_Data *index, uint64_t id)
{
    const uint64_t slots = MIN(index_word(index, INDEX_SLOTS), index->d_size);
    for (uint64_t tries = 0, hash = id; tries < slots; tries++, hash += id >> 32 | 1) {
        uint64_t slot = hash & (slots - 1), at = INDEX_IDS + 2 * slot;
        uint32_t row = index_word(index, INDEX_IDS + 2 * slots + slot);
        if (row == 0 || ((uint64_t)index_word(index, at + 1) << 32 | index_word(index, at)) == id)
            return row;
    }
    return 0;
}

/* A unit's share of one of the package's sections. */
static struct made_section cut_out(const struct mp_elf_file *package, const Elf_Data *index, uint32_t row,
                                   uint32_t kind, const char *name)
{
    const Elf_Data *data = mp_elf_file_data(package, name);
    const uint64_t columns = MIN(index_word(index, INDEX_COLUMNS), MAX_COLUMNS);
    const uint64_t kinds = INDEX_IDS + 3 * (uint64_t)index_word(index, INDEX_SLOTS);
    for (uint64_t at = kinds; data && at < kinds + columns; at++) {
        uint64_t offset = index_word(index, at + row * columns);
        uint64_t size = index_word(index, at + ((uint64_t)row + index_word(index, INDEX_ROWS)) * columns);
        if (index_word(index, at) == kind && offset + size <= data->d_size)
            return (struct made_section){name, (const char *)data->d_buf + offset, size, false};
    }
    return (struct made_section){.name = name};
}

static bool open_packed(struct mp_split_units *units, Dwarf_Die *skeleton, uint64_t id,
                        const struct mp_elf_file *package, Dwarf_Die *root)
{
    const Elf_Data *index =
        mp_elf_file_overwritten(package) ? NULL : mp_elf_file_data(package, "debug_cu_index");
    uint32_t row = index ? find_row(index, id) : 0;
    if (row == 0)
        return false;
    /* DWARF 4 has no such lists, and its packages give that number another meaning. */
    const struct made_section sections[MAX_SECTIONS] = {
        cut_out(package, index, row, DW_SECT_INFO, "debug_info.dwo"),
        cut_out(package, index, row, DW_SECT_ABBREV, "debug_abbrev.dwo"),
        cut_out(package, index, row, DW_SECT_STR_OFFSETS, "debug_str_offsets.dwo"),
        cut_out(package, index, row, DW_SECT_RNGLISTS, "debug_rnglists.dwo"),
        lent_section(package, "debug_str.dwo", 0)};
    int fd = write_elf(package, sections);
    if (fd < 0)
        return false;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    bool found = open_dwo(units, skeleton, id, path, root);
    close(fd);
    if (found)
        lend(dwarf_cu_getdwarf(root->cu), sections);
    return found;
}

/* Looks beside the file with the skeleton, under the recorded name and ever less of its folders. */
static bool open_moved(struct mp_split_units *units, Dwarf_Die *skeleton, uint64_t id, Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute));
    if (!name)
        name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
    g_autofree char *folder = mp_elf_file_folder(units->file);
    for (; name && *name; name = strchr(name + 1, '/')) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && open_dwo(units, skeleton, id, path, root))
            return true;
    }
    return false;
}

Dwarf_Die mp_split_units_root(struct mp_split_units *units, Dwarf_Die *unit)
{
    uint8_t type = 0;
    uint64_t id = 0;
    Dwarf_Die root = {0};
    if (dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, &id, NULL, NULL) != 0 || type != DW_UT_skeleton)
        return *unit;
    for (guint i = 0; i < units->packages->len; i++) {
        if (open_packed(units, unit, id, units->packages->pdata[i], &root))
            return root;
    }
    if (dwarf_cu_info(unit->cu, NULL, NULL, NULL, &root, NULL, NULL, NULL) == 0 && root.addr)
        return root;
    return open_moved(units, unit, id, &root) ? root : *unit;
}
