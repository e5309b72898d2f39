#include "query/analysis/function_filter.h"

#include <string.h>

#include "query/text/names.h"

struct pattern {
    char *whole_glob, *plain_glob; /* NULL if `word` is the one name that matches */
    char *word; /* any name that matches holds this, which spares most from being made plain */
    bool has_matched;
};

struct mp_function_filter {
    sqlite3 *db;
    mp_stacks *stacks;
    mp_stack_matcher *matcher;
    GArray *patterns;
    guint number;
    bool is_literal;
};

/*
 * SQL names a filter by its number. A connection can have several at once, and cannot be made to forget a
 * function while any of its statements is running.
 */
static GHashTable *filters_by_number;
static guint last_number;
G_LOCK_DEFINE_STATIC(filters);

static char *longest_word(const char *name)
{
    const char *longest = name;
    size_t longest_length = 0;
    for (size_t length; *name; name += MAX(length, 1)) {
        length = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
        if (length > longest_length) {
            longest = name;
            longest_length = length;
        }
    }
    return g_strndup(longest, longest_length);
}

static struct pattern make_pattern(const char *name)
{
    g_autofree char *glob = mp_sql_glob(name);
    GString *whole = g_string_new(glob);
    g_string_replace(whole, "…", "*", 0);
    return (struct pattern){g_string_free(whole, FALSE), g_strconcat("*::", glob, NULL), longest_word(name),
                            false};
}

static void clear_pattern(void *data)
{
    struct pattern *pattern = data;
    g_free(pattern->whole_glob);
    g_free(pattern->plain_glob);
    g_free(pattern->word);
}

static bool matches(const struct pattern *pattern, const char *function)
{
    if (!pattern->whole_glob)
        return g_str_equal(function, pattern->word);
    if (!strstr(function, pattern->word))
        return false;
    if (sqlite3_strglob(pattern->whole_glob, function) == 0)
        return true;
    g_autofree char *plain = mp_plain_name(function);
    g_autofree char *qualified = g_strconcat("::", plain, NULL);
    return sqlite3_strglob(pattern->plain_glob, qualified) == 0;
}

static bool test_frame(const struct mp_stack_frame *frame, void *data)
{
    GArray *patterns = data;
    bool any = false;
    for (guint i = 0; i < patterns->len; i++) {
        struct pattern *pattern = &g_array_index(patterns, struct pattern, i);
        if (matches(pattern, frame->function))
            any = pattern->has_matched = true;
    }
    return any;
}

static mp_function_filter *find_filter(sqlite3 *db, guint number)
{
    G_LOCK(filters);
    mp_function_filter *filter = g_hash_table_lookup(filters_by_number, GUINT_TO_POINTER(number));
    if (filter && filter->db != db)
        filter = NULL;
    G_UNLOCK(filters);
    return filter;
}

static void judge_in_sql(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    mp_function_filter *filter =
        find_filter(sqlite3_context_db_handle(context), sqlite3_value_int(values[0]));
    g_autoptr(GError) error = NULL;
    if (filter)
        sqlite3_result_int(context, mp_function_filter_judge(filter, sqlite3_value_int64(values[1]),
                                                             sqlite3_value_int64(values[2]), &error));
    if (error)
        sqlite3_result_error(context, error->message, -1);
}

static void lend_to_sql(mp_function_filter *filter)
{
    G_LOCK(filters);
    if (!filters_by_number)
        filters_by_number = g_hash_table_new(NULL, NULL);
    filter->number = ++last_number;
    g_hash_table_insert(filters_by_number, GUINT_TO_POINTER(filter->number), filter);
    G_UNLOCK(filters);
    sqlite3_create_function(filter->db, "judge_stack", 3, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, judge_in_sql,
                            NULL, NULL);
}

mp_function_filter *mp_function_filter_new(sqlite3 *db, mp_stacks *stacks, const char *const *names,
                                           bool is_literal)
{
    mp_function_filter *filter = g_new(mp_function_filter, 1);
    filter->db = db;
    filter->stacks = stacks;
    filter->is_literal = is_literal;
    filter->patterns = g_array_new(FALSE, FALSE, sizeof(struct pattern));
    g_array_set_clear_func(filter->patterns, clear_pattern);
    for (; *names; names++) {
        struct pattern pattern =
            is_literal ? (struct pattern){.word = g_strdup(*names)} : make_pattern(*names);
        g_array_append_val(filter->patterns, pattern);
    }
    filter->matcher = mp_stack_matcher_new(test_frame, filter->patterns);
    lend_to_sql(filter);
    return filter;
}

void mp_function_filter_free(mp_function_filter *filter)
{
    if (!filter)
        return;
    G_LOCK(filters);
    g_hash_table_remove(filters_by_number, GUINT_TO_POINTER(filter->number));
    G_UNLOCK(filters);
    mp_stack_matcher_free(filter->matcher);
    g_array_unref(filter->patterns);
    g_free(filter);
}

enum mp_stack_match mp_function_filter_judge(mp_function_filter *filter, int64_t callers_id, int64_t stack_id,
                                             GError **error)
{
    const struct mp_stack *stack = mp_stacks_whole(filter->stacks, callers_id, stack_id, error);
    return mp_stack_matcher_judge(filter->matcher,
                                  filter->is_literal ? mp_stack_after_wrappers(stack) : stack);
}

void mp_function_filter_where(const mp_function_filter *filter, GString *sql, enum mp_stack_match wanted)
{
    mp_sql_append(sql, " AND judge_stack(%u, callers_id, stack_id) = %d", filter->number, wanted);
}

bool mp_function_filter_has_matched(const mp_function_filter *filter, guint index)
{
    return g_array_index(filter->patterns, struct pattern, index).has_matched;
}
