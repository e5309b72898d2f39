/* Whether a low number in a capture shows that a budget was kept. Each function that fails says why. */
#ifndef MP_ANALYSIS_SOUNDNESS_H
#define MP_ANALYSIS_SOUNDNESS_H

#include "query/analysis/scope.h"

/* How the recording or the program was cut short, as a phrase to free; NULL if neither was. */
char *mp_describe_early_end(const mp_scope *scope, GError **error);

/* Fails unless the capture is of a whole run that came to a proper end. */
bool mp_require_whole_run(const mp_scope *scope, GError **error);

/* Fails unless every allocation that memprof saw in the scope's window was recorded. */
bool mp_require_every_allocation(const mp_scope *scope, GError **error);

/* For a peak. A window can begin after a pause, but not leave out the blocks from it that are still held. */
bool mp_require_whole_heap(const mp_scope *scope, GError **error);

/* What a kept budget vouches for. Each takes in the one before. */
enum mp_claim {
    MP_CLAIM_PROCESSES,   /* every process was seen */
    MP_CLAIM_SEEN_HEAP,   /* and so was a heap */
    MP_CLAIM_ALLOCATIONS, /* no library or allocator is known to have been missed */
    MP_CLAIM_MEMORY,      /* nor is there uncounted memory */
};

/* Why the capture cannot bear that claim out, or NULL. Free it. */
char *mp_doubt_claim(const mp_scope *scope, enum mp_claim claim, GError **error);

#endif
