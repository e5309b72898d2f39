/* Gives each block its kind and its group, once the reachable ones are marked. */
#ifndef MP_SCAN_VERDICTS_H
#define MP_SCAN_VERDICTS_H

#include "core/collector/scan/graph.h"
#include "core/collector/scan/groups.h"
#include "core/collector/scan/scan.h"

/*
 * Fills in the verdicts of the job's blocks and then of its tracked ones. Of a cycle that nothing else holds,
 * the block at the lowest address is lost. If `in_doubt`, what would be lost or indirect is unknown.
 */
void mp_verdicts_give(struct mp_graph *graph, struct mp_groups *groups, bool in_doubt,
                      struct mp_verdict *verdicts);

#endif
