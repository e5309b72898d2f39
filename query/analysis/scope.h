/* Choosing the allocations that an analysis looks at. In query/analysis, `error` may never be NULL. */
#ifndef MP_ANALYSIS_SCOPE_H
#define MP_ANALYSIS_SCOPE_H

#include "query/analysis/function_filter.h"
#include "query/analysis/numbers.h"
#include "query/analysis/sql.h"
#include "query/tables/capture.h"

/*
 * What the user typed. A zeroed struct lets everything through. Each list ends with NULL and chooses the
 * union of its names, which may hold the wildcards * and ?.
 */
struct mp_criteria {
    const char *const *pools;
    const char *const *threads;   /* kernel thread ids, or names */
    const char *const *processes; /* pids, or programs' names */
    const char *const *zones;     /* names or paths; a zone takes in those inside it */
    const char *const *functions; /* for any frame of the whole stack; C++ parameters may be left out */
    const char *from;             /* a time (1.5s, 1200ns), frame:N, mark:TEXT, or just the text of a mark */
    const char *to;               /* the same; frame:N is the end of that frame */
    const char *frames;           /* N, N-M or N- */
    const char *const *suppression_files;
    /* These are for the analyses that read snapshots. */
    const char *snapshot, *since; /* see mp_snapshots_choose */
    const char *const *holders;   /* paths; a holder takes in all that it retains */
    const char *const *types;
    bool untracked; /* leaves out the blocks of the program's own allocators */
    /* A pool, zone or function that the capture lacks chooses nothing, and is no error. */
    bool allows_missing;
    /* The whole name of one of the capture's functions means that function alone, as trees show it. */
    bool prefers_whole_names;
};

/* A list of one name, or none if that is NULL. It lasts until the end of the enclosing braces. */
#define MP_ONE_NAME(name) ((const char *const[]){name, NULL})

/* Criteria resolved against one capture. A filter that chooses all there is leaves no trace here. */
typedef struct mp_scope {
    struct mp_capture *capture;
    sqlite3 *db;
    mp_stacks *stacks;
    /* What stands in the brackets of an SQL `IN (...)`, or NULL for all. */
    char *pool_ids;
    char *process_ids;
    char *thread_ids;                 /* threads.id; those of the chosen processes too */
    char *zone_node_ids;              /* zone_places.id, on the chosen threads only */
    GHashTable *zone_call_ids;        /* NULL, or a set of zones.id; only a block cursor heeds it */
    mp_function_filter *functions;    /* NULL for all stacks */
    enum mp_stack_match wanted_match; /* MP_STACK_MATCHES, except in a copy that asks about the others */
    const char *listed_stack_ids;     /* in a copy: the summary tier may skip the sites with other stacks */
    bool untracked;
    int64_t from_ns, to_ns;                  /* from_ns <= t < to_ns; 0 and INT64_MAX without a window */
    char **suppression_files;                /* NULL if there are none */
    char *snapshot, *since;                  /* as typed, or NULL */
    char *holder_condition, *type_condition; /* in SQL, on holder_nodes and type_totals; NULL for all */
    /* With allows_missing: from each name that matched nothing, as "pool NAME", to the error's message. */
    GHashTable *missing;
} mp_scope;

/* A name that the capture lacks is an error that lists those it has. NULL criteria choose everything. */
mp_scope *mp_scope_new(struct mp_capture *capture, const struct mp_criteria *criteria, GError **error);
void mp_scope_free(mp_scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_scope, mp_scope_free)

bool mp_scope_has_window(const mp_scope *scope);
bool mp_scope_is_everything(const mp_scope *scope);

/* True with --snapshot or --since. */
bool mp_scope_names_snapshot(const mp_scope *scope);

/* True without threads, zones and a window, so that mp_scope_summary can answer. */
bool mp_scope_fits_summary(const mp_scope *scope);

/* A copy, not to be freed, without the threads and the window, which only single events can tell apart. */
mp_scope mp_scope_of_summary(const mp_scope *scope);

/* True if --process is given, and neither --thread nor --zone narrows it. */
bool mp_scope_chooses_whole_processes(const mp_scope *scope, GError **error);

/* True if --function or --untracked leaves out part of a pool, so that what is kept by pool cannot answer. */
bool mp_scope_splits_pools(const mp_scope *scope);

/* Whether the program has reported blocks of its own allocators. */
bool mp_capture_has_tracked(sqlite3 *db, GError **error);

/* The chosen threads of that processes.id, for a scope's thread_ids. The caller frees it. */
char *mp_scope_threads_of(const mp_scope *scope, int64_t process_id, GError **error);

/* Whether --function and --untracked let an account through. */
bool mp_scope_chooses_account(const mp_scope *scope, int64_t account_id, int64_t stack_id, bool tracked,
                              GError **error);

enum mp_grouping { MP_BY_SITE, MP_BY_CALLERS };

/*
 * "FROM ... WHERE ..." for the chosen rows of the summary tier, with site_id, pool_id, stack_id, tracked,
 * callers_id and the figures of `site_callers`. There can be several rows for a site, or for a whole stack.
 * With MP_BY_SITE, callers_id may be NULL. Threads, zones and the window play no part. The caller frees it.
 */
char *mp_scope_summary(const mp_scope *scope, enum mp_grouping grouping);

/* Each of these appends conditions, each beginning with " AND ". */

/* `column` IN (ids), unless `ids` is NULL. */
void mp_where_in(GString *sql, const char *column, const char *ids);

/* `column` lies in the window. */
void mp_where_window(GString *sql, const mp_scope *scope, const char *column);

/* --function, for a table with the columns callers_id and stack_id. */
void mp_where_callers(GString *sql, const mp_scope *scope);

/* --pool, --untracked and --function, for `site_callers`, or for `accounts` joined with `site_totals`. */
void mp_where_sites(GString *sql, const mp_scope *scope);

#endif
