#include "query/cli/site_list.h"

static void print_sites(const struct mp_invocation *call, const char *chosen, GError **error)
{
    static const char *const columns[] = {"growth_per_s_bytes", "trend",      "grown_bytes", "since_ns",
                                          "live_bytes",         "live_count", NULL};
    enum { COLUMN_COUNT = G_N_ELEMENTS(columns) - 1 };
    g_autoptr(mp_statement) site = mp_sql_prepare(
        call->db, error,
        "SELECT growth_per_s_bytes, trend, grown_bytes, since_ns, live_bytes, live_count, pool_id,"
        " stack_id FROM growth WHERE 1%s ORDER BY trend = 'recent', 1 DESC, site_id LIMIT %lld",
        chosen, (long long)call->limit);
    g_autoptr(mp_site_list) list = mp_site_list_begin(call, columns, error);
    while (mp_sql_next(site, error)) {
        for (int column = 0; column < COLUMN_COUNT; column++)
            mp_rows_column(list->rows, site, column);
        mp_site_list_add(list, sqlite3_column_int64(site, COLUMN_COUNT),
                         sqlite3_column_int64(site, COLUMN_COUNT + 1));
    }
}

static enum mp_status run_growth(const struct mp_invocation *call, GError **error)
{
    if (!mp_scope_fits_sites(call->scope)) {
        mp_fail(error, "growth is kept for whole sites over the whole run: only --pool and --function apply");
        return MP_STATUS_ERROR;
    }
    g_autoptr(GString) chosen = g_string_new(NULL);
    g_autofree char *sites = mp_scope_summary(call->scope, MP_BY_SITE);
    mp_sql_append(chosen, " AND site_id IN (SELECT site_id %s)", sites);
    int64_t count = mp_sql_integer(call->db, error, "SELECT count(*) FROM growth WHERE 1%s", chosen->str);
    int64_t rate = mp_sql_integer(call->db, error, "SELECT total(growth_per_s_bytes) FROM growth WHERE 1%s",
                                  chosen->str);
    int64_t duration_ns = mp_sql_integer(call->db, error, "SELECT duration_ns FROM capture");
    if (*error)
        return MP_STATUS_ERROR;
    if (call->format == MP_FORMAT_TABLE && count == 0) {
        mp_say(MP_STYLE_GOOD, "No site has kept growing in %s", mp_duration(duration_ns).text);
        return MP_STATUS_OK;
    }
    if (call->format == MP_FORMAT_TABLE)
        mp_say(MP_STYLE_HEADING, "%s site%s kept growing in %s, by %s a second", mp_count(count).text,
               mp_plural(count), mp_duration(duration_ns).text, mp_bytes(rate).text);
    print_sites(call, chosen->str, error);
    mp_say_omitted(call, count, "site");
    return MP_STATUS_OK;
}

const struct mp_command mp_command_growth = {
    .name = "growth",
    .operands = "FILE",
    .summary = "Rank the sites that keep growing, also while the program runs",
    .description = "A warm-up, a step or a saw-tooth is not growth. Rates leave out idle time.",
    .example = "memprof growth server.db\nmemprof growth server.db --pool cache --format json",
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_growth,
};
