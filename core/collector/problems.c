#include "core/collector/problems.h"

#include "core/store/schema/capture.h"

enum { MAX_DETAILS = 1000, KEY_BYTES = 64 };

struct problem {
    const char *kind;
    char *detail;
    uint32_t stack;
    uint64_t time_ns, new_count;
    struct mp_problem_record *row; /* shared by the stacks of one site; NULL until it is first written */
};

struct mp_problems {
    GHashTable *by_key, *rows_by_site;
    GPtrArray *changed;
    uint32_t detail_count, row_count;
};

struct mp_problems *mp_problems_new(void)
{
    struct mp_problems *problems = g_new0(struct mp_problems, 1);
    problems->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    problems->rows_by_site = g_hash_table_new(g_str_hash, g_str_equal);
    problems->changed = g_ptr_array_new();
    return problems;
}

static struct problem *count_problem(struct mp_problems *problems, const char *key, const char *kind,
                                     uint32_t stack, uint64_t time_ns)
{
    struct problem *problem = g_hash_table_lookup(problems->by_key, key);
    if (!problem) {
        problem = g_new(struct problem, 1);
        *problem = (struct problem){.kind = kind, .stack = stack, .time_ns = time_ns};
        g_hash_table_insert(problems->by_key, g_strdup(key), problem);
    }
    if (problem->new_count++ == 0)
        g_ptr_array_add(problems->changed, problem);
    return problem;
}

void mp_problem_at(struct mp_problems *problems, const char *kind, uint32_t stack, uint64_t time_ns,
                   const char *format, ...)
{
    char key[KEY_BYTES];
    g_snprintf(key, sizeof key, "%s@%u", kind, stack);
    struct problem *problem = count_problem(problems, key, kind, stack, time_ns);
    if (problem->detail)
        return;
    va_list arguments;
    va_start(arguments, format);
    problem->detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void mp_problem_about(struct mp_problems *problems, const char *kind, uint64_t time_ns, const char *detail)
{
    g_autofree char *key = g_strconcat(kind, ":", detail, NULL);
    if (problems->detail_count == MAX_DETAILS && !g_hash_table_contains(problems->by_key, key)) {
        mp_problem_at(problems, kind, 0, time_ns, "%s", detail);
        return;
    }
    struct problem *problem = count_problem(problems, key, kind, 0, time_ns);
    if (!problem->detail) {
        problem->detail = g_strdup(detail);
        problems->detail_count++;
    }
}

/* Without its id and count. */
static struct mp_problem_record describe(const struct problem *problem, struct mp_site_stacks *stacks)
{
    struct mp_site_stack site = {0};
    if (problem->stack)
        mp_site_stacks_find(stacks, problem->stack, &site);
    return (struct mp_problem_record){.kind = problem->kind,
                                      .detail = problem->detail,
                                      .stack_id = site.id,
                                      .callers_id = problem->stack,
                                      .time_ns = problem->time_ns};
}

static struct mp_problem_record *find_row(struct mp_problems *problems, const struct problem *problem,
                                          struct mp_site_stacks *stacks)
{
    struct mp_problem_record wanted = describe(problem, stacks);
    char key[KEY_BYTES];
    g_snprintf(key, sizeof key, "%s@%u", problem->kind, (uint32_t)wanted.stack_id);
    struct mp_problem_record *row = g_hash_table_lookup(problems->rows_by_site, key);
    if (row)
        return row;
    wanted.id = ++problems->row_count;
    row = g_memdup2(&wanted, sizeof wanted);
    if (row->stack_id)
        g_hash_table_insert(problems->rows_by_site, g_strdup(key), row);
    return row;
}

void mp_problems_write(struct mp_problems *problems, struct mp_store *store, struct mp_site_stacks *stacks)
{
    for (guint i = 0; i < problems->changed->len; i++) {
        struct problem *problem = problems->changed->pdata[i];
        if (!problem->row)
            problem->row = find_row(problems, problem, stacks);
        problem->row->count += (int64_t)problem->new_count;
        problem->new_count = 0;
        mp_store_problem(store, problem->row);
    }
    g_ptr_array_set_size(problems->changed, 0);
}

void mp_problems_write_provisionally(const struct mp_problems *problems, struct mp_store *store,
                                     struct mp_site_stacks *stacks, uint64_t time_ns)
{
    MP_STORE(store, problem, .id = MP_FIRST_PROVISIONAL_ID, .kind = "provisional_names", .count = 1,
             .detail =
                 "debug information was still being read: the latest mappings, trends and CPU samples are "
                 "missing, and new sites have no lines unless `memprof symbolize` adds them",
             .time_ns = time_ns);
    for (guint i = 0; i < problems->changed->len; i++) {
        const struct problem *problem = problems->changed->pdata[i];
        struct mp_problem_record row = describe(problem, stacks);
        row.id = MP_FIRST_PROVISIONAL_ID + 1 + i;
        row.count = (int64_t)problem->new_count;
        mp_store_problem(store, &row);
    }
}
