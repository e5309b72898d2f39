/* Faults of the program, and whatever memprof could not see. */
#ifndef MP_ANALYSIS_PROBLEMS_H
#define MP_ANALYSIS_PROBLEMS_H

#include "query/analysis/sql.h"

/* A row of the view `problems`. Strings are never NULL. */
struct mp_problem_info {
    char *kind;
    int64_t count;
    /* The rest are about the first time it happened. */
    char *detail;
    int64_t time_ns;
    int64_t stack_id, callers_id; /* 0 if it has no stack */
    char *function;               /* that stack's first */
};

typedef struct mp_problem_list {
    GArray *rows;        /* struct mp_problem_info, the most frequent first */
    int64_t row_count;   /* with the rows beyond the limit */
    int64_t total_count; /* the sum of `count` over all rows */
} mp_problem_list;

/* Never NULL. It holds at most `limit` rows, or all if that is negative. */
mp_problem_list *mp_problem_list_read(sqlite3 *db, int limit, GError **error);
void mp_problem_list_free(mp_problem_list *problems);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_problem_list, mp_problem_list_free)

#endif
