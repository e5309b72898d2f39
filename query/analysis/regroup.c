#include "query/analysis/regroup.h"

#include "core/symbols/globs.h"
#include "query/analysis/cut_stacks.h"
#include "query/analysis/site_grouping.h"

/* A column of a copy, and the SQL that gives its values. */
struct replacement {
    const char *column, *sql;
};

#define NEW_STACK "regrouped_stack(t.callers_id, t.stack_id)"

/* Where there is no whole stack, the frames that the site had are all that is known: see mp_stacks_whole. */
#define OLD_CALLERS(site) "coalesce(t.callers_id, -" site ".stack_id)"

/*
 * Fills the table regrouped_NAME from `source`, in which the old table is `t`. A column that is not replaced
 * is put into `usual`, a format.
 */
static void copy_table(sqlite3 *db, const char *name, const struct replacement *replacements,
                       const char *usual, const char *source, GError **error)
{
    g_autoptr(mp_statement) old = mp_sql_prepare(db, error, "SELECT * FROM %s", name);
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    for (int i = 0; old && i < sqlite3_column_count(old); i++) {
        const char *column = sqlite3_column_name(old, i), *comma = i > 0 ? ", " : "";
        const struct replacement *replacement = replacements;
        while (replacement->column && !g_str_equal(replacement->column, column))
            replacement++;
        mp_sql_append(columns, "%s\"%w\"%s", comma, column,
                      g_str_equal(column, "id") ? " INTEGER PRIMARY KEY" : "");
        g_string_append(values, comma);
        mp_sql_append(values, replacement->column ? "%s" : usual,
                      replacement->column ? replacement->sql : column);
    }
    mp_sql_execute(db, error, "CREATE TEMP TABLE regrouped_%s (%s)", name, columns->str);
    mp_sql_execute(db, error, "INSERT INTO regrouped_%s SELECT %s FROM %s", name, values->str, source);
}

#define AS_IT_IS "t.\"%w\""

/* Format 2 and packed rows have temporary views of some of these names already. */
static void use_copy(sqlite3 *db, const char *name, GError **error)
{
    mp_sql_execute(db, error, "DROP VIEW IF EXISTS temp.%s", name);
    mp_sql_execute(db, error, "CREATE TEMP VIEW %s AS SELECT * FROM regrouped_%s", name, name);
}

/* The file's own views see only the file's tables. */
static void copy_views(sqlite3 *db, GError **error)
{
    g_autoptr(GPtrArray) views = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(mp_statement) view =
        mp_sql_prepare(db, error,
                       "SELECT substr(sql, length('CREATE VIEW ')) FROM main.sqlite_master WHERE sql GLOB"
                       " 'CREATE VIEW *' AND name NOT IN (SELECT name FROM temp.sqlite_master)");
    while (mp_sql_next(view, error))
        g_ptr_array_add(views, g_strdup(mp_sql_text(view, 0)));
    for (guint i = 0; i < views->len; i++)
        mp_sql_execute(db, error, "CREATE TEMP VIEW%s", views->pdata[i]);
}

static void add_notice(sqlite3 *db, char *notice, GError **error)
{
    mp_sql_execute(db, error, "INSERT INTO regrouping (notice) VALUES (%Q)", notice);
    g_free(notice);
}

static void skip_glob(sqlite3 *db, const char *text, GError **error)
{
    g_autoptr(GPatternSpec) glob = mp_glob_new(text);
    g_autoptr(mp_statement) location =
        mp_sql_prepare(db, error, "SELECT id, function FROM locations WHERE named");
    g_autoptr(mp_statement) mark =
        mp_sql_prepare(db, error, "UPDATE regrouped_locations SET wrapper = 2 WHERE id = ?");
    bool has_matched = false;
    while (mp_sql_next(location, error)) {
        struct mp_spellings function = mp_spellings_of(mp_sql_text(location, 1));
        if (mp_glob_matches_function(glob, &function)) {
            has_matched = true;
            sqlite3_bind_int64(mark, 1, sqlite3_column_int64(location, 0));
            mp_sql_next(mark, error);
            sqlite3_reset(mark);
        }
        mp_spellings_clear(&function);
    }
    if (!has_matched)
        add_notice(db, g_strdup_printf("--skip '%s' matches no function", text), error);
}

