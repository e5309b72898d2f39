/* Blocks that were never freed, or that a window left behind, by site and kind. */
#ifndef MP_ANALYSIS_LEAKS_H
#define MP_ANALYSIS_LEAKS_H

#include "query/analysis/verdicts.h"

const char *mp_leak_row_kind_name(int kind);

/* A site has two rows of a kind if only some of those blocks are suppressed. */
struct mp_leak {
    int kind;
    bool suppressed;
    int64_t pool_id, stack_id;
    int64_t bytes, blocks;
    bool tracked;
};

struct mp_leak_sum {
    int64_t bytes, blocks, sites;
};

typedef struct mp_leaks {
    GArray *rows; /* struct mp_leak: by kind; in each, largest first and the suppressed last */
    /* These two are without the suppressed. */
    struct mp_leak_sum kinds[MP_LEAK_ROW_KINDS];
    GArray *by_callers[MP_LEAK_ROW_KINDS]; /* struct mp_stack_total, for mp_site_callers_new */

    struct mp_leak_sum suppressed; /* but for contained blocks, whose bytes others count */
    int64_t built_in_blocks;       /* of those, the ones that the programs' own suppressions hide */
    int64_t undecided_bytes;       /* lost or indirect, and perhaps suppressed if cut stacks were whole */
    int64_t unused_suppressions;

    /* As in mp_verdicts. */
    mp_snapshot_choice *snapshots;
    struct mp_amount younger, of_ended;
} mp_leaks;

/*
 * The blocks that were allocated in the scope and never freed, as verdicts.h judges them; with --since, what
 * each site has gained. The programs' built-in suppressions apply besides the scope's. Reachable blocks are
 * never suppressed.
 */
mp_leaks *mp_leaks_find(const mp_scope *scope, GError **error);

/* The same, and with the kind MP_LEAK_FREED_LATER those that were freed after the window's end. */
mp_leaks *mp_leaks_find_left(const mp_scope *scope, GError **error);

void mp_leaks_free(mp_leaks *leaks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_leaks, mp_leaks_free)

/* The bytes that are lost, directly or indirectly, and not suppressed. */
int64_t mp_leaks_lost_bytes(const mp_leaks *leaks);

/* Those of unknown kind, and those allocated since the snapshot that judged the rest. */
int64_t mp_leaks_unjudged_bytes(const mp_leaks *leaks);

bool mp_capture_has_allocations(sqlite3 *db, GError **error);

/* Each of the following gives text to free with g_free. */

/* "700 B in 7 blocks from 1 site". */
char *mp_leak_sum_describe(struct mp_leak_sum sum);

/* "Suppressed: ...", which says if the program's own suppressions did it. NULL if nothing is suppressed. */
char *mp_leaks_describe_suppressed(const mp_leaks *leaks);

/* For totals of lost or leaked bytes: how much of them `leaks` hides without being asked. NULL if nothing. */
char *mp_describe_unsuppressed(const mp_scope *scope, enum mp_measure measure, GError **error);

/* For the same totals: the snapshots that they come from, and how old those are. NULL if there are none. */
char *mp_describe_stand_ins(const mp_scope *scope, enum mp_measure measure, GError **error);

/* How much more the suppressions might hide if no stack were cut. NULL if nothing. */
char *mp_leaks_describe_undecided(const mp_scope *scope, const mp_leaks *leaks, GError **error);

/* Why blocks of the selected processes are of unknown kind, as a phrase; NULL if all were scanned. */
char *mp_leaks_unknown_reason(const mp_scope *scope, GError **error);

#endif
