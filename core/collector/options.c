#include "core/collector/options.h"

#include <string.h>

#include "core/collector/allocators/rules.h"
#include "core/units/parse.h"
#include "wire/attach.h"
#include "wire/ring.h"

enum { DEFAULT_DEPTH = 3, MAX_CPU_HZ = 100000, MIN_MAX_BYTES = 1 << 20, MIN_INTERVAL_NS = 1000000 };

/* Without surrounding spaces; NULL when unset or blank. */
static char *variable(const char *name)
{
    g_autofree char *value = g_strdup(g_getenv(name));
    return value && *g_strstrip(value) ? g_steal_pointer(&value) : NULL;
}

static bool refuse(const char *name, const char *value, const char *wanted, GError **error)
{
    g_autofree char *shown = g_strescape(value, NULL);
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s is \"%.200s\", but must be %s", name,
                shown, wanted);
    return false;
}

static bool read_count(const char *name, uint32_t max, uint32_t *count, GError **error)
{
    g_autofree char *value = variable(name);
    g_autofree char *wanted = g_strdup_printf("a whole number from 1 to %u", max);
    guint64 parsed = *count;
    if (value && !g_ascii_string_to_unsigned(value, 10, 1, max, &parsed, NULL))
        return refuse(name, value, wanted, error);
    *count = (uint32_t)parsed;
    return true;
}

static bool read_size(const char *name, int64_t min, const char *wanted, uint64_t *size_bytes, GError **error)
{
    g_autofree char *value = variable(name);
    int64_t parsed = 0;
    if (value && (!mp_parse_bytes(value, &parsed, NULL) || parsed < min))
        return refuse(name, value, wanted, error);
    *size_bytes = (uint64_t)parsed;
    return true;
}

static bool read_interval(const char *name, uint64_t *interval_ns, GError **error)
{
    g_autofree char *value = variable(name);
    int64_t parsed = 0;
    if (value && (!mp_parse_duration(value, &parsed, NULL) || parsed < MIN_INTERVAL_NS))
        return refuse(name, value, "a time of 1ms or more, such as 30s or 5m", error);
    *interval_ns = (uint64_t)parsed;
    return true;
}

static bool read_switch(const char *name, bool *on, GError **error)
{
    g_autofree char *value = variable(name);
    if (!value)
        return true;
    g_autofree char *word = g_ascii_strdown(value, -1);
    *on = g_strv_contains((const char *const[]){"1", "yes", "true", "on", NULL}, word);
    return *on || g_strv_contains((const char *const[]){"0", "no", "false", "off", NULL}, word) ||
           refuse(name, value, "1 or 0", error);
}

/* What a letter after % stands for, or NULL. */
static char *placeholder(char letter, const char *program_name, const char *pid)
{
    g_autoptr(GDateTime) now = letter == 't' ? g_date_time_new_now_utc() : NULL;
    switch (letter) {
    case 'e':
        return g_strdup(program_name);
    case 'p':
        return g_strdup(pid);
    case 't':
        return g_date_time_format(now, "%Y%m%dT%H%M%SZ");
    case 'h':
        return g_strdelimit(g_strdup(g_get_host_name()), "/", '_');
    default:
        return letter == '%' ? g_strdup("%") : NULL;
    }
}

static void read_output(struct mp_options *options, const char *pid)
{
    const char *pattern = g_getenv("MEMPROF_OUTPUT");
    bool may_replace = g_strcmp0(g_getenv(MP_REPLACING_VARIABLE), pid) == 0;
    options->attaches = g_strcmp0(g_getenv(MP_ATTACH_VARIABLE), pid) == 0;
    options->claim_rule = may_replace ? MP_CLAIM_REPLACING : MP_CLAIM_ROTATING;
    if (!pattern || !*pattern) {
        pattern = "memprof.%e.%p.db";
        options->claim_rule = MP_CLAIM_YIELDING;
    }
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *at = pattern; *at; at++) {
        g_autofree char *value = *at == '%' ? placeholder(at[1], options->program, pid) : NULL;
        g_string_append_len(path, value ? value : at, value ? -1 : 1);
        at += value != NULL;
    }
    g_autofree char *folder = g_get_current_dir();
    options->output =
        g_path_is_absolute(path->str) ? g_strdup(path->str) : g_build_filename(folder, path->str, NULL);
}

