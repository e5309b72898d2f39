/*
 * Which pointers count. A block is not shared just because an iterator, a weak pointer or a left-over word on
 * a stack leads to it too. But every block keeps a path from some root, even if only such pointers give it
 * one.
 */
#ifndef MP_HOLDERS_CLAIMS_H
#define MP_HOLDERS_CLAIMS_H

#include "core/collector/holders/pointer_graph.h"
#include "core/collector/scan/scan.h"

/* The roots that stand in for the missing ones of such blocks. */
struct mp_stand_in_roots {
    uint32_t lost, unknown;
};

/* Gives MP_CLAIM_NONE to the pointers that do not count, and appends those of the stand-ins. */
void mp_claims_settle(struct mp_pointer_graph *graph, const struct mp_verdict *verdicts,
                      struct mp_stand_in_roots stand_ins);

#endif
