/* Writes all that depends on names into an empty capture, with the collector's own code. */
#ifndef MP_SYMBOLIZE_RECOUNT_H
#define MP_SYMBOLIZE_RECOUNT_H

#include "core/stacks/resolver.h"
#include "core/store/scan.h"
#include "core/store/statements.h"

/*
 * `events` is NULL if some have been dropped; then no level and no peak is written. free_stacks gets the site
 * of each stack that some other table names, and cpu_totals the stack of each sample. Errors are left in
 * `capture`.
 */
void mp_recount(struct mp_statements *capture, struct mp_events *events, struct mp_resolver *resolver,
                struct mp_store *store);

#endif
