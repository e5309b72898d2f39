#include "query/cli/chart.h"

#include <string.h>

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

static void fill(struct chart *chart, sqlite3 *db, const char *pool_id, GError **error)
{
    g_autoptr(mp_statement) interval = mp_sql_prepare(
        db, error, "SELECT time_ns, peak_bytes FROM pool_intervals WHERE pool_id = %s ORDER BY time_ns",
        pool_id);
    for (int64_t start_ns = 0; mp_sql_next(interval, error); start_ns = sqlite3_column_int64(interval, 0))
        raise_span(chart, start_ns, sqlite3_column_int64(interval, 0), sqlite3_column_int64(interval, 1));
}

void mp_print_heap_chart(const mp_scope *scope, GError **error)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const char *pool_id = scope->pool_ids ? scope->pool_ids : "0";
    if (scope->thread_ids || scope->place_ids || scope->functions || (scope->untracked && scope->pool_ids) ||
        strchr(pool_id, ','))
        return;
    int64_t duration_ns = mp_sql_integer(scope->db, error, "SELECT duration_ns FROM capture_info");
    struct chart chart = {.from_ns = scope->from_ns, .to_ns = MIN(scope->to_ns, duration_ns)};
    fill(&chart, scope->db, pool_id, error);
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
