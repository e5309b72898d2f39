/* One unit's table from addresses to source lines. */
#ifndef MP_SYMBOLS_LINE_TABLE_H
#define MP_SYMBOLS_LINE_TABLE_H

#include <elfutils/libdw.h>

#include "core/symbols/module.h"

struct mp_line_table;

/*
 * `section` is the file's .debug_line, or NULL; it is changed while `writing` is held. A damaged table gives
 * no lines.
 */
struct mp_line_table *mp_line_table_new(const Dwarf_Die *unit, Elf_Data *section, GMutex *writing);
void mp_line_table_free(struct mp_line_table *table);

/*
 * These set the file and the line, if they are known. A path is valid UTF-8, and lives as long as the table.
 */
void mp_line_table_find(struct mp_line_table *table, uint64_t address, struct mp_source_frame *frame);
void mp_line_table_find_call(struct mp_line_table *table, Dwarf_Die *call, struct mp_source_frame *frame);

#endif
