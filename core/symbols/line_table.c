#include "core/symbols/line_table.h"

#include <dwarf.h>
#include <string.h>

struct mp_line_table {
    Dwarf_Die unit;
    const char *folder; /* NULL unless it is absolute */
    GHashTable *paths;  /* by the address of libdw's string */
};

static bool read_number(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

/*
 * Linkers leave the rows of discarded code at address 0 or -1, and libdw would sort them in among those of
 * the real code just above. So they are moved far away before it reads them.
 */
static void move_discarded_rows(Elf_Data *section, uint64_t offset, GMutex *writing)
{
    static const uint8_t set_address[] = {0, 1 + sizeof(uint64_t), DW_LNE_set_address};
    const uint64_t far_away = UINT64_C(1) << 62;
    uint32_t length;
    if (offset >= section->d_size || section->d_size - offset < sizeof length)
        return;
    uint8_t *next = (uint8_t *)section->d_buf + offset;
    memcpy(&length, next, sizeof length);
    const uint8_t *end = next + MIN(section->d_size - offset, sizeof length + length);
    while ((next = memmem(next, (size_t)(end - next), set_address, sizeof set_address)) &&
           (size_t)(end - (next += sizeof set_address)) >= sizeof(uint64_t)) {
        uint64_t address;
        memcpy(&address, next, sizeof address);
        if (address == 0 || address == UINT64_MAX) {
            g_mutex_lock(writing);
            memcpy(next, &far_away, sizeof far_away);
            g_mutex_unlock(writing);
        }
    }
}

struct mp_line_table *mp_line_table_new(const Dwarf_Die *unit, Elf_Data *section, GMutex *writing)
{
    struct mp_line_table *table = g_new(struct mp_line_table, 1);
    table->unit = *unit;
    table->paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&table->unit, DW_AT_comp_dir, &attribute));
    table->folder = folder && g_path_is_absolute(folder) ? folder : NULL;
    Dwarf_Word offset;
    if (section && read_number(&table->unit, DW_AT_stmt_list, &offset))
        move_discarded_rows(section, offset, writing);
    return table;
}

void mp_line_table_free(struct mp_line_table *table)
{
    g_hash_table_unref(table->paths);
    g_free(table);
}

static const char *full_path(struct mp_line_table *table, const char *file)
{
    char *path = g_hash_table_lookup(table->paths, file);
    if (path || !file)
        return path;
    g_autofree char *absolute =
        table->folder || g_path_is_absolute(file) ? g_canonicalize_filename(file, table->folder) : NULL;
    path = g_utf8_make_valid(absolute ? absolute : file, -1);
    g_hash_table_insert(table->paths, (void *)file, path);
    return path;
}

void mp_line_table_find(struct mp_line_table *table, uint64_t address, struct mp_source_frame *frame)
{
    Dwarf_Line *line = dwarf_getsrc_die(&table->unit, address);
    if (line) {
        frame->file = full_path(table, dwarf_linesrc(line, NULL, NULL));
        dwarf_lineno(line, &frame->line);
    }
}

void mp_line_table_find_call(struct mp_line_table *table, Dwarf_Die *call, struct mp_source_frame *frame)
{
    Dwarf_Files *files;
    Dwarf_Word number;
    if (read_number(call, DW_AT_call_file, &number) && dwarf_getsrcfiles(&table->unit, &files, NULL) == 0)
        frame->file = full_path(table, dwarf_filesrc(files, number, NULL, NULL));
    if (read_number(call, DW_AT_call_line, &number))
        frame->line = (int)number;
}
