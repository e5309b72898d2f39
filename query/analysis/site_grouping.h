/* Makes sites of whole stacks as the collector does, for regrouping. */
#ifndef MP_ANALYSIS_SITE_GROUPING_H
#define MP_ANALYSIS_SITE_GROUPING_H

#include "query/analysis/stacks.h"

typedef struct mp_site_grouping mp_site_grouping;

/* A site's frames that the capture has no stack_id for. */
struct mp_new_stack {
    int64_t stack_id;
    const struct mp_stack *first;
    guint frame_count;
};

/* Never NULL. */
mp_site_grouping *mp_site_grouping_new(sqlite3 *db, mp_stacks *stacks, int64_t depth, GError **error);
void mp_site_grouping_free(mp_site_grouping *grouping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_site_grouping, mp_site_grouping_free)

/* The stack_id of a whole stack's site. `is_short` is set if it is cut before the site has all its frames. */
int64_t mp_site_grouping_apply(mp_site_grouping *grouping, const struct mp_stack *whole, bool *is_short);

/* The struct mp_new_stack of the ids given so far. */
const GArray *mp_site_grouping_new_stacks(const mp_site_grouping *grouping);

#endif
