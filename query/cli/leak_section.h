/* What `leaks` and `report` print about leaks. Each keeps to the invocation's format, limit and style. */
#ifndef MP_CLI_LEAK_SECTION_H
#define MP_CLI_LEAK_SECTION_H

#include "query/analysis/leaks.h"
#include "query/cli/command.h"

enum { MP_LOST_KINDS = 1 << MP_LEAK_LOST | 1 << MP_LEAK_INDIRECT };

/* The rows that are not suppressed, of the kinds whose bits (1 << kind) are set, each with its callers. */
void mp_leak_section_list(const struct mp_invocation *call, const mp_leaks *leaks, unsigned kinds,
                          GError **error);

/* The snapshots that the verdicts come from, and what else beside them. Nothing if there are none. */
void mp_leak_section_say_source(const struct mp_invocation *call, const mp_leaks *leaks);

/* What is lost, or that nothing is. `has_blind_spot` is from mp_say_blind_spot. */
void mp_leak_section_say_lost(const mp_scope *scope, const mp_leaks *leaks, bool has_blind_spot,
                              GError **error);

/* How much is of unknown kind, and why. Nothing if there is none. */
void mp_leak_section_say_unknown(const mp_scope *scope, const mp_leaks *leaks, GError **error);

/* What came after the snapshots that the rest is from. Nothing if there is none. */
void mp_leak_section_say_younger(const mp_leaks *leaks);

/* Why blocks are of unknown kind, on standard error, for answers that list only rows. */
void mp_notice_unscanned(const mp_scope *scope, GError **error);

/* What is suppressed, and what more might be: as lines of a table, or else on standard error. */
void mp_leak_section_say_suppressed(const struct mp_invocation *call, const mp_leaks *leaks, GError **error);

#endif
