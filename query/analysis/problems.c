#include "query/analysis/problems.h"

static void clear_problem(void *element)
{
    struct mp_problem_info *problem = element;
    g_free(problem->kind);
    g_free(problem->detail);
    g_free(problem->function);
}

mp_problem_list *mp_problem_list_read(sqlite3 *db, int limit, GError **error)
{
    mp_problem_list *problems = g_new(mp_problem_list, 1);
    problems->rows = g_array_new(FALSE, FALSE, sizeof(struct mp_problem_info));
    g_array_set_clear_func(problems->rows, clear_problem);
    problems->row_count = mp_sql_integer(db, error, "SELECT count(*) FROM problem_counts");
    problems->total_count = mp_sql_integer(db, error, "SELECT total(count) FROM problem_counts");
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error,
                       "SELECT kind, count, detail, time_ns, stack_id, function, callers_id"
                       " FROM problem_counts p"
                       " LEFT JOIN stacks k ON k.id = p.stack_id ORDER BY count DESC, p.id LIMIT %d",
                       limit);
    while (mp_sql_next(row, error)) {
        struct mp_problem_info problem = {
            .kind = g_strdup(mp_sql_text(row, 0)),
            .count = sqlite3_column_int64(row, 1),
            .detail = g_strdup(mp_sql_text(row, 2)),
            .time_ns = sqlite3_column_int64(row, 3),
            .stack_id = sqlite3_column_int64(row, 4),
            .function = g_strdup(mp_sql_text(row, 5)),
            .callers_id = sqlite3_column_int64(row, 6),
        };
        g_array_append_val(problems->rows, problem);
    }
    return problems;
}

void mp_problem_list_free(mp_problem_list *problems)
{
    g_array_unref(problems->rows);
    g_free(problems);
}
