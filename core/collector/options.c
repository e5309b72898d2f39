#include "core/collector/options.h"

#include <string.h>

#include "core/units/parse.h"
#include "wire/ring.h"

enum { DEFAULT_DEPTH = 3, MAX_CPU_HZ = 100000, MIN_MAX_BYTES = 1 << 20 };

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

static char *output_path(const char *program, const char *pid)
{
    const char *pattern = g_getenv("MEMPROF_OUTPUT");
    g_autofree char *program_name = g_path_get_basename(program);
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *at = pattern && *pattern ? pattern : "memprof.%e.%p.db"; *at; at++) {
        if (at[0] != '%' || !at[1] || !strchr("ep%", at[1]))
            g_string_append_c(path, *at);
        else if (*++at == 'e')
            g_string_append(path, program_name);
        else
            g_string_append(path, *at == 'p' ? pid : "%");
    }
    g_autofree char *folder = g_get_current_dir();
    return g_path_is_absolute(path->str) ? g_strdup(path->str) : g_build_filename(folder, path->str, NULL);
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

bool mp_options_read(struct mp_options *options, const char *program, const char *pid, GError **error)
{
    *options = (struct mp_options){
        .output = output_path(program, pid), .depth = DEFAULT_DEPTH, .callers = true, .leak_scan = true};
    options->skip = variable("MEMPROF_SKIP");
    options->wrappers = mp_wrappers_new(options->skip);
    return read_count("MEMPROF_DEPTH", MP_MAX_DEPTH, &options->depth, error) &&
           read_count("MEMPROF_CPU", MAX_CPU_HZ, &options->cpu_hz, error) &&
           read_size("MEMPROF_SAMPLE", 1, "a size such as 512K", &options->sample_bytes, error) &&
           read_size("MEMPROF_MAX_SIZE", MIN_MAX_BYTES, "a size of 1M or more", &options->max_bytes, error) &&
           read_switch("MEMPROF_CALLERS", &options->callers, error) &&
           read_switch("MEMPROF_FREE_STACKS", &options->free_stacks, error) &&
           read_switch("MEMPROF_PAUSED", &options->paused, error) &&
           read_switch("MEMPROF_EMBED_SOURCE", &options->embed_source, error) &&
           read_switch("MEMPROF_LEAK_SCAN", &options->leak_scan, error) &&
           read_switch("MEMPROF_LIBC_LINES", &options->symbols.libc_lines, error) &&
           read_switch("MEMPROF_DEBUGINFOD", &options->symbols.debuginfod, error) &&
           read_pool_rules(options, error);
}
