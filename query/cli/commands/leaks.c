#include "query/analysis/processes.h"
#include "query/cli/leak_section.h"
#include "query/cli/resident_section.h"

#define KIND_NAMES "lost, indirect, unknown, contained, reachable or freed-later"

enum { ALL_KINDS = (1 << MP_LEAK_ROW_KINDS) - 1 };

static struct {
    char *kinds;
    gboolean all;
} typed;

static const GOptionEntry options[] = {
    {"kind", 0, 0, G_OPTION_ARG_FILENAME, &typed.kinds, "List these: " KIND_NAMES, "KIND,..."},
    {"all", 'a', 0, G_OPTION_ARG_NONE, &typed.all, "List every kind, reachable blocks too", NULL},
    {0},
};

static unsigned parse_kinds(const char *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", 0);
    unsigned kinds = 0;
    for (char **name = names; *name; name++) {
        g_autofree char *spaced = g_strdelimit(g_strdup(g_strstrip(*name)), "-_", ' ');
        int kind = 0;
        while (kind < MP_LEAK_ROW_KINDS && g_ascii_strcasecmp(spaced, mp_leak_row_kind_name(kind)) != 0)
            kind++;
        if (kind == MP_LEAK_ROW_KINDS)
            mp_fail(error, "unknown kind '%s': choose " KIND_NAMES, *name);
        kinds |= 1U << kind;
    }
    if (!kinds)
        mp_fail(error, "--kind is empty: choose " KIND_NAMES);
    return kinds;
}

static void list(const struct mp_invocation *call, const mp_leaks *leaks, unsigned kinds, GError **error)
{
    int64_t listed = 0, later = leaks->suppressed.sites + leaks->unused_suppressions;
    for (int kind = 0; kind < MP_LEAK_ROW_KINDS; kind++) {
        if (kinds & 1U << kind)
            listed += leaks->kinds[kind].sites;
        else if (1U << kind > kinds)
            later += leaks->kinds[kind].sites;
    }
    if (listed == 0)
        return;
    putchar('\n');
    mp_leak_section_list(call, leaks, kinds, error);
    if (later > 0)
        putchar('\n');
}

/* The kinds that are no leaks, and are listed only on request. */
static void print_other_kinds(const struct mp_invocation *call, const mp_leaks *leaks, unsigned kinds,
                              GError **error)
{
    const char *const headings[MP_LEAK_ROW_KINDS] = {
        [MP_LEAK_CONTAINED] = "Tracked blocks inside the lost ones",
        [MP_LEAK_REACHABLE] = leaks->snapshots->pairs->len > 0 ? "Reachable"
                              : mp_scanned_at_stop(call->db, call->scope->process_ids, error)
                                  ? "Still reachable when the recording stopped"
                                  : "Still reachable at exit",
        [MP_LEAK_FREED_LATER] = "Held at the end of the window, and freed later",
    };
    for (int kind = MP_LEAK_CONTAINED; kind < MP_LEAK_ROW_KINDS; kind++) {
        g_autofree char *sum = mp_leak_sum_describe(leaks->kinds[kind]);
        if (leaks->kinds[kind].blocks > 0)
            mp_say(MP_STYLE_PLAIN, "%s: %s%s", headings[kind], sum,
                   kinds & 1U << kind ? "" : " (--all lists them)");
        list(call, leaks, kinds & 1U << kind, error);
    }
}

static void print_report(const struct mp_invocation *call, const mp_leaks *leaks, unsigned kinds,
                         GError **error)
{
    bool has_blind_spot = mp_say_blind_spot(call, error);
    if (!mp_capture_has_allocations(call->db, error)) {
        mp_say(MP_STYLE_PLAIN, "No allocation was recorded.");
        return;
    }
    mp_leak_section_say_source(call, leaks);
    mp_leak_section_say_lost(call->scope, leaks, has_blind_spot, error);
    list(call, leaks, kinds & MP_LOST_KINDS, error);
    mp_leak_section_say_unknown(call->scope, leaks, error);
    list(call, leaks, kinds & 1U << MP_LEAK_UNKNOWN, error);
    print_other_kinds(call, leaks, kinds, error);
    mp_leak_section_say_younger(leaks);
    mp_leak_section_say_suppressed(call, leaks, error);
    if (leaks->unused_suppressions > 0)
        mp_say(MP_STYLE_FAINT, "%s suppression%s matched nothing", mp_count(leaks->unused_suppressions).text,
               mp_plural(leaks->unused_suppressions));
}

static enum mp_status run_leaks(const struct mp_invocation *call, GError **error)
{
    /* In a window or between snapshots, blocks that stay reachable are the very thing to look for. */
    bool has_window = mp_scope_has_window(call->scope);
    unsigned kinds =
        typed.all || has_window || call->scope->since ? ALL_KINDS : (1U << MP_LEAK_CONTAINED) - 1;
    if (typed.kinds)
        kinds = parse_kinds(typed.kinds, error);
    g_autoptr(mp_leaks) leaks = mp_leaks_find_left(call->scope, error);
    if (!leaks)
        return MP_STATUS_ERROR;
    if (call->format == MP_FORMAT_TABLE) {
        print_report(call, leaks, kinds, error);
    } else {
        mp_leak_section_list(call, leaks, kinds, error);
        mp_say_blind_spot(call, error);
        mp_leak_section_say_source(call, leaks);
        if (leaks->kinds[MP_LEAK_UNKNOWN].blocks > 0 || leaks->younger.count > 0)
            mp_notice_unscanned(call->scope, error);
        mp_leak_section_say_suppressed(call, leaks, error);
    }
    enum mp_measure unfreed = has_window ? MP_MEASURE_RETAINED : MP_MEASURE_UNFREED;
    mp_notice_undecided(call->scope, kinds >> MP_LEAK_REACHABLE ? unfreed : MP_MEASURE_LEAKED, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_leaks = {
    .name = "leaks",
    .operands = "FILE",
    .summary = "Show what was lost, and sum up what else was never freed",
    .description =
        "A process that still runs, or was killed, is judged by its latest snapshot. With a window it lists\n"
        "every block that was allocated in it and still held at its end, and says what became of it.",
    .example =
        "memprof leaks app.db --suppressions lsan.supp\nmemprof leaks server.db --from before --to after\n"
        "memprof leaks server.db --since previous",
    .options = options,
    .traits = MP_ANALYSIS | MP_TAKES_SNAPSHOT | MP_TAKES_SINCE | MP_TAKES_SUPPRESSIONS | MP_PRINTS_STACKS |
              MP_WEIGHS_CUT_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_leaks,
};
