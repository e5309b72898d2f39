#ifndef MP_ANALYSIS_WINDOW_H
#define MP_ANALYSIS_WINDOW_H

#include "query/analysis/scope.h"

/*
 * Sets the scope's window from the times, frames and marks in `criteria`. Its processes are already chosen.
 */
void mp_window_resolve(mp_scope *scope, const struct mp_criteria *criteria, GError **error);

/*
 * The processes.id whose frames of that set ('' for the main one) the scope means, or 0 if it has none.
 * Several candidates are an error, as each process counts its own frames.
 */
int64_t mp_frame_process(const mp_scope *scope, const char *frame_set, GError **error);

/* For a capture whose main set is empty: why that may be, as a text and as an error. */
char *mp_why_no_frames(sqlite3 *db, GError **error);
bool mp_fail_without_frames(sqlite3 *db, GError **error);

#endif
