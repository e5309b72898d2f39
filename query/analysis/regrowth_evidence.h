/*
 * Which successions are growth. One says little, since a buffer that is replaced is followed by a larger one
 * half of the time. So each group of stacks is judged by all that happened there.
 */
#ifndef MP_ANALYSIS_REGROWTH_EVIDENCE_H
#define MP_ANALYSIS_REGROWTH_EVIDENCE_H

#include "query/analysis/successions.h"

typedef struct mp_regrowth_evidence mp_regrowth_evidence;

/* Makes the first walk, and has later ones pass over the sources that grow nothing by copying. */
mp_regrowth_evidence *mp_regrowth_evidence_gather(mp_successions *successions);
void mp_regrowth_evidence_free(mp_regrowth_evidence *evidence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_regrowth_evidence, mp_regrowth_evidence_free)

/* For a succession by a larger block, without realloc. */
bool mp_regrowth_is_evident(const mp_regrowth_evidence *evidence, const struct mp_succession *step);

#endif