static void add_wrappers(sqlite3 *db, const char *const *skips, GError **error)
{
    copy_table(db, "locations", (struct replacement[]){{0}}, AS_IT_IS, "locations t", error);
    for (; *skips; skips++) {
        g_auto(GStrv) globs = mp_globs_split(*skips);
        for (char **glob = globs; *glob; glob++)
            skip_glob(db, *glob, error);
    }
    use_copy(db, "locations", error);
}

struct regrouper {
    mp_stacks *stacks;
    mp_site_grouping *rule;
    GArray *stack_ids;       /* int64_t, by a whole stack's number; negative if it is cut short */
    GHashTable *site_ids[2]; /* of the heap and of tracked blocks */
    int64_t last_site_id;
};

/* `values` are a callers_id and a stack_id. */
static int64_t find_stack(sqlite3_context *context, sqlite3_value **values)
{
    struct regrouper *regrouper = sqlite3_user_data(context);
    g_autoptr(GError) error = NULL;
    const struct mp_stack *whole = mp_stacks_whole(regrouper->stacks, sqlite3_value_int64(values[0]),
                                                   sqlite3_value_int64(values[1]), &error);
    if (error)
        sqlite3_result_error(context, error->message, -1);
    int64_t *known = &MP_SLOT(regrouper->stack_ids, int64_t, whole->number);
    if (*known == 0) {
        bool is_short;
        int64_t stack_id = mp_site_grouping_apply(regrouper->rule, whole, &is_short);
        *known = is_short ? ~stack_id : stack_id;
    }
    return *known;
}

static void sql_regrouped_stack(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    int64_t stack_id = sqlite3_value_type(values[1]) == SQLITE_NULL ? 0 : find_stack(context, values);
    if (stack_id != 0)
        sqlite3_result_int64(context, stack_id < 0 ? ~stack_id : stack_id);
}

static void sql_is_cut_short(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    sqlite3_result_int(context, find_stack(context, values) < 0);
}

/* The id of a pool_id, stack_id and tracked; if they have none yet, the fourth value or a new one. */
static void sql_regrouped_site(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct regrouper *regrouper = sqlite3_user_data(context);
    int64_t key[] = {sqlite3_value_int64(values[0]), sqlite3_value_int64(values[1])};
    GHashTable *ids = regrouper->site_ids[sqlite3_value_int(values[2]) != 0];
    int64_t id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(ids, key));
    if (id == 0) {
        id = sqlite3_value_int64(values[3]) ? sqlite3_value_int64(values[3]) : ++regrouper->last_site_id;
        g_hash_table_insert(ids, g_memdup2(key, sizeof key), GSIZE_TO_POINTER(id));
    }
    sqlite3_result_int64(context, id);
}

/* NULL takes them away again. */
static void define_functions(sqlite3 *db, struct regrouper *regrouper)
{
    static const struct {
        const char *name;
        int count;
        void (*call)(sqlite3_context *, int, sqlite3_value **);
    } functions[] = {{"regrouped_stack", 2, sql_regrouped_stack},
                     {"is_cut_short", 2, sql_is_cut_short},
                     {"regrouped_site", 4, sql_regrouped_site}};
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        sqlite3_create_function(db, functions[i].name, functions[i].count, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                                regrouper, regrouper ? functions[i].call : NULL, NULL, NULL);
}

#define NEW_SITE "regrouped_site(t.pool_id, " NEW_STACK ", t.tracked, 0)"

/* A site's share of a peak, as in the view `sites`. It is unknown if that of any part is. */
#define SHARE(pool, saved) \
    "CASE WHEN t.changed_ns <= (SELECT peak_ns FROM peak_moments WHERE pool_id = " pool \
    ") THEN t.held_bytes" \
    " ELSE t." saved " END"
