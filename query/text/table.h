/* Aligned columns, for rows.c. The first rows are held back to set the widths; the rest stream. */
#ifndef MP_TEXT_TABLE_H
#define MP_TEXT_TABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct mp_text_table;

struct mp_text_table *mp_text_table_begin(FILE *out, const char *const *columns, bool with_units);

/* One number in three forms; the column's unit picks among them. */
void mp_text_table_number(struct mp_text_table *table, double real, int64_t rounded, const char *digits);
void mp_text_table_text(struct mp_text_table *table, const char *text, size_t length);

void mp_text_table_end(struct mp_text_table *table);

#endif
