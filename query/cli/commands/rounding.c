#include "query/analysis/rounding.h"
#include "query/cli/site_list.h"
#include "query/tables/size_classes.h"

static char *by;

static const GOptionEntry options[] = {
    {"by", 0, 0, G_OPTION_ARG_FILENAME, &by,
     "Rank by the blocks at the peak (the default), the live ones, or all that were allocated",
     "peak|live|bytes"},
    {0},
};

static const char *const set_names[MP_ROUNDED_SETS] = {
    [MP_ROUNDED_AT_PEAK] = "At the peak", [MP_ROUNDED_LIVE] = "Live", [MP_ROUNDED_ALLOCATED] = "Allocated"};

static enum mp_rounded parse_set(GError **error)
{
    enum mp_measure measure = MP_MEASURE_PEAK;
    if (by && (!mp_measure_parse(by, &measure, NULL) ||
               (measure != MP_MEASURE_PEAK && measure != MP_MEASURE_LIVE && measure != MP_MEASURE_BYTES)))
        mp_fail(error, "rounding cannot be ranked by '%s': choose peak, live or bytes", by);
    return measure == MP_MEASURE_PEAK   ? MP_ROUNDED_AT_PEAK
           : measure == MP_MEASURE_LIVE ? MP_ROUNDED_LIVE
                                        : MP_ROUNDED_ALLOCATED;
}

static void say_sums(const struct mp_invocation *call, const mp_rounding *rounding, GError **error)
{
    g_autofree char *allocators = mp_rounding_allocators(call->scope, false, error);
    g_autofree char *printable = mp_printable(allocators ? allocators : "the allocator");
    mp_say(MP_STYLE_PLAIN, "Rounding up to the size classes of %s", printable);
    for (int set = 0; set < MP_ROUNDED_SETS; set++) {
        const struct mp_rounding_sum *sum = &rounding->sums[set];
        enum mp_style style = set == (int)rounding->ranked ? MP_STYLE_HEADING : MP_STYLE_PLAIN;
        if (rounding->is_dropped[set] || (sum->known.count == 0 && sum->unknown.count > 0))
            mp_say(style, "%s: unknown", set_names[set]);
        else if (sum->known.count == 0)
            mp_say(style, "%s: no blocks", set_names[set]);
        else
            mp_say(style, "%s: %s on top of %s in %s block%s%s", set_names[set],
                   mp_bytes(sum->rounding_bytes).text, mp_bytes(sum->known.bytes).text,
                   mp_count(sum->known.count).text, mp_plural(sum->known.count),
                   sum->unknown.count > 0 ? " of known class" : "");
    }
}

static void notice_unknown(const struct mp_invocation *call, const mp_rounding *rounding, GError **error)
{
    if (rounding->is_dropped[MP_ROUNDED_ALLOCATED])
        mp_notice(
            "the rounding of %s is unknown, since those events were dropped; a later --from avoids them",
            rounding->is_dropped[MP_ROUNDED_AT_PEAK] ? "all allocations and at the peak" : "all allocations");
    struct mp_amount unknown = rounding->sums[rounding->ranked].unknown;
    if (unknown.count == 0)
        return;
    g_autofree char *allocators = mp_rounding_allocators(call->scope, true, error);
    g_autofree char *printable = mp_printable(allocators);
    g_autofree char *cause =
        allocators
            ? g_strdup_printf("memprof cannot tell those of the allocator (%s)", printable)
            : g_strdup("they are tracked, or their class depends on an alignment or the allocator's version");
    mp_notice("the size classes of %s in %s block%s are unknown: %s", mp_bytes(unknown.bytes).text,
              mp_count(unknown.count).text, mp_plural(unknown.count), cause);
}

static void write_size(const mp_site_list *list, int64_t size)
{
    if (size != MP_UNKNOWN_SIZE)
        mp_rows_integer(list->rows, size);
    else
        mp_rows_null(list->rows);
}

