/* Allocations that a stack buffer, a reused buffer or a reserve would save. */
#ifndef MP_ANALYSIS_TEMPORARY_H
#define MP_ANALYSIS_TEMPORARY_H

#include "query/analysis/scope.h"

struct mp_temporary {
    int64_t pool_id, stack_id;
    int64_t count;
    struct mp_amount total; /* all allocations of the site */
};

/*
 * A GArray of struct mp_temporary, highest count first. It counts blocks that their thread freed before it
 * allocated again or, if `lifetime_ns` is not 0, those that lived for less than that.
 */
GArray *mp_temporaries(const mp_scope *scope, int64_t lifetime_ns, GError **error);

#endif
