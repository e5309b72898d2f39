/*
 * What the chosen blocks hold at evenly spaced moments, up to the end of the window or of the last chosen
 * process. Tracked blocks count only if pools are chosen.
 */
#ifndef MP_ANALYSIS_MOMENTS_H
#define MP_ANALYSIS_MOMENTS_H

#include "query/analysis/scope.h"

/* The last moment of each ten is detailed. */
enum { MP_MOMENTS = 100, MP_MOMENTS_PER_DETAIL = 10 };

typedef struct mp_moments {
    int64_t first_ns, step_ns; /* in a very short window, the first ones may be negative */
    int64_t bytes[MP_MOMENTS + 1];
    GArray *accounts; /* private */
} mp_moments;

/* Never NULL. */
mp_moments *mp_moments_find(const mp_scope *scope, GError **error);
void mp_moments_free(mp_moments *moments);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_moments, mp_moments_free)

int64_t mp_moment_ns(const mp_moments *moments, int moment);

/* The first moment at or after that time; MP_MOMENTS if there is none. */
int mp_moment_from(const mp_moments *moments, int64_t time_ns);

/* What was held, as mp_caller_totals gives it, or NULL if the moment is not detailed. */
GArray *mp_moment_details(const mp_moments *moments, int moment);

#endif
