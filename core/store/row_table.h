/*
 * Copies events into an ordinary table. A program's exit waits for this, and SQLite's time goes with the
 * number of values. So it pulls the rows through a virtual table, and small fields share an integer, each
 * with as many bits as it needs. The view KIND_rows shows the table KIND_values with a column for each field.
 */
#ifndef MP_STORE_ROW_TABLE_H
#define MP_STORE_ROW_TABLE_H

#include "core/store/scan.h"
#include "core/store/statements.h"

enum mp_row_field_type {
    MP_ROW_INTEGER,
    MP_ROW_NULL_IF_ZERO,
    MP_ROW_NULL_IF_NEVER,
    MP_ROW_ZONE_NAME,
    MP_ROW_ZONE_TEXT,
    MP_ROW_FIBER_NAME,
};

struct mp_row_field {
    const char *name;
    int column; /* of the scan */
    enum mp_row_field_type type;
    bool is_small; /* mostly; it gets a column of its own if it is not */
};

/* The first field is the id. */
struct mp_row_table {
    const char *kind;
    struct mp_scan *(*scan)(struct mp_events *events, const struct mp_filter *filter);
    const struct mp_row_field *fields;
    int field_count;
    const char *numbered_sql; /* NULL, or selects whether the scan gives the ids 1, 2, 3 and so on */
};

/* Creates the table and the view. Errors are left in `statements`. */
void mp_row_table_write(struct mp_statements *statements, struct mp_events *events,
                        const struct mp_row_table *table);

#endif
