/*
 * Fills an empty table of integers by appending its pages to the database file. A program's exit waits for
 * its capture to be expanded, and INSERT takes several times as long.
 */
#ifndef MP_STORE_TABLE_PAGES_H
#define MP_STORE_TABLE_PAGES_H

#include "core/store/statements.h"

struct mp_table_pages;

/*
 * The caller holds a write transaction that changes nothing, and ends it after mp_table_pages_finish. NULL if
 * the file is in WAL mode or not laid out as we make it. Errors are left in `statements`.
 */
struct mp_table_pages *mp_table_pages_new(struct mp_statements *statements, const char *table);

/* Up to 14 values. The first is the INTEGER PRIMARY KEY, and must rise. Bit i of `nulls` makes value i NULL.
 */
void mp_table_pages_add(struct mp_table_pages *pages, const int64_t *values, int count, uint32_t nulls);

/* Frees it. After an error the table stays empty and the file is as it was. */
void mp_table_pages_finish(struct mp_table_pages *pages);

#endif
