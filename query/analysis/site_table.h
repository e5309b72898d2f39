/* Several measures side by side, for each site or whole stack. */
#ifndef MP_ANALYSIS_SITE_TABLE_H
#define MP_ANALYSIS_SITE_TABLE_H

#include "query/analysis/numbers.h"
#include "query/analysis/site_names.h"
#include "query/analysis/totals.h"

enum { MP_SITE_SLOTS = 6 };

struct mp_site_row {
    int64_t pool_id, stack_id, callers_id;
    bool tracked;
    struct mp_amount amounts[MP_SITE_SLOTS];
};

typedef struct mp_site_table {
    GPtrArray *rows; /* struct mp_site_row */
    GHashTable *index;
    unsigned slot_count;
} mp_site_table;

mp_site_table *mp_site_table_new(void);
void mp_site_table_free(mp_site_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_site_table, mp_site_table_free)

/* Puts stack totals, or NULL for none, in the next slot, and returns that. */
unsigned mp_site_table_add(mp_site_table *table, const GArray *totals);

#endif
