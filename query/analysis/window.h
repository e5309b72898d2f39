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

#endif
