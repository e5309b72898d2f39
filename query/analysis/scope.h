/* Choosing the allocations that an analysis looks at. In query/analysis, `error` may never be NULL. */
#ifndef MP_ANALYSIS_SCOPE_H
#define MP_ANALYSIS_SCOPE_H

#include "query/analysis/numbers.h"
#include "query/analysis/sql.h"
#include "query/tables/capture.h"

/* What the user typed. A NULL field, like a zeroed struct, lets everything through. */
struct mp_criteria {
    const char *pool;     /* a name */
    const char *thread;   /* a kernel thread id, or a name */
    const char *process;  /* a pid, or a program's name */
    const char *zone;     /* a name or a path; takes in the zones inside it */
    const char *function; /* a name, for any frame of the stack; C++ parameters may be left out */
    const char *from;     /* a time (1.5s, 1200ns), frame:N, mark:TEXT, or just the text of a mark */
    const char *to;       /* the same; frame:N is the end of that frame */
    const char *frames;   /* N, N-M or N- */
};

/* Criteria resolved against one capture. Names may hold the wildcards * and ?. */
typedef struct mp_scope {
    struct mp_capture *capture;
    sqlite3 *db;
    /* What stands in the brackets of an SQL `IN (...)`, or NULL for all. */
    char *pool_ids;
    char *process_ids;
    char *thread_ids; /* threads.id; those of the chosen processes too */
    char *place_ids;  /* zone_places.id, on the chosen threads only */
    char *stack_ids;
    int64_t from_ns, to_ns; /* from_ns <= t < to_ns; 0 and INT64_MAX without a window */
} mp_scope;

/* A name that the capture lacks is an error that lists those it has. NULL criteria choose everything. */
mp_scope *mp_scope_new(struct mp_capture *capture, const struct mp_criteria *criteria, GError **error);
void mp_scope_free(mp_scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_scope, mp_scope_free)

bool mp_scope_has_window(const mp_scope *scope);
bool mp_scope_is_everything(const mp_scope *scope);

/* True if only pools and stacks are chosen, so that the view `sites` can answer. */
bool mp_scope_fits_sites(const mp_scope *scope);

/* The chosen threads of that processes.id, for a scope's thread_ids. The caller frees it. */
char *mp_scope_threads_of(const mp_scope *scope, int64_t process_id, GError **error);

/* Each of these appends conditions, each beginning with " AND ". */

/* `column` IN (ids), unless `ids` is NULL. */
void mp_where_in(GString *sql, const char *column, const char *ids);

/* `column` lies in the window. */
void mp_where_window(GString *sql, const mp_scope *scope, const char *column);

/* For site_totals: the pools and stacks. */
void mp_where_sites(GString *sql, const mp_scope *scope);

#endif