static void write_rounding(const mp_site_list *list, const mp_rounding *rounding,
                           const struct mp_rounding_site *site, enum mp_rounded set)
{
    bool has_known = false;
    for (int other = 0; other < MP_ROUNDED_SETS; other++)
        has_known |= site->sums[other].known.count > 0;
    const struct mp_rounding_sum *sum = &site->sums[set];
    if (!rounding->is_dropped[set] && has_known && (sum->known.count > 0 || sum->unknown.count == 0))
        mp_rows_integer(list->rows, sum->rounding_bytes);
    else
        mp_rows_text(list->rows, list->format == MP_FORMAT_TABLE ? "unknown" : NULL);
}

/* A table leaves out the sites that cost nothing. */
static bool is_listed(const struct mp_invocation *call, const struct mp_rounding_sum *sum)
{
    return call->format != MP_FORMAT_TABLE || sum->rounding_bytes > 0 || sum->unknown.count > 0;
}

static void print_sites(const struct mp_invocation *call, const mp_rounding *rounding, GError **error)
{
    bool is_table = call->format == MP_FORMAT_TABLE;
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(rounding->by_callers);
    mp_site_list *list = mp_site_list_begin_with_callers(
        call,
        is_table ? MP_COLUMNS("rounding_bytes", "share", "blocks", "asked", "usable")
                 : MP_COLUMNS("rounding_bytes", "peak_rounding_bytes", "live_rounding_bytes", "share",
                              "blocks", "size", "usable_size", "unknown_blocks"),
        error);
    int64_t count = 0;
    for (guint i = 0; i < rounding->sites->len; i++) {
        const struct mp_rounding_site *site = &g_array_index(rounding->sites, struct mp_rounding_site, i);
        const struct mp_rounding_sum *sum = &site->sums[rounding->ranked];
        if (!is_listed(call, sum) || count++ >= call->limit)
            continue;
        write_rounding(list, rounding, site, is_table ? rounding->ranked : MP_ROUNDED_ALLOCATED);
        for (int set = 0; !is_table && set < MP_ROUNDED_ALLOCATED; set++)
            write_rounding(list, rounding, site, set);
        int64_t usable_bytes = sum->known.bytes, blocks = sum->known.count;
        mp_add(&usable_bytes, sum->rounding_bytes);
        mp_add(&blocks, sum->unknown.count);
        mp_rows_real(list->rows, mp_share(sum->rounding_bytes, usable_bytes));
        mp_rows_integer(list->rows, blocks);
        write_size(list, site->size);
        write_size(list, site->usable_size);
        if (!is_table)
            mp_rows_integer(list->rows, sum->unknown.count);
        mp_site_list_add_via(list, site->pool_id, site->stack_id, callers);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, count, "site");
}

static enum mp_status run_rounding(const struct mp_invocation *call, GError **error)
{
    enum mp_rounded ranked = parse_set(error);
    g_autoptr(mp_rounding) rounding = *error ? NULL : mp_rounding_find(call->scope, ranked, error);
    if (!rounding)
        return MP_STATUS_ERROR;
    bool has_rows = is_listed(call, &rounding->sums[rounding->ranked]);
    if (call->format == MP_FORMAT_TABLE) {
        say_sums(call, rounding, error);
        fputs(has_rows ? "\n" : "", stdout);
    }
    if (has_rows)
        print_sites(call, rounding, error);
    notice_unknown(call, rounding, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_rounding = {
    .name = "rounding",
    .operands = "FILE",
    .summary = "Show what rounding up to the allocator's size classes costs each site",
    .description =
        "It knows glibc, jemalloc, tcmalloc and mimalloc. Each row has the size that costs most there,\n"
        "and what the allocator makes of it.",
    .example = "memprof rounding app.db\nmemprof rounding server.db --by live --pool cache",
    .options = options,
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_rounding,
};
