/* What several commands say about memory beyond the heap. */
#ifndef MP_CLI_RESIDENT_SECTION_H
#define MP_CLI_RESIDENT_SECTION_H

#include "query/analysis/uncounted.h"
#include "query/cli/command.h"

/*
 * Says what the heap's figures leave out, if that matters: as a line of a table, or else on standard error.
 * True if it did. "Nothing lost" and the like must then not sound calm.
 */
bool mp_say_blind_spot(const struct mp_invocation *call, GError **error);

/* A process's highest RSS, as a heading. It names the process if `processes` has others. */
void mp_say_resident(const struct mp_resident_process *process, const GArray *processes);

/* A blank line, the largest process's RSS and its parts in a few lines; nothing if its heap explains it. */
void mp_print_resident_briefly(const mp_scope *scope, GError **error);

#endif