static bool read_pool_rules(struct mp_options *options, GError **error)
{
    g_autofree char *file = variable("MEMPROF_POOLS_FILE");
    options->pool_rules = mp_pool_rules_parse(g_getenv("MEMPROF_POOLS"), file, error);
    if (!options->pool_rules)
        return false;
    /* None has matched yet, so these are all of them. */
    g_auto(GStrv) rules = mp_pool_rules_unmatched(options->pool_rules);
    options->pool_rules_text = *rules ? g_strjoinv(";", rules) : NULL;
    return true;
}

static bool read_snapshot_options(struct mp_options *options, GError **error)
{
    if (!read_interval("MEMPROF_SNAPSHOT_EVERY", &options->snapshot_every_ns, error) ||
        !read_size("MEMPROF_SNAPSHOT_ABOVE", 1, "a size such as 500M", &options->snapshot_above_bytes,
                   error) ||
        !read_switch("MEMPROF_SNAPSHOT_AT_EXIT", &options->snapshot_at_exit, error) ||
        !read_switch("MEMPROF_LONG_STOP", &options->long_stop, error))
        return false;
    bool is_wanted = options->snapshot_every_ns || options->snapshot_above_bytes || options->snapshot_at_exit;
    return options->leak_scan || !is_wanted || refuse("MEMPROF_LEAK_SCAN", "0", "1 for snapshots", error);
}

bool mp_options_read(struct mp_options *options, const char *program, const char *pid, GError **error)
{
    *options = (struct mp_options){
        .program = g_path_get_basename(program), .depth = DEFAULT_DEPTH, .callers = true, .leak_scan = true};
    read_output(options, pid);
    g_autofree char *frame_on = variable("MEMPROF_FRAME_ON"), *skip = variable("MEMPROF_SKIP");
    if (!(options->named_functions = mp_named_functions_parse(g_getenv("MEMPROF_TRACK"), frame_on, error)))
        return false;
    options->skip = mp_named_functions_as_wrappers(options->named_functions, skip);
    options->wrappers = mp_wrappers_new(options->skip);
    return read_count("MEMPROF_DEPTH", MP_MAX_DEPTH, &options->depth, error) &&
           read_count("MEMPROF_CPU", MAX_CPU_HZ, &options->cpu_hz, error) &&
           read_size("MEMPROF_SAMPLE", 1, "a size such as 512K", &options->sample_bytes, error) &&
           read_size("MEMPROF_MAX_SIZE", MIN_MAX_BYTES, "a size of 1M or more", &options->limits.max_bytes,
                     error) &&
           read_interval("MEMPROF_KEEP", &options->limits.keep_ns, error) &&
           read_switch("MEMPROF_CALLERS", &options->callers, error) &&
           read_switch("MEMPROF_FREE_STACKS", &options->free_stacks, error) &&
           read_switch("MEMPROF_CHECK_STACKS", &options->checks_stacks, error) &&
           read_switch("MEMPROF_ALWAYS_FENCE", &options->always_fences, error) &&
           read_switch("MEMPROF_PAUSED", &options->paused, error) &&
           read_switch("MEMPROF_EMBED_SOURCE", &options->embed_source, error) &&
           read_switch("MEMPROF_LEAK_SCAN", &options->leak_scan, error) &&
           read_switch("MEMPROF_LIBC_LINES", &options->symbols.libc_lines, error) &&
           read_switch("MEMPROF_DEBUGINFOD", &options->symbols.debuginfod, error) &&
           read_snapshot_options(options, error) && read_pool_rules(options, error);
}
