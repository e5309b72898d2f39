/*
 * What the scans have said of blocks, before suppressions. A process that has ended has verdicts of its own.
 * One that has not is judged by its latest snapshot, and a scope that names a snapshot gets that one's.
 */
#ifndef MP_ANALYSIS_VERDICTS_H
#define MP_ANALYSIS_VERDICTS_H

#include "query/analysis/block_parts.h"
#include "query/analysis/snapshots.h"

/* One more kind, for a block that was held at the end of a window. */
enum { MP_LEAK_FREED_LATER = MP_LEAK_KINDS, MP_LEAK_ROW_KINDS };

/* In the place of a group: these are all of the account's blocks of that kind, for mp_suppressed_split. */
enum { MP_ANY_GROUP = -1 };

typedef struct mp_verdicts {
    GArray *parts, *earlier_parts; /* struct mp_block_part; the second is for --since */
    mp_snapshot_choice *snapshots; /* those that gave any of the verdicts */
    struct mp_amount younger;  /* in no part: what open processes hold, and allocated after their snapshots */
    struct mp_amount of_ended; /* beside open processes' snapshots: what scans found as others ended */
} mp_verdicts;

/* Of the blocks that were allocated in the scope, and not freed before `held_at_ns`. NULL after an error. */
mp_verdicts *mp_verdicts_find(const mp_scope *scope, uint64_t held_at_ns, GError **error);
void mp_verdicts_free(mp_verdicts *verdicts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_verdicts, mp_verdicts_free)

/* False if the summary tier and the single events have all the scope's verdicts. */
bool mp_verdicts_need_snapshots(const mp_scope *scope, GError **error);

#endif
