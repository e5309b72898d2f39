#include "query/monitor/metrics.h"

#include <unistd.h>

#include "query/monitor/following.h"

enum { MOST_POOLS = 100, MOST_NAME_CHARACTERS = 200 };

/* A table of a reading, and the columns that are its labels. */
struct source {
    const char *table;
    const char *labels[6];
};

static const struct source of_capture = {"captures", {NULL}}, of_build = {"captures", {"build_id", "state"}},
                           of_pool = {"pools", {"pool"}}, of_rss = {"rss", {"executable"}},
                           of_site = {"sites", {"pool", "function", "stack_id", "stack_key"}},
                           of_leak = {"leaks", {"pool", "function", "stack_id", "stack_key", "kind"}};

/*
 * A name that ends in _total is a counter's. A tag moves allocated bytes out of a pool and a site, which
 * Prometheus would take for a counter's reset, so only the heap has counters.
 */
static const struct metric {
    const char *name;
    const struct source *source;
    const char *column; /* NULL for the value 1 */
    const char *help;   /* NULL where it goes on with the metric before */
    const char *part;
} metrics[] = {
    {"heap_live_bytes", &of_capture, "live_bytes", "Bytes in the blocks that the program holds.", NULL},
    {"heap_live_blocks", &of_capture, "live_count", "Blocks that the program holds.", NULL},
    {"heap_peak_bytes", &of_capture, "peak_bytes", "The most bytes held at one time.", NULL},
    {"heap_allocated_bytes_total", &of_capture, "total_bytes", "Bytes allocated.", NULL},
    {"heap_allocations_total", &of_capture, "total_count", "Blocks allocated.", NULL},
    {"heap_growth_bytes_per_second", &of_capture, "growth_per_s_bytes",
     "What the sites gain that have grown through most of the run.", NULL},
    {"lost_bytes", &of_capture, "lost_bytes", "Bytes that a scan found lost, directly or indirectly.", NULL},
    {"unknown_bytes", &of_capture, "unknown_bytes", "Bytes never freed on which no scan has a verdict.",
     NULL},
    {"pool_live_bytes", &of_pool, "live_bytes", "Bytes that a pool holds.", NULL},
    {"pool_live_blocks", &of_pool, "live_count", "Blocks that a pool holds.", NULL},
    {"pool_peak_bytes", &of_pool, "peak_bytes", "The most bytes that a pool held at one time.", NULL},
    {"pool_allocated_bytes", &of_pool, "total_bytes", "Bytes allocated in a pool, less those tagged away.",
     NULL},
    {"site_live_bytes", &of_site, "live_bytes", "Bytes that one of the largest sites holds.", NULL},
    {"site_live_blocks", &of_site, "live_count", "Blocks that one of the largest sites holds.", NULL},
    {"site_lost_bytes", &of_leak, "bytes", "Bytes lost by one of the sites that lost the most.", NULL},
    {"rss_bytes", &of_rss, "rss_bytes", "Resident memory of an executable's processes.", NULL},
    {"rss_part_bytes", &of_rss, "heap_bytes", "What the resident memory is made of.", "heap"},
    {"rss_part_bytes", &of_rss, "slack_bytes", NULL, "slack"},
    {"rss_part_bytes", &of_rss, "mapped_bytes", NULL, "mapped"},
    {"rss_part_bytes", &of_rss, "static_bytes", NULL, "static"},
    {"rss_part_bytes", &of_rss, "file_bytes", NULL, "file"},
    {"rss_part_bytes", &of_rss, "memprof_bytes", NULL, "memprof"},
    {"swap_bytes", &of_rss, "swap_bytes", "Swapped memory of an executable's processes.", NULL},
    {"capture_info", &of_build, NULL, "The program's build, and the state of the capture.", NULL},
    {"capture_running", &of_capture, "running", "1 while the capture is being recorded.", NULL},
    {"capture_processes", &of_capture, "processes", "Recorded processes that are running.", NULL},
    {"capture_start_time_seconds", &of_capture, "started", "When the recording began.", NULL},
    {"capture_commit_time_seconds", &of_capture, "time", "When the collector last wrote.", NULL},
    {"capture_snapshot_time_seconds", &of_capture, "snapshot_time", "When the last snapshot was taken.",
     NULL},
    {"capture_lost_events_total", &of_capture, "lost_events", "Events that were not recorded.", NULL},
    {"capture_problems_total", &of_capture, "problems", "Faults of the program, and what memprof missed.",
     NULL},
    {"capture_sample_bytes", &of_capture, "sample_bytes", "If not 0, figures are estimates from samples.",
     NULL},
    {"collector_rss_bytes", &of_capture, "collector_bytes", "Resident memory of the collector.", NULL},
    {"capture_file_bytes", &of_capture, "file_bytes", "Size of the capture, with its log.", NULL},
};

