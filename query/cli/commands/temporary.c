#include "query/analysis/temporary.h"
#include "query/analysis/capture_facts.h"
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
    {"reallocs", 0, 0, G_OPTION_ARG_NONE, &typed.reallocs, "List only the realloc chains", NULL},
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

static void print_reallocs(const struct mp_invocation *call, GError **error)
{
    g_autoptr(GArray) chains = mp_realloc_totals(call->scope, error);
    if (!chains)
        return;
    if (call->format == MP_FORMAT_TABLE) {
        if (!typed.reallocs)
            putchar('\n');
        mp_say(MP_STYLE_HEADING, chains->len > 0
                                     ? "Blocks grown by realloc, and the copying that a reserve could save"
                                     : "No block was grown by realloc");
        if (chains->len == 0)
            return;
    }
    mp_site_list *list = mp_site_list_begin(call, MP_COLUMNS("realloc_count", "realloc_bytes"), error);
    for (guint i = 0; i < MIN(chains->len, call->limit); i++) {
        const struct mp_stack_total *chain = &g_array_index(chains, struct mp_stack_total, i);
        mp_rows_integer(list->rows, chain->count);
        mp_rows_integer(list->rows, chain->bytes);
        mp_site_list_add(list, chain->pool_id, chain->stack_id);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, chains->len, "site");
}

static enum mp_status run_temporary(const struct mp_invocation *call, GError **error)
{
    int64_t lifetime_ns = 0;
    if (typed.lifetime && mp_parse_duration(typed.lifetime, &lifetime_ns, error) && lifetime_ns == 0)
        mp_fail(error, "--shorter-than needs a time above 0");
    bool is_sampled = mp_capture_facts_read(call->db, error).sample_bytes > 0;
    if (is_sampled && typed.reallocs)
        mp_fail(error, "a sampled capture does not hold both ends of each realloc: record without --sample");
    if (is_sampled && !typed.lifetime && !*error) {
        lifetime_ns = SAMPLED_LIFETIME_NS;
        mp_notice(
            "a sampled capture lacks each block's next allocation, so lifetimes decide (--shorter-than)");
    }
    if (!typed.reallocs)
        print_temporaries(call, lifetime_ns, error);
    if (typed.reallocs || (call->format == MP_FORMAT_TABLE && lifetime_ns == 0))
        print_reallocs(call, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_temporary = {
    .name = "temporary",
    .operands = "FILE",
    .summary = "Find short-lived blocks, and realloc chains that want a reserve",
    .description = "CSV and JSON list the short-lived blocks, or with --reallocs the chains.",
    .example = "memprof temporary app.db\nmemprof temporary app.db --shorter-than 1ms --zone update",
    .options = options,
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_temporary,
};
