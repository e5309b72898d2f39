#include "core/collector/ledger/problems.h"

enum { MAX_DETAILS = 1000 };

struct problem {
    const char *kind;
    char *detail;
    uint32_t id, stack_id;
    uint64_t time_ns, count, count_written;
};

struct mp_problems {
    GHashTable *by_key;
    uint32_t detail_count;
};

struct mp_problems *mp_problems_new(void)
{
    struct mp_problems *problems = g_new0(struct mp_problems, 1);
    problems->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    return problems;
}

static struct problem *count_problem(struct mp_problems *problems, const char *key, const char *kind,
                                     uint32_t stack_id, uint64_t time_ns)
{
    struct problem *problem = g_hash_table_lookup(problems->by_key, key);
    if (!problem) {
        problem = g_new(struct problem, 1);
        g_hash_table_insert(problems->by_key, g_strdup(key), problem);
        *problem = (struct problem){.kind = kind,
                                    .id = g_hash_table_size(problems->by_key),
                                    .stack_id = stack_id,
                                    .time_ns = time_ns};
    }
    problem->count++;
    return problem;
}

void mp_problem_at(struct mp_ledger *ledger, const char *kind, uint32_t stack_id, uint64_t time_ns,
                   const char *format, ...)
{
    char key[64];
    g_snprintf(key, sizeof key, "%s@%u", kind, stack_id);
    struct problem *problem = count_problem(ledger->problems, key, kind, stack_id, time_ns);
    if (problem->detail)
        return;
    va_list arguments;
    va_start(arguments, format);
    problem->detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void mp_problem_about(struct mp_ledger *ledger, const char *kind, uint64_t time_ns, const char *detail)
{
    struct mp_problems *problems = ledger->problems;
    g_autofree char *key = g_strconcat(kind, ":", detail, NULL);
    if (problems->detail_count == MAX_DETAILS && !g_hash_table_contains(problems->by_key, key)) {
        mp_problem_at(ledger, kind, 0, time_ns, "%s", detail);
        return;
    }
    struct problem *problem = count_problem(problems, key, kind, 0, time_ns);
    if (!problem->detail) {
        problem->detail = g_strdup(detail);
        problems->detail_count++;
    }
}

void mp_problems_write(struct mp_ledger *ledger)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ledger->problems->by_key);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        struct problem *problem = value;
        if (problem->count == problem->count_written)
            continue;
        problem->count_written = problem->count;
        mp_store_row(ledger->store, "REPLACE INTO problem_counts VALUES (?, ?, ?, ?, ?, ?)", "ititzi",
                     (int64_t)problem->id, problem->kind, (int64_t)problem->count, problem->detail,
                     (int64_t)problem->stack_id, (int64_t)problem->time_ns);
    }
}
