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
    mp_site_list_expect(list, totals, call->limit);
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