#define SUM_OF_ALL(part) "CASE WHEN count(" part ") = count(*) THEN sum(" part ") END"

/* It is the same site only if it has all the allocations that it had, and no others. */
#define IF_UNCHANGED(column) \
    "CASE WHEN min(t.site_id) = max(t.site_id) AND sum(t.total_count) = s.total_count THEN s." column " END"

static void copy_sites(sqlite3 *db, GError **error)
{
    static const struct replacement of_sites[] = {
        {"id", NEW_SITE},
        {"pool_id", "t.pool_id"},
        {"stack_id", NEW_STACK},
        {"tracked", "t.tracked"},
        {"changed_ns", "9223372036854775807"},
        {"saved_at_peak", SUM_OF_ALL(SHARE("0", "saved_at_peak"))},
        {"saved_at_pool_peak", SUM_OF_ALL(SHARE("t.pool_id", "saved_at_pool_peak"))},
        {"peak_bytes", IF_UNCHANGED("peak_bytes")},
        {"streak_first_frame", IF_UNCHANGED("streak_first_frame")},
        {"streak_last_frame", IF_UNCHANGED("streak_last_frame")},
        {0},
    };
    static const struct replacement of_accounts[] = {
        {"site_id", "regrouped_site(s.pool_id, regrouped_stack(t.callers_id, s.stack_id), s.tracked, 0)"},
        {"callers_id", OLD_CALLERS("s")},
        {0},
    };
    mp_sql_integer(db, error,
                   "SELECT count(regrouped_site(pool_id, stack_id, tracked, id)) FROM site_totals");
    copy_table(db, "site_totals", of_sites, "sum(t.\"%w\")",
               "site_callers t JOIN site_totals s ON s.id = t.site_id GROUP BY " NEW_SITE, error);
    copy_table(db, "accounts", of_accounts, AS_IT_IS, "accounts t JOIN site_totals s ON s.id = t.site_id",
               error);
}

static void copy_stacks(sqlite3 *db, const GArray *new_stacks, GError **error)
{
    copy_table(db, "stack_rows", (struct replacement[]){{0}}, AS_IT_IS, "stack_rows t", error);
    g_autoptr(mp_statement) insert =
        mp_sql_prepare(db, error, "INSERT INTO regrouped_stack_rows (id, locations) VALUES (?, ?)");
    g_autoptr(GString) ids = g_string_new(NULL);
    for (guint i = 0; i < new_stacks->len && !*error; i++) {
        const struct mp_new_stack *site = &g_array_index(new_stacks, struct mp_new_stack, i);
        const struct mp_stack *stack = site->first;
        g_string_assign(ids, "[");
        for (guint frame = 0; frame < site->frame_count; frame++, stack = stack->callers) {
            char id[24];
            g_string_append(ids, sqlite3_snprintf(sizeof id, id, frame > 0 ? ",%lld" : "%lld",
                                                  (long long)stack->frame->location_id));
        }
        sqlite3_bind_int64(insert, 1, site->stack_id);
        sqlite3_bind_text(insert, 2, g_string_append_c(ids, ']')->str, -1, SQLITE_STATIC);
        mp_sql_next(insert, error);
        sqlite3_reset(insert);
    }
}

static void notice_short_stacks(sqlite3 *db, GError **error)
{
    int64_t all_bytes = mp_sql_integer(db, error, "SELECT total(total_bytes) FROM site_totals");
    int64_t cut_bytes = mp_sql_integer(
        db, error, "SELECT total(total_bytes) FROM site_callers WHERE is_cut_short(callers_id, stack_id)");
    g_autofree char *cut = mp_describe_cut(db, MP_MEASURE_BYTES, cut_bytes, all_bytes, error);
    if (cut)
        add_notice(db, g_strconcat("some sites have fewer frames than were asked for: ", cut, NULL), error);
}

