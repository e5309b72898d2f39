#include "query/analysis/capture_facts.h"
#include "query/analysis/growing.h"
#include "query/analysis/holder_tree.h"
#include "query/cli/resident_section.h"
#include "query/cli/site_list.h"

static bool has_mappings(const GArray *sites)
{
    for (guint i = 0; i < sites->len; i++)
        if (g_array_index(sites, struct mp_growing_site, i).pool_id == 0)
            return true;
    return false;
}

/* A table says so if the holder has only a part of the site. */
static void write_holder(const struct mp_invocation *call, struct mp_rows *rows,
                         const struct mp_site_holder *holder)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (holder)
        mp_append_function(text, holder->path, call->stack_style);
    if (holder && call->format == MP_FORMAT_TABLE && mp_share(holder->bytes, holder->site_bytes) < 0.95)
        g_string_append_printf(text, " (%s)", mp_percent(mp_share(holder->bytes, holder->site_bytes)).text);
    mp_rows_text(rows, holder ? text->str : NULL);
}

static void print_sites(const struct mp_invocation *call, const GArray *sites,
                        const mp_snapshot_choice *snapshots, GError **error)
{
    /* Readers of CSV may count on the positions of its columns. There, a mapping is a row without a pool. */
    bool is_table = call->format == MP_FORMAT_TABLE;
    bool shows_kind = is_table ? has_mappings(sites) : call->format == MP_FORMAT_JSON;
    g_autoptr(GArray) totals = mp_growing_callers(call->scope, sites, call->limit, error);
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(totals);
    g_autoptr(mp_site_holders) holders = mp_site_holders_find(call->scope, snapshots, error);
    const char *columns[9] = {"growth_per_s_bytes", "trend",      "grown_bytes",
                              "since_ns",           "live_bytes", "live_count"};
    columns[6] = "kind";
    columns[6 + shows_kind] = holders && is_table ? "holder" : NULL;
    g_autoptr(mp_site_list) list =
        mp_site_list_begin_with_last(call, columns, holders && !is_table ? "holder" : NULL, error);
    for (guint i = 0; i < MIN(sites->len, call->limit); i++) {
        const struct mp_growing_site *site = &g_array_index(sites, struct mp_growing_site, i);
        mp_rows_integer(list->rows, site->trend.bytes_per_s);
        mp_rows_text(list->rows, site->trend.name);
        mp_rows_integer(list->rows, site->trend.grown_bytes);
        mp_rows_integer(list->rows, site->trend.since_ns);
        mp_rows_integer(list->rows, site->live.bytes);
        if (site->pool_id)
            mp_rows_integer(list->rows, site->live.count);
        else
            mp_rows_null(list->rows);
        g_autofree char *kind = g_strconcat(site->kind, is_table && !site->pool_id ? " mapping" : "", NULL);
        if (shows_kind)
            mp_rows_text(list->rows, kind);
        if (holders && is_table)
            write_holder(call, list->rows, mp_site_holder_of(holders, site->pool_id, site->stack_id));
        mp_site_list_add_via(list, site->pool_id, site->stack_id, callers);
        if (holders && !is_table)
            write_holder(call, list->rows, mp_site_holder_of(holders, site->pool_id, site->stack_id));
    }
}

/* True if there was something to say. */
static bool say_resident_growth(const struct mp_invocation *call, const GArray *sites, GError **error)
{
    if (!mp_resident_allows(&call->criteria, NULL))
        return false;
    g_autoptr(GArray) processes = mp_resident_read(call->scope, error);
    struct mp_resident_growth growth = mp_resident_growth_beyond(processes, sites);
    if (!growth.process)
        return false;
    g_autofree char *whose =
        processes->len > 1 ? g_strdup_printf(" of pid %" G_GINT64_FORMAT, growth.process->pid) : g_strdup("");
    g_autofree char *text = g_strdup_printf(
        "RSS%s kept growing %s, by %s a second (%s since %s), mostly in %s (memprof rss)", whose,
        sites->len ? "far more than any site" : "although no site did",
        mp_bytes(growth.trend.bytes_per_s).text, mp_bytes(growth.trend.grown_bytes).text,
        mp_duration(growth.trend.since_ns).text,
        growth.part == MP_RESIDENT_HEAP ? "live blocks" : mp_resident_part_names[growth.part].name);
    if (call->format == MP_FORMAT_TABLE)
        mp_say(MP_STYLE_BAD, "%s", text);
    else
        mp_notice("%s", text);
    return true;
}

static void say_heading(const mp_scope *scope, const GArray *sites, bool is_calm, GError **error)
{
    int64_t duration_ns = mp_capture_facts_read(scope->db, error).duration_ns, rate = 0;
    struct mp_quantity length =
        mp_duration(MAX(MIN(duration_ns, scope->to_ns), scope->from_ns) - scope->from_ns);
    for (guint i = 0; i < sites->len; i++)
        mp_add(&rate, g_array_index(sites, struct mp_growing_site, i).trend.bytes_per_s);
    if (sites->len > 0)
        mp_say(MP_STYLE_HEADING, "%s site%s kept growing in %s, by %s a second", mp_count(sites->len).text,
               mp_plural(sites->len), length.text, mp_bytes(rate).text);
    else if (is_calm)
        mp_say(MP_STYLE_GOOD, "No site has kept growing in %s", length.text);
    else
        mp_say(MP_STYLE_PLAIN, "The sites that were seen show no trend in %s", length.text);
}

static enum mp_status run_growth(const struct mp_invocation *call, GError **error)
{
    g_autoptr(GArray) sites = mp_growing_sites(call->scope, error);
    if (*error)
        return MP_STATUS_ERROR;
    bool is_calm = !say_resident_growth(call, sites, error);
    is_calm &= !mp_say_blind_spot(call, error);
    if (call->format == MP_FORMAT_TABLE)
        say_heading(call->scope, sites, is_calm, error);
    g_autoptr(mp_snapshot_choice) snapshots = mp_snapshots_latest(call->scope, error);
    if (call->format != MP_FORMAT_TABLE || sites->len > 0)
        print_sites(call, sites, snapshots, error);
    mp_say_omitted(call, sites->len, "site");
    g_autofree char *source = mp_snapshot_choice_describe(snapshots);
    if (call->format == MP_FORMAT_TABLE && sites->len > 0 && source)
        mp_say(MP_STYLE_FAINT, "The holders are those of %s", source);
    mp_notice_undecided(call->scope, MP_MEASURE_UNFREED, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_growth = {
    .name = "growth",
    .operands = "FILE",
    .summary = "Rank the sites that keep growing, also while the program runs",
    .description =
        "It covers the heap and the program's own mappings. A warm-up, a step or a saw-tooth is not\n"
        "growth. Rates leave out idle time. With a snapshot, it names what holds each site's blocks.",
    .example = "memprof growth server.db\nmemprof growth server.db --process worker --from loaded",
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS | MP_WEIGHS_CUT_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_growth,
};
