/* Gives SQLite the values of one event. */
#ifndef MP_TABLES_ROW_H
#define MP_TABLES_ROW_H

#include "query/tables/columns.h"

struct mp_event_row {
    const struct mp_event_kind *kind;
    struct mp_cell_cache *names;
    struct mp_scan *scan;
    uint32_t index;                          /* in the scan's chunk */
    const uint64_t *sources[MP_MAX_COLUMNS]; /* the chunk's columns that have been used */
    bool has_read;                           /* the scan was asked for something, and so may have failed */
};

static inline uint64_t mp_event_row_source(struct mp_event_row *row, int source)
{
    if (G_UNLIKELY(!row->sources[source])) {
        row->sources[source] = mp_scan_column(row->scan, source);
        row->has_read = true;
    }
    return row->sources[source][row->index];
}

void mp_event_row_result(struct mp_event_row *row, const struct mp_event_column *column,
                         sqlite3_context *context);

#endif