/*
 * Besides sites and accounts, these name a site's frames. Format 2 has a site_callers that is not made of
 * accounts.
 */
static const char *const tables_with_stacks[] = {"mapping_totals", "problem_counts", "site_callers"};

static size_t count_tables_with_stacks(sqlite3 *db, GError **error)
{
    return G_N_ELEMENTS(tables_with_stacks) - (mp_sql_integer(db, error, "PRAGMA user_version") != 2);
}

static void copy_tables(sqlite3 *db, int64_t depth, GError **error)
{
    static const struct replacement of_others[] = {
        {"stack_id", NEW_STACK}, {"callers_id", OLD_CALLERS("t")}, {"site_id", NEW_SITE}, {0}};
    g_autoptr(mp_stacks) stacks = mp_stacks_open(db, error);
    if (!stacks)
        return;
    g_autoptr(mp_site_grouping) rule = mp_site_grouping_new(db, stacks, depth, error);
    g_autoptr(GArray) stack_ids = g_array_new(FALSE, TRUE, sizeof(int64_t));
    g_autoptr(GHashTable) heap_sites = g_hash_table_new_full(mp_site_hash, mp_site_equal, g_free, NULL);
    g_autoptr(GHashTable) tracked_sites = g_hash_table_new_full(mp_site_hash, mp_site_equal, g_free, NULL);
    struct regrouper regrouper = {stacks,
                                  rule,
                                  stack_ids,
                                  {heap_sites, tracked_sites},
                                  mp_sql_integer(db, error, "SELECT min(max(id), 1 << 62) FROM site_totals")};
    define_functions(db, &regrouper);
    copy_sites(db, error);
    for (size_t i = 0, count = count_tables_with_stacks(db, error); i < count; i++) {
        g_autofree char *source = g_strconcat(tables_with_stacks[i], " t", NULL);
        copy_table(db, tables_with_stacks[i], of_others, AS_IT_IS, source, error);
    }
    copy_stacks(db, mp_site_grouping_new_stacks(rule), error);
    notice_short_stacks(db, error);
}

void mp_regroup(sqlite3 *db, int depth, const char *const *skips, GError **error)
{
    int64_t site_depth = depth > 0 ? depth : mp_site_depth(db, error);
    /* SQLite makes a file for temporary tables only when they outgrow this, in KiB. */
    mp_sql_execute(db, error, "PRAGMA temp.cache_size = -2000000");
    mp_sql_execute(db, error, "CREATE TEMP TABLE regrouping AS SELECT %lld AS depth, NULL AS notice",
                   (long long)site_depth);
    if (skips)
        add_wrappers(db, skips, error);
    copy_tables(db, site_depth, error);
    define_functions(db, NULL);
    for (size_t i = 0, count = count_tables_with_stacks(db, error); i < count; i++)
        use_copy(db, tables_with_stacks[i], error);
    use_copy(db, "site_totals", error);
    use_copy(db, "accounts", error);
    mp_sql_execute(db, error, "CREATE TEMP VIEW IF NOT EXISTS account_rows AS SELECT * FROM accounts");
    use_copy(db, "stack_rows", error);
    copy_views(db, error);
}

bool mp_is_regrouped(sqlite3 *db)
{
    return sqlite3_table_column_metadata(db, "temp", "regrouping", NULL, NULL, NULL, NULL, NULL, NULL) ==
           SQLITE_OK;
}

int64_t mp_site_depth(sqlite3 *db, GError **error)
{
    return mp_sql_integer(db, error, "SELECT max(depth) FROM %s",
                          mp_is_regrouped(db) ? "regrouping" : "capture_info");
}

void mp_regroup_add_notices(sqlite3 *db, GPtrArray *notices, GError **error)
{
    if (!mp_is_regrouped(db))
        return;
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error, "SELECT notice FROM regrouping WHERE notice NOT NULL");
    while (mp_sql_next(row, error))
        g_ptr_array_add(notices, g_strdup(mp_sql_text(row, 0)));
}
