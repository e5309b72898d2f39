/* The snapshots of a capture, and which of them an answer is about. */
#ifndef MP_ANALYSIS_SNAPSHOTS_H
#define MP_ANALYSIS_SNAPSHOTS_H

#include "query/analysis/scope.h"

/* A row of `snapshots`: one process at one moment. */
struct mp_snapshot_info {
    int64_t id, process_id, pid;
    char *name, *cause;
    char *program;        /* the file name in its process's command */
    char *skipped;        /* why there is no snapshot after all, or NULL */
    char *unknown_reason; /* why some of its blocks are of unknown kind, or NULL */
    int64_t time_ns, pause_ns;
    int64_t age_ns; /* at the end of its process, or of the capture so far */
    int64_t last_allocation_id;
    struct mp_amount heap, lost; /* lost takes in indirect, and comes before suppressions */
    int64_t unknown_bytes;
    bool has_holders; /* and types */
    bool is_ending;   /* taken as its process ended */
    bool is_final;    /* its process has ended, and its blocks have kept these verdicts */
    bool is_outdated; /* its process had exited by the time of a later one, as a server's old workers have */
    int64_t process_start_ns;
    bool process_is_open;   /* the capture has no end for it, so its blocks have no verdicts of their own */
    bool process_has_ended; /* within the recording */
    bool process_is_alive;  /* and it is still being recorded */
};

/* A GArray of struct mp_snapshot_info in order of time, with the skipped; never NULL. NULL ids choose all. */
GArray *mp_snapshots_read(sqlite3 *db, const char *process_ids, GError **error);

struct mp_snapshot_pair {
    const struct mp_snapshot_info *now;
    const struct mp_snapshot_info *before; /* with --since, unless the process began later; else NULL */
};

typedef struct mp_snapshot_choice {
    GArray *pairs; /* struct mp_snapshot_pair for each process: the largest heap first, the outdated last */
    GPtrArray *notes; /* sentences on what was skipped or left out */
    GArray *all;      /* private */
} mp_snapshot_choice;

/*
 * For each process of the scope, the snapshot that the scope names, or else the latest. A name that was used
 * twice means its last use, and NAME#2 its second. `latest` is any name, and so is `previous` for --since.
 * If that leaves none, it fails and says which there are, or how to take one.
 */
mp_snapshot_choice *mp_snapshots_choose(const mp_scope *scope, GError **error);

/* The latest of each process, if that has holders, whatever the scope names. It may be empty, but is never
 * NULL. */
mp_snapshot_choice *mp_snapshots_latest(const mp_scope *scope, GError **error);

/*
 * Those that give verdicts: the ones that the scope names, as mp_snapshots_choose. If it names none, the
 * latest of each process that is open or ended without a scan, which may be none. NULL after an error.
 */
mp_snapshot_choice *mp_snapshots_judging(const mp_scope *scope, GError **error);

/* One snapshot by its id, compared with an earlier one of its process unless that id is 0. NULL on failure.
 */
mp_snapshot_choice *mp_snapshots_with_ids(const mp_scope *scope, int64_t id, int64_t earlier_id,
                                          GError **error);

/* The id of the latest snapshot that has that block, or 0. */
int64_t mp_snapshot_of_block(sqlite3 *db, int64_t allocation_id, GError **error);

/* Without the skipped. */
int64_t mp_snapshots_count(sqlite3 *db, GError **error);

/* Fails if `numbered`, as in "loaded#2", might mean a snapshot other than the one that was counted. */
void mp_snapshots_require_countable(sqlite3 *db, const char *numbered, GError **error);

void mp_snapshot_choice_free(mp_snapshot_choice *choice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_snapshot_choice, mp_snapshot_choice_free)

static inline const struct mp_snapshot_pair *mp_snapshot_pair_at(const mp_snapshot_choice *choice, guint i)
{
    return &g_array_index(choice->pairs, struct mp_snapshot_pair, i);
}

/* Fails if there are none, so that no answer takes that for an empty heap. */
bool mp_snapshot_require_holders(const struct mp_snapshot_info *snapshot, GError **error);

/* Of the later snapshots; NULL if the choice is empty. */
const struct mp_snapshot_info *mp_snapshot_oldest(const mp_snapshot_choice *choice);

/* Each of the following gives text to free with g_free. */

/* How to get a snapshot: "take one with ...". */
char *mp_snapshot_advice(const mp_scope *scope, GError **error);

/* "snapshot 'loaded' of pid 12 (server) at 4.20 s, 3.10 s ago". */
char *mp_snapshot_describe(const struct mp_snapshot_info *snapshot);

/* The same for a whole choice: "snapshots of 3 processes, the oldest 3.10 s ago". NULL if it is empty. */
char *mp_snapshot_choice_describe(const mp_snapshot_choice *choice);

#endif
