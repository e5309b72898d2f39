#include "query/cli/sections.h"

enum { ALL_KINDS = (1 << MP_LEAK_KINDS) - 1 };

static struct {
    char **suppressions;
    char *kinds;
    gboolean all;
} typed;

static const GOptionEntry options[] = {
    {"kind", 0, 0, G_OPTION_ARG_FILENAME, &typed.kinds, "List these: lost, indirect, reachable, unknown",
     "KIND,..."},
    {"all", 'a', 0, G_OPTION_ARG_NONE, &typed.all, "List every kind, reachable blocks too", NULL},
    {"suppressions", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.suppressions,
     "Leave out what a LeakSanitizer suppression file matches; repeatable", "FILE"},
    {0},
};

static unsigned parse_kinds(const char *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", 0);
    unsigned kinds = 0;
    for (char **name = names; *name; name++) {
        int kind = 0;
        while (kind < MP_LEAK_KINDS && g_ascii_strcasecmp(g_strstrip(*name), mp_leak_kind_name(kind)) != 0)
            kind++;
        if (kind == MP_LEAK_KINDS)
            mp_fail(error, "unknown kind '%s': choose lost, indirect, reachable or unknown", *name);
        kinds |= 1U << kind;
    }
    if (!kinds)
        mp_fail(error, "--kind is empty: choose lost, indirect, reachable or unknown");
    return kinds;
}

static void list(const struct mp_invocation *call, const mp_leaks *leaks, unsigned kinds, GError **error)
{
    int64_t listed = 0, later = leaks->suppressed.sites + leaks->unused_suppressions;
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++) {
        if (kinds & 1U << kind)
            listed += leaks->kinds[kind].sites;
        else if (1U << kind > kinds)
            later += leaks->kinds[kind].sites;
    }
    if (listed == 0)
        return;
    putchar('\n');
    mp_print_leaks(call, leaks, kinds, error);
    if (later > 0)
        putchar('\n');
}

static void say_suppressed(const struct mp_invocation *call, const mp_leaks *leaks, GError **error)
{
    g_autofree char *suppressed = mp_describe_leak_sum(leaks->suppressed);
    if (leaks->suppressed.blocks > 0)
        mp_say(MP_STYLE_PLAIN, "Suppressed: %s", suppressed);
    if (leaks->unused_suppressions > 0)
        mp_say(MP_STYLE_FAINT, "%s suppression%s matched nothing in stacks recorded with --depth %s",
               mp_count(leaks->unused_suppressions).text, mp_plural(leaks->unused_suppressions),
               mp_count(mp_sql_integer(call->db, error, "SELECT depth FROM capture_info")).text);
}

static void print_report(const struct mp_invocation *call, const mp_leaks *leaks, unsigned kinds,
                         GError **error)
{
    if (!mp_sql_integer(call->db, error, "SELECT count(*) FROM pool_totals WHERE total_count > 0")) {
        mp_say(MP_STYLE_PLAIN, "No allocation was recorded.");
        return;
    }
    mp_say_lost(leaks);
    list(call, leaks, kinds & MP_LOST_KINDS, error);
    mp_say_unknown(call->scope, leaks, error);
    list(call, leaks, kinds & 1U << MP_LEAK_UNKNOWN, error);
    g_autofree char *reachable = mp_describe_leak_sum(leaks->kinds[MP_LEAK_REACHABLE]);
    if (leaks->kinds[MP_LEAK_REACHABLE].blocks > 0)
        mp_say(MP_STYLE_PLAIN, "Still reachable at exit: %s%s", reachable,
               kinds & 1U << MP_LEAK_REACHABLE ? "" : " (--all lists them)");
    list(call, leaks, kinds & 1U << MP_LEAK_REACHABLE, error);
    say_suppressed(call, leaks, error);
}

static enum mp_status run_leaks(const struct mp_invocation *call, GError **error)
{
    /* In a window, blocks that stay reachable are the very thing to look for. */
    bool lists_all = typed.all || mp_scope_has_window(call->scope);
    unsigned kinds = lists_all ? ALL_KINDS : ALL_KINDS & ~(1U << MP_LEAK_REACHABLE);
    if (typed.kinds)
        kinds = parse_kinds(typed.kinds, error);
    g_autoptr(mp_leaks) leaks = mp_leaks_find(call->scope, typed.suppressions, error);
    if (!leaks)
        return MP_STATUS_ERROR;
    if (call->format == MP_FORMAT_TABLE) {
        print_report(call, leaks, kinds, error);
    } else {
        mp_print_leaks(call, leaks, kinds, error);
        mp_notice_unscanned(call->scope, error);
    }
    return MP_STATUS_OK;
}

const struct mp_command mp_command_leaks = {
    .name = "leaks",
    .operands = "FILE",
    .summary = "Show what was lost, and sum up what else was never freed",
    .description = "With a window it lists every block that was allocated in it and is still live.",
    .example =
        "memprof leaks app.db --suppressions lsan.supp\nmemprof leaks server.db --from before --to after",
    .options = options,
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_leaks,
};
