/*
 * Adds up the rows of threads and processes whose single events have been dropped, so that a thread or a
 * process for each request does not grow the summary tier. Totals stay exact. Old snapshots go too.
 * Call these only just before a commit, when the tables agree with each other. Errors are left in
 * `statements`.
 */
#ifndef MP_STORE_FOLDING_H
#define MP_STORE_FOLDING_H

#include "core/store/thinning.h"

/* Roughly what the rows of ended threads and processes, and those of snapshots, take. */
uint64_t mp_foldable_bytes(struct mp_statements *statements);

enum mp_fold_purpose {
    MP_FOLD_FOR_ROOM, /* the blocks that the processes left stay, and of old snapshots hardly any */
    MP_FOLD_FOR_AGE,  /* those blocks go, and a series of snapshots stays */
};

void mp_fold(struct mp_statements *statements, struct mp_thinning *thinning, enum mp_fold_purpose purpose);

#endif
