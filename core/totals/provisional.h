/*
 * Totals for a commit that cannot wait for debug information. They take a copy of the levels through the
 * backlog, with the names that symbol tables give. The real levels stand still meanwhile and overwrite these
 * rows later, so no trace stays in a capture that gets its names.
 */
#ifndef MP_TOTALS_PROVISIONAL_H
#define MP_TOTALS_PROVISIONAL_H

#include "core/totals/levels.h"

/* `resolver` is the real one. A long backlog goes to a temporary file in `folder`. */
struct mp_provisional *mp_provisional_begin(struct mp_levels *real, const struct mp_resolver *resolver,
                                            struct mp_store *store, const char *folder);

/* As mp_levels_write_totals. Write the real resolver's names first. */
void mp_provisional_write(struct mp_provisional *provisional, uint64_t time_ns);

/* These have names for every stack up to the last write. */
struct mp_site_stacks *mp_provisional_stacks(const struct mp_provisional *provisional);

/* Deletes its rows. The real totals, or new provisional ones, must be written before the next commit. */
void mp_provisional_end(struct mp_provisional *provisional);

#endif
