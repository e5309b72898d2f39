/*
 * One unit's table from addresses to source lines. libdw would keep and sort every row, which takes most of
 * the time and memory of naming stacks; this notes where stretches of rows begin, and reads one for each
 * query.
 */
#ifndef MP_SYMBOLS_LINE_TABLE_H
#define MP_SYMBOLS_LINE_TABLE_H

#include "core/symbols/line_header.h"

struct mp_line_table;

/* The arguments are those of mp_line_header_read. A damaged table gives the lines before the damage. */
struct mp_line_table *mp_line_table_new(const struct mp_line_sections *sections, uint64_t offset,
                                        const char *unit_folder);
void mp_line_table_free(struct mp_line_table *table);

/* False if no row covers the address. */
bool mp_line_table_find(const struct mp_line_table *table, uint64_t address, uint64_t *file_number,
                        int *line);

/* A path in valid UTF-8 that lives as long as the table, or NULL. It is absolute if the unit's folder is. */
const char *mp_line_table_file(struct mp_line_table *table, uint64_t file_number);

#endif
