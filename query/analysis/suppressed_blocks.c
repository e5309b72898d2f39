#include "query/analysis/suppressed_blocks.h"

#include <string.h>

#include "query/analysis/suppression_file.h"
#include "query/analysis/suppressions.h"

struct mp_suppressed_blocks {
    const mp_scope *scope;
    GError **error;
    mp_suppressions *of_files; /* may be NULL */
    GHashTable *of_programs;   /* mp_suppressions, by executable */
    GHashTable *executables;   /* the set of all that were recorded */
    GHashTable *accounts;      /* states, by key_of */
    GHashTable *groups;        /* states, by id, but for MP_NOT_SUPPRESSED */
    GHashTable *held;          /* by key_of: an amount for each state that groups give */
};

static void *key_of(int64_t account_id, enum mp_leak_kind kind)
{
    return GSIZE_TO_POINTER((gsize)account_id * MP_LEAK_KINDS + kind);
}

enum mp_leak_kind mp_leak_kind_named(const char *name)
{
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++)
        if (strcmp(name, mp_leak_kind_name(kind)) == 0)
            return kind;
    return MP_LEAK_UNKNOWN;
}

static mp_suppressions *read_files(char *const *files, GError **error)
{
    GArray *parsed = mp_suppression_array_new();
    for (; *files && !*error; files++) {
        g_autofree char *text = NULL;
        gsize length;
        if (g_file_get_contents(*files, &text, &length, error))
            mp_suppression_file_parse(*files, text, length, parsed, error);
    }
    return mp_suppressions_new(parsed);
}

static void read_built_in(const mp_suppressed_blocks *suppressed)
{
    g_autoptr(mp_statement) rows = mp_sql_prepare(
        suppressed->scope->db, suppressed->error,
        "SELECT executable, group_concat(text, char(10)) FROM (SELECT DISTINCT executable, text"
        " FROM built_in_suppressions JOIN processes ON id = process_id) GROUP BY executable");
    while (mp_sql_next(rows, suppressed->error)) {
        const char *text = mp_sql_text(rows, 1);
        GArray *parsed = mp_suppression_array_new();
        mp_suppression_file_parse("", text, strlen(text), parsed, NULL);
        g_hash_table_insert(suppressed->of_programs, g_strdup(mp_sql_text(rows, 0)),
                            mp_suppressions_new(parsed));
    }
}

static void read_executables(const mp_suppressed_blocks *suppressed)
{
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(suppressed->scope->db, suppressed->error,
                       "SELECT DISTINCT executable FROM processes WHERE executable != ''");
    while (mp_sql_next(rows, suppressed->error))
        g_hash_table_add(suppressed->executables, g_strdup(mp_sql_text(rows, 0)));
}

/* The recorded program that a stack passes through. NULL if it is all in libraries, and so may be any's. */
static const char *executable_of(const mp_suppressed_blocks *suppressed, const struct mp_stack *stack)
{
    for (; stack; stack = stack->callers)
        if (!stack->frame->in_library &&
            g_hash_table_contains(suppressed->executables, stack->frame->module_path))
            return stack->frame->module_path;
    return NULL;
}

static enum mp_suppressed state_of(enum mp_stack_match match, enum mp_suppressed if_matched)
{
    return match == MP_STACK_MATCHES     ? if_matched
           : match == MP_STACK_UNDECIDED ? MP_PERHAPS_SUPPRESSED
                                         : MP_NOT_SUPPRESSED;
}

static enum mp_suppressed judge_account(const mp_suppressed_blocks *suppressed, int64_t account_id,
                                        int64_t stack_id, enum mp_leak_kind kind)
{
    mp_stacks *stacks = suppressed->scope->stacks;
    struct mp_account_stack account = account_id ? mp_stacks_of_account(stacks, account_id, suppressed->error)
                                                 : (struct mp_account_stack){0, ""};
    const struct mp_stack *stack = mp_stacks_whole(stacks, account.callers_id, stack_id, suppressed->error);
    enum mp_suppressed state = MP_NOT_SUPPRESSED;
    if (suppressed->of_files)
        state = state_of(mp_suppressions_match(suppressed->of_files, account.entry_point, stack, kind),
                         MP_SUPPRESSED_BY_FILE);

    const char *executable =
        g_hash_table_size(suppressed->of_programs) ? executable_of(suppressed, stack) : NULL;
    GHashTableIter programs;
    g_hash_table_iter_init(&programs, suppressed->of_programs);
    for (void *path, *own; g_hash_table_iter_next(&programs, &path, &own);) {
        if (executable && strcmp(executable, path) != 0)
            continue;
        enum mp_suppressed by_program =
            state_of(mp_suppressions_match(own, account.entry_point, stack, kind), MP_SUPPRESSED_BY_PROGRAM);
        state = MAX(state, by_program);
    }
    return state;
}

static enum mp_suppressed state_of_account(mp_suppressed_blocks *suppressed, int64_t account_id,
                                           int64_t stack_id, enum mp_leak_kind kind)
{
    void *state;
    /* The summary of format 2 has only sites. */
    void *key = key_of(account_id ? account_id : -stack_id, kind);
    if (!g_hash_table_lookup_extended(suppressed->accounts, key, NULL, &state)) {
        state = GINT_TO_POINTER(judge_account(suppressed, account_id, stack_id, kind));
        g_hash_table_insert(suppressed->accounts, key, state);
    }
    return GPOINTER_TO_INT(state);
}

