#include "query/analysis/cut_stacks.h"

bool mp_capture_has_callers(sqlite3 *db, GError **error)
{
    return mp_sql_integer(db, error, "SELECT callers FROM capture_info");
}

static const char *why_cut(sqlite3 *db, GError **error)
{
    if (mp_capture_has_callers(db, error))
        return "they are deeper than the limit, or could not be walked";
    return mp_sql_integer(db, error, "PRAGMA user_version") < 3
               ? "the capture is of format 2; record it again"
               : "record without --no-callers";
}

char *mp_describe_cut(sqlite3 *db, enum mp_measure measure, int64_t cut, int64_t whole, GError **error)
{
    if (cut <= 0)
        return NULL;
    bool is_bytes = mp_measure_is_bytes(measure);
    return g_strdup_printf("%s %s (%s) %s in stacks whose callers were not recorded (%s)",
                           mp_measure_quantity(measure, cut).text, mp_measure_meaning(measure),
                           mp_percent(mp_share(cut, MAX(cut, whole))).text, is_bytes ? "is" : "are",
                           why_cut(db, error));
}

char *mp_describe_cut_totals(const mp_scope *scope, enum mp_measure measure, const GArray *totals,
                             GError **error)
{
    int64_t cut = 0;
    for (guint i = 0; i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        if (mp_stacks_shown(scope->stacks, total->callers_id, total->stack_id, error)->is_cut)
            mp_add(&cut, total->value);
    }
    return mp_describe_cut(scope->db, measure, cut, mp_totals_sum(totals), error);
}

mp_scope mp_scope_of_undecided(const mp_scope *scope)
{
    mp_scope undecided = *scope;
    undecided.wanted_match = MP_STACK_UNDECIDED;
    return undecided;
}

static int64_t measure_sum(const mp_scope *scope, enum mp_measure measure, GError **error)
{
    g_autoptr(GArray) totals = mp_site_totals(scope, measure, error);
    return totals ? mp_totals_sum(totals) : 0;
}

/* The summary tier tells this cheaply, and mostly the answer is no. */
static bool has_undecided(const mp_scope *undecided, enum mp_measure measure, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_callers(chosen, undecided);
    return mp_sql_integer(undecided->db, error, "SELECT EXISTS (SELECT 1 FROM %s WHERE 1%s)",
                          measure == MP_MEASURE_CPU ? "cpu_totals" : "site_callers", chosen->str);
}

/* For a peak it is their own, which is the most that they can add to another. */
char *mp_describe_undecided(const mp_scope *scope, enum mp_measure measure, GError **error)
{
    mp_scope undecided = mp_scope_of_undecided(scope), unfiltered = *scope;
    unfiltered.functions = NULL;
    if (!scope->functions || !has_undecided(&undecided, measure, error))
        return NULL;
    g_autofree char *cut = mp_describe_cut(scope->db, measure, measure_sum(&undecided, measure, error),
                                           measure_sum(&unfiltered, measure, error), error);
    return cut ? g_strconcat("--function may miss some: ", cut, NULL) : NULL;
}

char *mp_describe_unruled(sqlite3 *db, GError **error)
{
    if (!mp_sql_integer(db, error, "SELECT NOT callers AND pool_rules != '' FROM capture_info"))
        return NULL;
    g_autoptr(mp_stacks) stacks = mp_stacks_open(db, error);
    g_autoptr(mp_statement) unmatched = mp_sql_prepare(
        db, error,
        "SELECT rule_callers_id, a.total_bytes FROM accounts a JOIN site_totals s ON s.id = site_id"
        " JOIN pool_totals p ON p.id = pool_id WHERE rule_callers_id > 0 AND pool = default_pool");
    int64_t cut_bytes = 0;
    while (stacks && mp_sql_next(unmatched, error)) {
        if (mp_stacks_whole(stacks, sqlite3_column_int64(unmatched, 0), 0, error)->is_cut)
            mp_add(&cut_bytes, sqlite3_column_int64(unmatched, 1));
    }
    int64_t all_bytes = mp_sql_integer(db, error, "SELECT total(total_bytes) FROM pool_totals");
    g_autofree char *cut = mp_describe_cut(db, MP_MEASURE_BYTES, cut_bytes, all_bytes, error);
    return cut ? g_strconcat("pool rules may miss some: ", cut, NULL) : NULL;
}
