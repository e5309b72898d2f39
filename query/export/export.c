#include "query/export/export.h"

#include "query/analysis/cut_stacks.h"
#include "query/analysis/leaks.h"
#include "query/analysis/notices.h"
#include "query/text/error.h"

static const struct mp_export_format formats[] = {
    {.name = "pprof",
     .suffixes = ".pb.gz .pprof",
     .takes_measure = true,
     .binary = true,
     .write = mp_export_pprof},
    {.name = "folded", .suffixes = ".folded", .takes_measure = true, .write = mp_export_folded},
    {.name = "flamegraph", .suffixes = ".svg", .takes_measure = true, .write = mp_export_flamegraph},
    {.name = "chrome", .suffixes = ".json", .write = mp_export_chrome},
    {.name = "html", .suffixes = ".html .htm", .write = mp_export_html},
    {.name = "massif", .suffixes = ".massif", .write = mp_export_massif},
};

static bool implies(const struct mp_export_format *format, const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    g_auto(GStrv) suffixes = g_strsplit(format->suffixes, " ", 0);
    for (char **suffix = suffixes; *suffix; suffix++) {
        if (g_str_has_suffix(lower, *suffix))
            return true;
    }
    return false;
}

const struct mp_export_format *mp_export_format_find(const char *name, const char *path, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (name ? g_ascii_strcasecmp(name, formats[i].name) == 0 : path && implies(&formats[i], path))
            return &formats[i];
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", formats[i].name);
    }
    if (name)
        mp_fail(error, "unknown format '%s': choose among %s; memprof query writes CSV and JSON", name,
                names->str);
    else
        mp_fail(error, "choose a --format among %s", names->str);
    return NULL;
}

void mp_export_add_note(const struct mp_export *export, char *note)
{
    if (note)
        g_ptr_array_add(export->notes, note);
}

GArray *mp_export_totals(const struct mp_export *export, GError **error)
{
    GArray *totals = mp_caller_totals(export->scope, export->measure, error);
    if (!totals)
        return NULL;
    mp_export_add_note(export, mp_describe_undecided(export->scope, export->measure, error));
    mp_export_add_note(export, mp_describe_cut_totals(export->scope, export->measure, totals, error));
    mp_export_add_note(export, mp_describe_unsuppressed(export->scope, export->measure, error));
    return totals;
}

GPtrArray *mp_export_remarks(const struct mp_export *export, GError **error)
{
    GPtrArray *remarks = mp_capture_notices(export->scope->db, error);
    for (guint i = 0; i < export->notes->len; i++)
        g_ptr_array_add(remarks, g_strdup(export->notes->pdata[i]));
    return remarks;
}
