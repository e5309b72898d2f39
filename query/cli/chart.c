#include "query/cli/chart.h"

#include "query/text/terminal.h"
#include "query/text/units.h"

enum { EIGHTHS = 8, BAR_WIDTH = 32, CHART_WIDTH = 64, CHART_HEIGHT = 5, AXIS_WIDTH = 9 };

static int eighths_of(double share, int cells)
{
    return share > 0 ? (int)ceil(MIN(share, 1) * cells * EIGHTHS) : 0;
}

void mp_rows_bar(struct mp_rows *rows, double share)
{
    static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    g_autoptr(GString) bar = g_string_new(NULL);
    for (int left = eighths_of(share, BAR_WIDTH); left > 0; left -= EIGHTHS)
        g_string_append(bar, blocks[MIN(left, EIGHTHS)]);
    mp_rows_text(rows, bar->str);
}

struct chart {
    int64_t from_ns, to_ns;
    int64_t bytes[CHART_WIDTH]; /* the most held in each column's time */
    int64_t top_bytes;
};

static void raise_span(struct chart *chart, int64_t from_ns, int64_t to_ns, int64_t bytes)
{
    from_ns = MAX(from_ns, chart->from_ns);
    to_ns = MIN(to_ns, chart->to_ns);
    if (from_ns >= to_ns)
        return;
    int first = (int)(mp_share(from_ns - chart->from_ns, chart->to_ns - chart->from_ns) * CHART_WIDTH);
    int end = (int)ceil(mp_share(to_ns - chart->from_ns, chart->to_ns - chart->from_ns) * CHART_WIDTH);
    for (int column = first; column < MIN(end, CHART_WIDTH); column++)
        chart->bytes[column] = MAX(chart->bytes[column], bytes);
    chart->top_bytes = MAX(chart->top_bytes, bytes);
}

void mp_print_heap_chart(const mp_scope *scope, const mp_heap_totals *totals)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const struct mp_interval_peak *intervals = (const struct mp_interval_peak *)totals->intervals->data;
    guint count = totals->intervals->len;
    struct chart chart = {.from_ns = scope->from_ns, .to_ns = count > 0 ? intervals[count - 1].end_ns : 0};
    for (guint i = 0; i < count; i++)
        raise_span(&chart, i > 0 ? intervals[i - 1].end_ns : 0, intervals[i].end_ns, intervals[i].bytes);
    if (chart.top_bytes == 0)
        return;
    putchar('\n');
    for (int row = CHART_HEIGHT - 1; row >= 0; row--) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (int column = 0; column < CHART_WIDTH; column++) {
            int height = eighths_of(mp_share(chart.bytes[column], chart.top_bytes), CHART_HEIGHT);
            g_string_append(line, blocks[CLAMP(height - row * EIGHTHS, 0, EIGHTHS)]);
        }
        mp_say(MP_STYLE_ACCENT, "%*s │%s", AXIS_WIDTH,
               row == CHART_HEIGHT - 1 ? mp_bytes(chart.top_bytes).text : "", g_strchomp(line->str));
    }
    mp_say(MP_STYLE_FAINT, "%*s  %-*s%*s", AXIS_WIDTH, "", CHART_WIDTH / 2,
           chart.from_ns ? mp_duration(chart.from_ns).text : "0", CHART_WIDTH / 2,
           mp_duration(chart.to_ns).text);
}