static void describe(GString *out, const char *name, const char *help)
{
    g_string_append_printf(out, "# HELP memprof_%s %s\n# TYPE memprof_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void append_label(GString *out, const char *name, const json_t *value)
{
    g_string_append_printf(out, "%s%s=\"", out->str[out->len - 1] == '{' ? "" : ",", name);
    if (json_is_integer(value))
        g_string_append_printf(out, "%lld", json_integer_value(value));
    /* stack_id tells sites apart, so only a function's name can be cut. */
    int64_t room = g_str_equal(name, "function") ? MOST_NAME_CHARACTERS : INT64_MAX;
    for (const char *c = json_string_value(value); c && *c && room-- > 0; c = g_utf8_next_char(c)) {
        if (strchr("\\\"\n", *c))
            g_string_append_c(out, '\\');
        g_string_append_unichar(out, *c == '\n' ? 'n' : g_utf8_get_char(c));
    }
    g_string_append_c(out, '"');
}

static json_t *capture_row(const json_t *reading)
{
    return json_array_get(json_object_get(reading, "captures"), 0);
}

static void append_samples(GString *out, const struct metric *metric, const json_t *reading)
{
    const json_t *rows = json_object_get(reading, metric->source->table);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const json_t *value = metric->column ? json_object_get(row, metric->column) : NULL;
        if (metric->column && !json_is_integer(value))
            continue;
        g_string_append_printf(out, "memprof_%s{", metric->name);
        append_label(out, "capture", json_object_get(capture_row(reading), "capture"));
        append_label(out, "program", json_object_get(capture_row(reading), "program"));
        for (const char *const *label = metric->source->labels; *label; label++)
            append_label(out, *label, json_object_get(row, *label));
        if (metric->part)
            g_string_append_printf(out, ",part=\"%s\"", metric->part);
        g_string_append_printf(out, "} %lld\n", value ? json_integer_value(value) : 1);
    }
}

static int64_t size_with_log(const struct mp_found_capture *capture)
{
    g_autofree char *log = g_strconcat(capture->path, "-wal", NULL);
    struct stat status;
    return capture->status.st_size + (stat(log, &status) == 0 ? status.st_size : 0);
}

static json_t *read_captures(GString *out, const GArray *captures, int64_t most_sites)
{
    struct mp_reading_options options = {.most_pools = MOST_POOLS, .most_rows = most_sites};
    json_t *readings = json_array();
    describe(out, "capture_up", "1 if the capture could be read.");
    for (guint i = 0; i < captures->len; i++) {
        const struct mp_found_capture *capture = &g_array_index(captures, struct mp_found_capture, i);
        g_autoptr(GError) error = NULL;
        json_t *reading = mp_capture_reading(capture->path, &options, &error);
        if (!reading && access(capture->path, F_OK) != 0)
            continue;
        mp_complain_once(capture->path, error);
        json_t *path = mp_reading_text(capture->path);
        g_string_append(out, "memprof_capture_up{");
        append_label(out, "capture", path);
        g_string_append_printf(out, "} %d\n", reading != NULL);
        json_decref(path);
        if (reading) {
            json_object_set_new(capture_row(reading), "file_bytes", json_integer(size_with_log(capture)));
            json_array_append_new(readings, reading);
        }
    }
    return readings;
}

GString *mp_metrics_of(const GArray *captures, int64_t most_sites)
{
    GString *out = g_string_new(NULL);
    describe(out, "build_info", "The version of memprof serve.");
    g_string_append(out, "memprof_build_info{version=\"" MEMPROF_VERSION "\"} 1\n");
    json_t *readings = read_captures(out, captures, most_sites);
    describe(out, "captures", "Captures that were read for this scrape.");
    g_string_append_printf(out, "memprof_captures %zu\n", json_array_size(readings));
    for (const struct metric *metric = metrics; metric < metrics + G_N_ELEMENTS(metrics); metric++) {
        if (metric->help)
            describe(out, metric->name, metric->help);
        for (size_t i = 0; i < json_array_size(readings); i++)
            append_samples(out, metric, json_array_get(readings, i));
    }
    json_decref(readings);
    return out;
}
