#include "core/symbols/line_table.h"

#include <dwarf.h>

#include "core/symbols/extents.h"

enum { STRETCH_ROWS = 32 };

/* The registers of DWARF's state machine that matter here, and the rest of its program. */
struct row {
    struct mp_dwarf_reader program;
    uint64_t address;
    uint32_t file, line;
};

enum outcome { ROW, END_OF_SEQUENCE, END_OF_TABLE };

struct mp_line_table {
    struct mp_line_header header;
    const char *unit_folder;
    char **paths; /* one for each of header.files, made when needed */
    GArray *stretches;
    GArray *first_rows; /* of each stretch */
    struct {
        uint16_t bytes;
        int16_t lines;
    } steps[UINT8_MAX + 1]; /* of each special opcode, which would otherwise take a division */
};

/* True at the end of a sequence. */
static inline bool run_extended_opcode(struct row *row)
{
    struct mp_dwarf_reader operands = mp_dwarf_take(&row->program, mp_dwarf_leb128(&row->program, false));
    uint8_t opcode = mp_dwarf_byte(&operands);
    if (opcode == DW_LNE_set_address)
        row->address = mp_dwarf_fixed(&operands, sizeof row->address);
    return opcode == DW_LNE_end_sequence;
}

static inline enum outcome next_row(const struct mp_line_table *table, struct row *row)
{
    const struct mp_line_header *header = &table->header;
    struct mp_dwarf_reader *program = &row->program;
    while (program->at < program->end) {
        uint8_t opcode = *program->at++;
        if (opcode >= header->opcode_base || opcode == DW_LNS_copy) {
            row->address += table->steps[opcode].bytes;
            row->line += (uint32_t)table->steps[opcode].lines;
            return ROW;
        }
        switch (opcode) {
        case 0:
            if (run_extended_opcode(row))
                return END_OF_SEQUENCE;
            break;
        case DW_LNS_advance_pc:
            row->address += mp_dwarf_leb128(program, false) * header->instruction_bytes;
            break;
        case DW_LNS_const_add_pc:
            row->address += table->steps[UINT8_MAX].bytes;
            break;
        case DW_LNS_fixed_advance_pc:
            row->address += mp_dwarf_fixed(program, 2);
            break;
        case DW_LNS_advance_line:
            row->line += (uint32_t)mp_dwarf_leb128(program, true);
            break;
        case DW_LNS_set_file:
            row->file = (uint32_t)mp_dwarf_leb128(program, false);
            break;
        default:
            for (int operands = header->operand_counts[opcode - 1]; operands > 0; operands--)
                mp_dwarf_leb128(program, false);
        }
    }
    return END_OF_TABLE;
}

static void add_stretch(struct mp_line_table *table, struct row first, uint64_t end)
{
    if (first.address < end) {
        mp_extents_add(table->stretches, first.address, end, table->first_rows->len);
        g_array_append_val(table->first_rows, first);
    }
}

/* Returns the rest of the program. The linker leaves code that it discarded at address 0. */
static struct mp_dwarf_reader index_sequence(struct mp_line_table *table, struct mp_dwarf_reader program)
{
    struct row row = {.program = program, .file = 1, .line = 1};
    enum outcome outcome = next_row(table, &row);
    bool discarded = row.address == 0 || row.address == UINT64_MAX;
    while (outcome == ROW) {
        struct row first = row;
        for (int count = 0; count < STRETCH_ROWS && outcome == ROW; count++)
            outcome = next_row(table, &row);
        if (!discarded)
            add_stretch(table, first, row.address);
    }
    return row.program;
}

struct mp_line_table *mp_line_table_new(const struct mp_line_sections *sections, uint64_t offset,
                                        const char *unit_folder)
{
    struct mp_line_table *table = g_new0(struct mp_line_table, 1);
    const struct mp_line_header *header = &table->header;
    table->header = mp_line_header_read(sections, offset, unit_folder);
    table->unit_folder = unit_folder && g_path_is_absolute(unit_folder) ? unit_folder : NULL;
    table->paths = g_new0(char *, header->files->len);
    table->stretches = g_array_new(FALSE, FALSE, sizeof(struct mp_extent));
    table->first_rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    for (int step = 0; header->line_range && header->opcode_base + step <= UINT8_MAX; step++) {
        table->steps[header->opcode_base + step].bytes =
            step / header->line_range * header->instruction_bytes;
        table->steps[header->opcode_base + step].lines = header->line_base + step % header->line_range;
    }
    for (struct mp_dwarf_reader program = header->program; program.at < program.end;)
        program = index_sequence(table, program);
    mp_extents_sort(table->stretches);
    return table;
}

void mp_line_table_free(struct mp_line_table *table)
{
    for (guint i = 0; i < table->header.files->len; i++)
        g_free(table->paths[i]);
    g_free(table->paths);
    g_array_unref(table->header.files);
    g_array_unref(table->stretches);
    g_array_unref(table->first_rows);
    g_free(table);
}

bool mp_line_table_find(const struct mp_line_table *table, uint64_t address, uint64_t *file_number, int *line)
{
    const struct mp_extent *stretch = mp_extents_find(table->stretches, address);
    if (!stretch)
        return false;
    struct row row = g_array_index(table->first_rows, struct row, stretch->value);
    do {
        *file_number = row.file;
        *line = (int)row.line;
    } while (next_row(table, &row) == ROW && row.address <= address);
    return true;
}

static char *full_path(const struct mp_line_file *file, const char *unit_folder)
{
    g_autofree char *joined = file->folder && *file->folder && !g_path_is_absolute(file->name)
                                  ? g_strconcat(file->folder, "/", file->name, NULL)
                                  : g_strdup(file->name);
    g_autofree char *absolute =
        unit_folder || g_path_is_absolute(joined) ? g_canonicalize_filename(joined, unit_folder) : NULL;
    return g_utf8_make_valid(absolute ? absolute : joined, -1);
}

const char *mp_line_table_file(struct mp_line_table *table, uint64_t file_number)
{
    if (file_number >= table->header.files->len)
        return NULL;
    const struct mp_line_file *file = &g_array_index(table->header.files, struct mp_line_file, file_number);
    if (file->name && !table->paths[file_number])
        table->paths[file_number] = full_path(file, table->unit_folder);
    return table->paths[file_number];
}
