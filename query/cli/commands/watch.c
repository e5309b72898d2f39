#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "query/analysis/notices.h"
#include "query/analysis/pools.h"
#include "query/cli/chart.h"
#include "query/cli/sections.h"

enum {
    NS_PER_S = 1000000000,
    SHORTEST_INTERVAL_NS = 10000000,
    FIXED_LINES = 16,
    POOL_ROWS = 8,
    SITE_ROWS = 10
};

static struct {
    char *interval, *by;
    int count;
} typed;

static const GOptionEntry options[] = {
    {"interval", 0, 0, G_OPTION_ARG_FILENAME, &typed.interval, "Time between updates; by default 1s", "TIME"},
    {"count", 0, 0, G_OPTION_ARG_INT, &typed.count, "Stop after this many updates", "N"},
    {"by", 0, 0, G_OPTION_ARG_FILENAME, &typed.by, "Rank the sites as top does; by default by live",
     "MEASURE"},
    {0},
};

struct watcher {
    enum mp_measure measure;
    struct mp_rows *stream; /* the rows of all updates, for CSV and JSON */
    GArray *last_pools;
    int64_t last_ns;
};

#define POOL_COLUMNS \
    "pool", "live_bytes", "live_count", "peak_bytes", "total_count", "growth_per_s_bytes", "count_per_s"

/* A rate needs two updates. A pool that the last one lacked has grown from nothing. */
static void write_pool(struct mp_rows *rows, const struct watcher *watcher, const struct mp_pool_total *pool,
                       int64_t now_ns)
{
    struct mp_pool_total before = {0};
    for (guint i = 0; watcher->last_pools && i < watcher->last_pools->len; i++) {
        if (g_array_index(watcher->last_pools, struct mp_pool_total, i).id == pool->id)
            before = g_array_index(watcher->last_pools, struct mp_pool_total, i);
    }
    double per_second = watcher->last_pools ? mp_share(NS_PER_S, now_ns - watcher->last_ns) : NAN;
    mp_rows_text(rows, pool->name);
    mp_rows_integer(rows, pool->live.bytes);
    mp_rows_integer(rows, pool->live.count);
    mp_rows_integer(rows, pool->peak_bytes);
    mp_rows_integer(rows, pool->total.count);
    mp_rows_real(rows, round(((double)pool->live.bytes - (double)before.live.bytes) * per_second));
    mp_rows_real(rows, round(((double)pool->total.count - (double)before.total.count) * per_second));
}

static int64_t room_for_sites(int64_t pool_rows)
{
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_row == 0)
        return SITE_ROWS;
    return MAX(window.ws_row - FIXED_LINES - pool_rows, 3);
}

static void draw(const struct mp_invocation *call, const struct watcher *watcher, const GArray *pools,
                 int64_t now_ns, GError **error)
{
    g_autoptr(GArray) totals = mp_stack_totals(call->scope, watcher->measure, error);
    g_autoptr(GPtrArray) notices = mp_capture_notices(call->db, error);
    g_autofree char *title =
        mp_sql_string(call->db, error, "SELECT substr(command, 1, 60) || ': ' || state FROM capture");
    if (!totals || *error)
        return;
    if (mp_is_terminal(stdout))
        fputs("\033[H\033[J", stdout);
    else if (watcher->last_pools)
        putchar('\n');
    mp_say(MP_STYLE_HEADING, "%s, %s", title ? title : "", mp_duration(now_ns).text);
    for (guint i = 0; i < notices->len; i++)
        mp_say(MP_STYLE_BAD, "%s", (const char *)notices->pdata[i]);
    mp_print_heap_chart(call->scope, error);
    putchar('\n');

    guint pool_rows = MIN(pools->len, POOL_ROWS);
    struct mp_rows *rows = mp_rows_begin(stdout, MP_FORMAT_TABLE, MP_COLUMNS(POOL_COLUMNS));
    for (guint i = 0; i < pool_rows; i++)
        write_pool(rows, watcher, &g_array_index(pools, struct mp_pool_total, i), now_ns);
    mp_rows_end(rows);

    g_autofree char *heading = g_strconcat("Top sites by ", mp_measure_name(watcher->measure), NULL);
    struct mp_invocation brief = mp_briefly(call, room_for_sites(pool_rows + notices->len));
    mp_say_heading(heading);
    mp_print_totals(&brief, totals, watcher->measure, mp_totals_sum(totals), error);
}

