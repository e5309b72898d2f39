/* The header of a line table in DWARF 2 to 5. libdw gives its files only after it has read all the rows. */
#ifndef MP_SYMBOLS_LINE_HEADER_H
#define MP_SYMBOLS_LINE_HEADER_H

#include <glib.h>

#include "core/symbols/dwarf_reader.h"

/* .debug_line, .debug_line_str and .debug_str, uncompressed. */
struct mp_line_sections {
    struct mp_dwarf_reader tables, line_strings, strings;
};

struct mp_line_file {
    const char *folder, *name; /* either may be NULL */
};

struct mp_line_header {
    struct mp_dwarf_reader program; /* empty unless the header makes sense */
    uint8_t instruction_bytes, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* of the opcodes from 1 to below opcode_base */
    GArray *files;                 /* struct mp_line_file by number; free it */
};

/* `offset` and `unit_folder` are a unit's DW_AT_stmt_list and DW_AT_comp_dir; the latter may be NULL. */
struct mp_line_header mp_line_header_read(const struct mp_line_sections *sections, uint64_t offset,
                                          const char *unit_folder);

#endif
