#include "query/analysis/temporary.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/regrowth.h"
#include "query/cli/sections.h"
#include "query/cli/site_list.h"

enum { SAMPLED_LIFETIME_NS = 100000 };

static struct {
    char *lifetime;
    gboolean reallocs;
} typed;

static const GOptionEntry options[] = {
    {"shorter-than", 0, 0, G_OPTION_ARG_FILENAME, &typed.lifetime,
     "Count blocks that lived for less than this", "TIME"},
    {"reallocs", 0, 0, G_OPTION_ARG_NONE, &typed.reallocs,
     "List only the blocks that grow, by realloc or by copying", NULL},
    {0},
};

static void print_temporaries(const struct mp_invocation *call, int64_t lifetime_ns, GError **error)
{
    g_autoptr(GArray) sites = mp_temporaries(call->scope, lifetime_ns, error);
    if (!sites)
        return;
    if (call->format == MP_FORMAT_TABLE) {
        int64_t count = 0;
        for (guint i = 0; i < sites->len; i++)
            mp_add(&count, g_array_index(sites, struct mp_temporary, i).count);
        mp_say(MP_STYLE_HEADING, "%s block%s freed %s%s", mp_count(count).text, mp_plural(count),
               lifetime_ns ? "within " : "before the thread's next allocation",
               lifetime_ns ? mp_duration(lifetime_ns).text : "");
        if (count == 0)
            return;
    }
    mp_site_list *list =
        mp_site_list_begin(call, MP_COLUMNS("temporary_count", "total_count", "share", "total_bytes"), error);
    mp_site_list_keep_scope(list);
    for (guint i = 0; i < MIN(sites->len, call->limit); i++) {
        const struct mp_temporary *site = &g_array_index(sites, struct mp_temporary, i);
        mp_rows_integer(list->rows, site->count);
        mp_rows_integer(list->rows, site->total.count);
        mp_rows_real(list->rows, mp_share(site->count, site->total.count));
        mp_rows_integer(list->rows, site->total.bytes);
        mp_site_list_add(list, site->pool_id, site->stack_id);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, sites->len, "site");
}

static void write_if_known(const mp_site_list *list, int64_t value)
{
    if (value > 0)
        mp_rows_integer(list->rows, value);
    else
        mp_rows_null(list->rows);
}

static void say_regrowth(const GArray *sites, bool is_partial)
{
    struct mp_amount steps = {0};
    for (guint i = 0; i < sites->len; i++)
        mp_amount_add(&steps, g_array_index(sites, struct mp_regrowth_site, i).steps);
    if (steps.count == 0)
        mp_say(MP_STYLE_HEADING, "No block %s by realloc or by copying",
               is_partial ? "is known to have grown" : "grew");
    else
        mp_say(MP_STYLE_HEADING, "Blocks grew in %s step%s; a reserve could save copying %s",
               mp_count(steps.count).text, mp_plural(steps.count), mp_bytes(steps.bytes).text);
}

static void list_regrowth(const struct mp_invocation *call, const GArray *sites, GError **error)
{
    static const char *const kinds[] = {
        [MP_VECTOR] = "vector", [MP_STRING] = "string", [MP_HASH_TABLE] = "hash table"};
    bool is_table = call->format == MP_FORMAT_TABLE;
    mp_site_list *list = mp_site_list_begin_with_callers(
        call,
        is_table ? MP_COLUMNS("steps", "copied_bytes", "containers", "reserve_bytes", "elements",
                              "largest_bytes", "kind")
                 : MP_COLUMNS("realloc_count", "realloc_bytes", "container_count", "reserve_bytes",
                              "reserve_elements", "largest_bytes", "kind", "copy_count"),
        error);
    for (guint i = 0; i < MIN(sites->len, call->limit); i++) {
        const struct mp_regrowth_site *site = &g_array_index(sites, struct mp_regrowth_site, i);
        mp_rows_integer(list->rows, site->steps.count);
        mp_rows_integer(list->rows, site->steps.bytes);
        write_if_known(list, site->container_count);
        write_if_known(list, site->reserve_bytes);
        write_if_known(list, site->reserve_elements);
        write_if_known(list, site->largest_bytes);
        mp_rows_text(list->rows, kinds[site->kind]);
        if (!is_table)
            mp_rows_integer(list->rows, site->copy_count);
        g_autoptr(mp_site_callers) callers = mp_site_callers_new(site->by_callers);
        mp_site_list_add_via(list, site->pool_id, site->stack_id, callers);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, sites->len, "site");
}

static void print_regrowth(const struct mp_invocation *call, GError **error)
{
    fflush(stdout); /* this reads every event */
    g_autoptr(GArray) sites = *error ? NULL : mp_regrowth_sites(call->scope, error);
    if (!sites)
        return;
    int64_t dropped_before_ns = mp_capture_facts_read(call->db, error).dropped_before_ns;
    bool is_partial = call->scope->from_ns < dropped_before_ns;
    if (call->format == MP_FORMAT_TABLE) {
        fputs(typed.reallocs ? "" : "\n", stdout);
        say_regrowth(sites, is_partial);
    }
    if (call->format != MP_FORMAT_TABLE || sites->len > 0)
        list_regrowth(call, sites, error);
    if (is_partial)
        mp_notice("growth by copying, and the sizes to reserve, are unknown before %s",
                  mp_duration(dropped_before_ns).text);
}

static enum mp_status run_temporary(const struct mp_invocation *call, GError **error)
{
    int64_t lifetime_ns = 0;
    if (typed.lifetime && mp_parse_duration(typed.lifetime, &lifetime_ns, error) && lifetime_ns == 0)
        mp_fail(error, "--shorter-than needs a time above 0");
    bool is_sampled = mp_capture_facts_read(call->db, error).sample_bytes > 0;
    if (is_sampled && typed.reallocs)
        mp_fail(
            error,
            "a sampled capture does not hold both blocks of each step of growth: record without --sample");
    if (is_sampled && !typed.lifetime && !*error) {
        lifetime_ns = SAMPLED_LIFETIME_NS;
        mp_notice("a sampled capture lacks each block's next allocation, so lifetimes decide (--shorter-than)"
                  " and growth is unknown");
    }
    if (!typed.reallocs)
        print_temporaries(call, lifetime_ns, error);
    if (typed.reallocs || (call->format == MP_FORMAT_TABLE && lifetime_ns == 0))
        print_regrowth(call, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_temporary = {
    .name = "temporary",
    .operands = "FILE",
    .summary = "Find short-lived blocks, and containers that want a reserve",
    .description =
        "CSV and JSON list the short-lived blocks, or with --reallocs the sites where blocks grow.",
    .example = "memprof temporary app.db\nmemprof temporary app.db --shorter-than 1ms --zone update\nmemprof "
               "temporary app.db --reallocs",
    .options = options,
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_temporary,
};