static void show(const struct mp_invocation *call, struct watcher *watcher, GError **error)
{
    g_autoptr(GArray) pools = mp_pool_totals(call->scope, error);
    int64_t now_ns = mp_sql_integer(call->db, error, "SELECT duration_ns FROM capture_info");
    if (!pools)
        return;
    if (call->format == MP_FORMAT_TABLE) {
        draw(call, watcher, pools, now_ns, error);
    } else {
        if (!watcher->stream) {
            mp_command_print_notices(call->capture, NULL);
            watcher->stream = mp_rows_begin(stdout, call->format, MP_COLUMNS("time_ns", POOL_COLUMNS));
        }
        for (guint i = 0; i < pools->len; i++) {
            mp_rows_integer(watcher->stream, now_ns);
            write_pool(watcher->stream, watcher, &g_array_index(pools, struct mp_pool_total, i), now_ns);
        }
    }
    g_clear_pointer(&watcher->last_pools, g_array_unref);
    watcher->last_pools = g_steal_pointer(&pools);
    watcher->last_ns = now_ns;
}

/* Returns whether the recording goes on. A handle kept open would keep the collector from finishing. */
static bool update(struct mp_invocation call, struct watcher *watcher, GError **error)
{
    call.capture = mp_capture_open(call.operands[0], error);
    if (!call.capture)
        return false;
    call.db = mp_capture_db(call.capture);
    sqlite3_exec(call.db, "BEGIN", NULL, NULL, NULL);
    call.scope = mp_scope_new(call.capture, &call.criteria, error);
    if (call.scope)
        show(&call, watcher, error);
    bool is_running = mp_capture_is_running(call.capture);
    mp_scope_free(call.scope);
    mp_capture_close(call.capture);
    return fflush(stdout) == 0 && is_running && !*error;
}

/* False if Ctrl-C came, which is taken here so that a JSON array still gets its end. */
static bool rest(int64_t ns)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    return sigtimedwait(&endings, NULL, &(struct timespec){ns / NS_PER_S, ns % NS_PER_S}) < 0;
}

static enum mp_status run_watch(const struct mp_invocation *call, GError **error)
{
    struct watcher watcher = {.measure = MP_MEASURE_LIVE};
    int64_t interval_ns = NS_PER_S;
    if (typed.interval)
        mp_parse_duration(typed.interval, &interval_ns, error);
    if (typed.by)
        mp_measure_parse(typed.by, &watcher.measure, error);
    if (typed.count < 0)
        mp_fail(error, "--count cannot be negative");
    /* A whole screen in one write does not flicker. */
    static char buffer[1 << 16];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    rest(0);
    for (int64_t updates = 1; !*error && update(*call, &watcher, error); updates++) {
        if (updates == typed.count || !rest(MAX(interval_ns, SHORTEST_INTERVAL_NS)))
            break;
    }
    if (watcher.stream)
        mp_rows_end(watcher.stream);
    g_clear_pointer(&watcher.last_pools, g_array_unref);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_watch = {
    .name = "watch",
    .operands = "FILE",
    .summary = "Follow a running program's pools and top sites",
    .description =
        "It ends with the recording, or on Ctrl-C. CSV and JSON stream a row for each update and pool.",
    .example = "memprof run -o server.db -- ./server &\nmemprof watch server.db",
    .options = options,
    .traits = MP_TAKES_FORMAT | MP_TAKES_FILTERS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_watch,
};