static enum mp_suppressed state_of_group(const mp_suppressed_blocks *suppressed, int64_t group_id)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(suppressed->groups, GSIZE_TO_POINTER(group_id)));
}

/* A group's parts come before it. */
static void judge_groups(mp_suppressed_blocks *suppressed)
{
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(suppressed->scope->db, suppressed->error,
                       "SELECT id, account_id, kind, first_id, second_id FROM leak_groups ORDER BY id");
    while (mp_sql_next(rows, suppressed->error)) {
        enum mp_suppressed first = state_of_group(suppressed, sqlite3_column_int64(rows, 3));
        enum mp_suppressed second = state_of_group(suppressed, sqlite3_column_int64(rows, 4));
        int64_t account_id = sqlite3_column_int64(rows, 1);
        enum mp_suppressed state =
            account_id ? state_of_account(suppressed, account_id, 0, mp_leak_kind_named(mp_sql_text(rows, 2)))
                       : MAX(first, second);
        if (state != MP_NOT_SUPPRESSED)
            g_hash_table_insert(suppressed->groups, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 0)),
                                GINT_TO_POINTER(state));
    }
}

static void sum_held_blocks(const mp_suppressed_blocks *suppressed)
{
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(suppressed->scope->db, suppressed->error,
                       "SELECT group_id, account_id, kind, bytes, blocks FROM leak_group_totals");
    while (mp_sql_next(rows, suppressed->error)) {
        enum mp_suppressed state = state_of_group(suppressed, sqlite3_column_int64(rows, 0));
        if (state == MP_NOT_SUPPRESSED)
            continue;
        void *key = key_of(sqlite3_column_int64(rows, 1), mp_leak_kind_named(mp_sql_text(rows, 2)));
        struct mp_amount *amounts = g_hash_table_lookup(suppressed->held, key);
        if (!amounts)
            g_hash_table_insert(suppressed->held, key,
                                amounts = g_new0(struct mp_amount, MP_SUPPRESSED_STATES));
        mp_amount_add(&amounts[state],
                      (struct mp_amount){sqlite3_column_int64(rows, 3), sqlite3_column_int64(rows, 4)});
    }
}

mp_suppressed_blocks *mp_suppressed_blocks_new(const mp_scope *scope, GError **error)
{
    g_autoptr(mp_suppressed_blocks) suppressed = g_new(mp_suppressed_blocks, 1);
    *suppressed = (mp_suppressed_blocks){
        .scope = scope,
        .error = error,
        .of_files = scope->suppression_files ? read_files(scope->suppression_files, error) : NULL,
        .of_programs =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)mp_suppressions_free),
        .executables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .accounts = g_hash_table_new(NULL, NULL),
        .groups = g_hash_table_new(NULL, NULL),
        .held = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    read_built_in(suppressed);
    if (!suppressed->of_files && !g_hash_table_size(suppressed->of_programs))
        return NULL;
    read_executables(suppressed);
    judge_groups(suppressed);
    sum_held_blocks(suppressed);
    return g_steal_pointer(&suppressed);
}

void mp_suppressed_blocks_free(mp_suppressed_blocks *suppressed)
{
    g_clear_pointer(&suppressed->of_files, mp_suppressions_free);
    GHashTable *tables[] = {suppressed->of_programs, suppressed->executables, suppressed->accounts,
                            suppressed->groups, suppressed->held};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_free(suppressed);
}

/* Unknown blocks can be suppressed too, so that a gate can pass where no scan ran. */
static bool can_suppress(const mp_suppressed_blocks *suppressed, enum mp_leak_kind kind)
{
    return suppressed && kind < MP_LEAK_REACHABLE;
}

enum mp_suppressed mp_suppressed_block(mp_suppressed_blocks *suppressed, int64_t account_id, int64_t stack_id,
                                       enum mp_leak_kind kind, int64_t group_id)
{
    if (!can_suppress(suppressed, kind))
        return MP_NOT_SUPPRESSED;
    enum mp_suppressed own = state_of_account(suppressed, account_id, stack_id, kind);
    enum mp_suppressed held = state_of_group(suppressed, group_id);
    return MAX(own, held);
}

void mp_suppressed_split(mp_suppressed_blocks *suppressed, int64_t account_id, int64_t stack_id,
                         enum mp_leak_kind kind, struct mp_amount whole,
                         struct mp_amount parts[MP_SUPPRESSED_STATES])
{
    memset(parts, 0, MP_SUPPRESSED_STATES * sizeof *parts);
    if (!can_suppress(suppressed, kind)) {
        parts[MP_NOT_SUPPRESSED] = whole;
        return;
    }
    enum mp_suppressed own = state_of_account(suppressed, account_id, stack_id, kind);
    const struct mp_amount *held = g_hash_table_lookup(suppressed->held, key_of(account_id, kind));
    /* A running capture may have written a group's totals before the account's. */
    for (int state = MP_SUPPRESSED_STATES - 1; held && state > (int)own; state--) {
        parts[state] = (struct mp_amount){CLAMP(held[state].bytes, 0, whole.bytes),
                                          CLAMP(held[state].count, 0, whole.count)};
        whole.bytes -= parts[state].bytes;
        whole.count -= parts[state].count;
    }
    parts[own] = whole;
}

int64_t mp_suppressed_blocks_unused(const mp_suppressed_blocks *suppressed)
{
    return suppressed->of_files ? mp_suppressions_unused(suppressed->of_files) : 0;
}
