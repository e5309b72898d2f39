/* Says which modules in an answer lack symbols, and how to get them. */
#ifndef MP_CLI_MISSING_SYMBOLS_H
#define MP_CLI_MISSING_SYMBOLS_H

#include "query/analysis/scope.h"

/* The answer shows this frame. Nothing is noted if it has a name. */
void mp_missing_symbols_note(const mp_scope *scope, const struct mp_stack_frame *frame, GError **error);

/* Prints what was noted on standard error, if anything, and forgets it. */
void mp_missing_symbols_print(void);

#endif
