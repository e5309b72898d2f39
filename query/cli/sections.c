#include "query/cli/sections.h"

#include "query/cli/site_list.h"

struct mp_invocation mp_briefly(const struct mp_invocation *call, int64_t limit)
{
    struct mp_invocation brief = *call;
    brief.limit = limit;
    brief.stack_style = MP_STACK_ONE_LINE;
    return brief;
}

void mp_say_heading(const char *heading)
{
    putchar('\n');
    mp_say(MP_STYLE_HEADING, "%s", heading);
}

static void print_totals(const struct mp_invocation *call, const GArray *totals, enum mp_measure measure,
                         int64_t sum, const mp_site_callers *callers, GError **error)
{
    bool has_second = measure != MP_MEASURE_CPU && measure != MP_MEASURE_PEAK;
    const char *columns[] = {mp_measure_column(measure), "share", NULL, NULL};
    if (has_second)
        columns[2] = measure == MP_MEASURE_COUNT ? "bytes" : "count";
    mp_site_list *list =
        (callers ? mp_site_list_begin_with_callers : mp_site_list_begin)(call, columns, error);
    mp_site_list_weigh(list, measure);
    for (guint i = 0; i < MIN(totals->len, call->limit); i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        mp_rows_integer(list->rows, total->value);
        mp_rows_real(list->rows, mp_share(total->value, sum));
        if (has_second)
            mp_rows_integer(list->rows, measure == MP_MEASURE_COUNT ? total->bytes : total->count);
        mp_site_list_add_via(list, total->pool_id, total->stack_id, callers);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, totals->len, "site");
}

void mp_print_totals(const struct mp_invocation *call, const GArray *totals, enum mp_measure measure,
                     int64_t sum, GError **error)
{
    print_totals(call, totals, measure, sum, NULL, error);
}

void mp_print_peak_sites(const struct mp_invocation *call, const struct mp_peak *peak,
                         const GArray *by_callers, GError **error)
{
    g_autoptr(GArray) sites = mp_totals_by_site(by_callers);
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(by_callers);
    print_totals(call, sites, MP_MEASURE_PEAK, peak->bytes, callers, error);
}

void mp_print_leaks(const struct mp_invocation *call, const mp_leaks *leaks, unsigned kinds, GError **error)
{
    int64_t count = 0;
    mp_site_list *list = mp_site_list_begin(call, MP_COLUMNS("kind", "bytes", "blocks"), error);
    for (guint i = 0; i < leaks->rows->len; i++) {
        const struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
        if (leak->suppressed || !(kinds & 1U << leak->kind) || count++ >= call->limit)
            continue;
        mp_rows_text(list->rows, mp_leak_kind_name(leak->kind));
        mp_rows_integer(list->rows, leak->bytes);
        mp_rows_integer(list->rows, leak->blocks);
        mp_site_list_add(list, leak->pool_id, leak->stack_id);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, count, "site");
}

char *mp_describe_leak_sum(struct mp_leak_sum sum)
{
    return g_strdup_printf("%s in %s block%s from %s site%s", mp_bytes(sum.bytes).text,
                           mp_count(sum.blocks).text, mp_plural(sum.blocks), mp_count(sum.sites).text,
                           mp_plural(sum.sites));
}

void mp_say_lost(const mp_leaks *leaks)
{
    struct mp_leak_sum lost = leaks->kinds[MP_LEAK_LOST], indirect = leaks->kinds[MP_LEAK_INDIRECT];
    g_autofree char *directly = mp_describe_leak_sum(lost);
    g_autofree char *indirectly = mp_describe_leak_sum(indirect);
    if (lost.blocks > 0)
        mp_say(MP_STYLE_BAD, "Lost: %s", directly);
    if (indirect.blocks > 0)
        mp_say(MP_STYLE_BAD, "Held only by lost blocks: %s", indirectly);
    if (lost.blocks > 0 || indirect.blocks > 0)
        return;
    if (leaks->kinds[MP_LEAK_UNKNOWN].blocks == 0)
        mp_say(MP_STYLE_GOOD, "Nothing is lost%s.",
               leaks->suppressed.blocks > 0 ? " but what is suppressed" : "");
    else if (leaks->kinds[MP_LEAK_REACHABLE].blocks > 0)
        mp_say(MP_STYLE_PLAIN, "None of the scanned blocks is lost.");
}

void mp_say_unknown(const mp_scope *scope, const mp_leaks *leaks, GError **error)
{
    if (leaks->kinds[MP_LEAK_UNKNOWN].blocks == 0)
        return;
    g_autofree char *amount = mp_describe_leak_sum(leaks->kinds[MP_LEAK_UNKNOWN]);
    g_autofree char *reason = mp_leaks_unknown_reason(scope, error);
    mp_say(MP_STYLE_HEADING, "Not freed, of unknown kind: %s", amount);
    mp_say(MP_STYLE_PLAIN, "No scan told lost from reachable: %s",
           reason ? reason : "they come from the program's own allocator");
}

void mp_notice_unscanned(const mp_scope *scope, GError **error)
{
    g_autofree char *reason = mp_leaks_unknown_reason(scope, error);
    if (reason)
        mp_notice("blocks of unknown kind may be lost too, since no scan ran: %s", reason);
}
