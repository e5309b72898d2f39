/* The heap and allocs profiles of Go's net/http/pprof, for any number of captures at once. */
#ifndef MP_EXPORT_HEAP_PROFILE_H
#define MP_EXPORT_HEAP_PROFILE_H

#include <stdio.h>

#include "query/analysis/scope.h"

struct mp_heap_profile;

/* Failures, also later ones, go to `error`. Nothing is kept of a scope beyond the call that it is passed to.
 */
struct mp_heap_profile *mp_heap_profile_begin(FILE *out, bool shows_allocations, GError **error);

/* Keeps a capture's totals, so that mp_heap_profile_add writes only what has changed since. */
void mp_heap_profile_remember(struct mp_heap_profile *profile, const mp_scope *scope);

void mp_heap_profile_add(struct mp_heap_profile *profile, const mp_scope *scope);

/* `duration_ns` is 0 unless it is a profile of changes. */
void mp_heap_profile_end(struct mp_heap_profile *profile, int64_t duration_ns);

#endif
