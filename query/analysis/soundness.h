#ifndef MP_ANALYSIS_SOUNDNESS_H
#define MP_ANALYSIS_SOUNDNESS_H

#include "query/analysis/scope.h"

/*
 * Fails, saying why, unless the capture holds every allocation that the program made in the scope's window
 * on a run that came to a proper end. Only then does a low number show that a budget was kept.
 */
bool mp_require_sound(const mp_scope *scope, GError **error);

#endif
