/* The columns of the event tables. schema/events.sql and expanded_views.sql in core/store have the same. */
#ifndef MP_TABLES_COLUMNS_H
#define MP_TABLES_COLUMNS_H

#include "core/store/scan.h"
#include "query/tables/names.h"

/* How a column's value follows from its source, which is a column of the scan. */
enum mp_value_form {
    MP_VALUE_PLAIN,
    MP_VALUE_NULL_IF_ZERO,
    MP_VALUE_NULL_IF_NEVER,
    MP_VALUE_NAME,       /* the source is an id, and this is `field` of its names */
    MP_VALUE_STACK_NAME, /* the same for the stack of the account that the source is */
    MP_VALUE_FRAME,      /* NULL in a process with no frames */
    MP_VALUE_FREE_FRAME,
    MP_VALUE_LEAK_KIND,
    MP_VALUE_CALLERS,
    MP_VALUE_NULL_IF_OPEN,
    MP_VALUE_IS_OPEN,
    MP_VALUE_IS_CUT,
    MP_VALUE_RUNNING_TIME,
    MP_VALUE_FIBER_NAME,
    MP_VALUE_ZONE_NAME,
    MP_VALUE_ZONE_TEXT,
    MP_VALUE_ZONE_VALUE,
    MP_VALUE_ZONE_COLOR,
};

/* What a condition on a column does for a scan. From MP_FILTERS_ROWS on, any comparison helps. */
enum mp_filtering {
    MP_FILTERS_NOTHING,
    MP_FILTERS_EQUAL_ROWS, /* its values may be negative in SQL, so only equality carries over */
    MP_FILTERS_ROWS,
    MP_FILTERS_CHUNKS, /* its values are clustered, so that most chunks are skipped */
};

struct mp_event_column {
    const char *name, *type;
    enum mp_value_form form;
    int source;
    enum mp_filtering filtering;
    enum mp_name_kind names;
    int field;
};

/* The first column is the id. */
struct mp_event_kind {
    struct mp_scan *(*scan)(struct mp_events *events, const struct mp_filter *filter);
    bool ordered_by_id;
    int owner_source; /* the id that leads to the thread and process */
    enum mp_name_kind owner_names;
    int column_count;
    const struct mp_event_column *columns;
};

extern const struct mp_event_kind mp_allocation_kind, mp_zone_kind;

#endif
