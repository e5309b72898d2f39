/* Asking the collector of a running capture for a snapshot. */
#ifndef MP_ANALYSIS_TAKE_SNAPSHOT_H
#define MP_ANALYSIS_TAKE_SNAPSHOT_H

#include "query/analysis/scope.h"

/*
 * Takes one of each of the scope's running processes, and returns once the capture has the rows. `name` may
 * be NULL. Returns their name, which the caller frees; none of them is earlier than `*start_ns`. Some may
 * have been skipped. If all were, it fails with the reason.
 */
char *mp_take_snapshot(const mp_scope *scope, const char *name, bool long_stop, int64_t *start_ns,
                       GError **error);

#endif
