#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "query/analysis/capture_facts.h"
#include "query/analysis/notices.h"
#include "query/cli/chart.h"
#include "query/cli/pool_rows.h"
#include "query/cli/sections.h"

enum {
    NS_PER_S = 1000000000,
    SHORTEST_INTERVAL_NS = 10000000,
    FIXED_LINES = 18,
    COMMAND_WIDTH = 60,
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

#define LEVEL_COLUMNS "pool", "live_bytes", "live_count"
#define RATE_COLUMNS "peak_bytes", "total_count", "growth_per_s_bytes", "count_per_s"

static void write_level(struct mp_rows *rows, enum mp_format format, const struct mp_pool_total *pool)
{
    mp_rows_pool_name(rows, format, pool);
    mp_rows_amount(rows, pool->blocks.live);
}

/* A rate needs two updates. A pool that the last one lacked has grown from nothing. */
static void write_rates(struct mp_rows *rows, enum mp_format format, const struct watcher *watcher,
                        const struct mp_pool_total *pool, int64_t now_ns)
{
    struct mp_block_totals now = pool->blocks, before = {0};
    for (guint i = 0; watcher->last_pools && i < watcher->last_pools->len; i++) {
        if (g_array_index(watcher->last_pools, struct mp_pool_total, i).id == pool->id)
            before = g_array_index(watcher->last_pools, struct mp_pool_total, i).blocks;
    }
    double per_second = watcher->last_pools ? mp_share(NS_PER_S, now_ns - watcher->last_ns) : NAN;
    mp_rows_peak(rows, format, &pool->peak);
    mp_rows_integer(rows, now.allocated.count);
    mp_rows_real(rows, round(((double)now.live.bytes - (double)before.live.bytes) * per_second));
    mp_rows_real(rows, round(((double)now.allocated.count - (double)before.allocated.count) * per_second));
}

static int64_t room_for_sites(int64_t pool_rows)
{
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_row == 0)
        return SITE_ROWS;
    return MAX(window.ws_row - FIXED_LINES - pool_rows, 3);
}

static void draw_pools(const struct watcher *watcher, const GArray *pools, guint count, int64_t now_ns)
{
    bool has_unfreed = mp_pools_differ_in_unfreed(pools);
    struct mp_rows *rows =
        mp_rows_begin(stdout, MP_FORMAT_TABLE,
                      has_unfreed ? MP_COLUMNS(LEVEL_COLUMNS, "unfreed_bytes", RATE_COLUMNS)
                                  : MP_COLUMNS(LEVEL_COLUMNS, RATE_COLUMNS));
    for (guint i = 0; i < count; i++) {
        const struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        write_level(rows, MP_FORMAT_TABLE, pool);
        if (has_unfreed)
            mp_rows_integer(rows, pool->blocks.unfreed.bytes);
        write_rates(rows, MP_FORMAT_TABLE, watcher, pool, now_ns);
    }
    mp_rows_end(rows);
}

static void draw(const struct mp_invocation *call, const struct watcher *watcher, const mp_heap_totals *heap,
                 const struct mp_capture_facts *facts, GError **error)
{
    g_autoptr(GArray) totals = mp_site_totals(call->scope, watcher->measure, error);
    g_autoptr(GPtrArray) notices = mp_capture_notices(call->db, error);
    g_autofree char *command = mp_capture_command(call->db, COMMAND_WIDTH, error);
    if (!totals || *error)
        return;
    if (mp_is_terminal(stdout))
        fputs("\033[H\033[J", stdout);
    else if (watcher->last_pools)
        putchar('\n');
    mp_say(MP_STYLE_HEADING, "%s: %s, %s", command, mp_capture_state_name(facts->state),
           mp_duration(facts->duration_ns).text);
    for (guint i = 0; i < notices->len; i++)
        mp_say(MP_STYLE_BAD, "%s", (const char *)notices->pdata[i]);
    mp_say_live(heap);
    mp_print_heap_chart(call->scope, heap);
    putchar('\n');
    guint pool_rows = MIN(heap->pools->len, POOL_ROWS);
    draw_pools(watcher, heap->pools, pool_rows, facts->duration_ns);

    g_autofree char *heading = g_strconcat("Top sites by ", mp_measure_name(watcher->measure), NULL);
    struct mp_invocation brief = mp_briefly(call, room_for_sites(pool_rows + notices->len));
    mp_say_heading(heading);
    mp_print_totals(&brief, totals, watcher->measure, mp_totals_sum(totals), error);
}

static void stream(const struct mp_invocation *call, struct watcher *watcher, const GArray *pools,
                   int64_t now_ns)
{
    if (!watcher->stream) {
        mp_command_print_notices(call->capture, NULL);
        watcher->stream = mp_rows_begin(
            stdout, call->format,
            MP_COLUMNS("time_ns", LEVEL_COLUMNS, RATE_COLUMNS, "unfreed_bytes", "unfreed_count", "tracked"));
    }
    for (guint i = 0; i < pools->len; i++) {
        const struct mp_pool_total *pool = &g_array_index(pools, struct mp_pool_total, i);
        mp_rows_integer(watcher->stream, now_ns);
        write_level(watcher->stream, call->format, pool);
        write_rates(watcher->stream, call->format, watcher, pool, now_ns);
        mp_rows_amount(watcher->stream, pool->blocks.unfreed);
        mp_rows_integer(watcher->stream, pool->tracked_share != MP_TRACKED_NONE);
    }
}

static void show(const struct mp_invocation *call, struct watcher *watcher, GError **error)
{
    g_autoptr(mp_heap_totals) heap = mp_heap_totals_find(call->scope, error);
    struct mp_capture_facts facts = mp_capture_facts_read(call->db, error);
    if (!heap)
        return;
    if (call->format == MP_FORMAT_TABLE)
        draw(call, watcher, heap, &facts, error);
    else
        stream(call, watcher, heap->pools, facts.duration_ns);
    g_clear_pointer(&watcher->last_pools, g_array_unref);
    watcher->last_pools = g_array_ref(heap->pools);
    watcher->last_ns = facts.duration_ns;
}

/* Returns whether the recording goes on. A handle kept open would keep the collector from finishing. */
static bool update(struct mp_invocation call, struct watcher *watcher, GError **error)
{
    call.capture = mp_command_open_consistent(call.operands[0], error);
    if (!call.capture)
        return false;
    call.db = mp_capture_db(call.capture);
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
    .traits = MP_TAKES_FORMAT | MP_TAKES_FILTERS | MP_REGROUPS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_watch,
};
