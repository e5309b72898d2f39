#include <unistd.h>

#include "query/analysis/leaks.h"
#include "query/cli/command.h"
#include "query/export/export.h"
#include "query/export/output.h"

static struct {
    char *format, *output, *measure;
} typed;

static const GOptionEntry options[] = {
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &typed.format,
     "The format; by default the one that FILE's ending implies",
     "pprof|folded|flamegraph|chrome|massif|html"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &typed.output, "Write to FILE, not to standard output", "FILE"},
    {"by", 0, 0, G_OPTION_ARG_FILENAME, &typed.measure,
     "What stacks are weighed by: " MP_MEASURE_NAMES "; by default bytes", "MEASURE"},
    {0},
};

static void choose_measure(struct mp_export *export, GError **error)
{
    if (!mp_measure_parse(typed.measure, &export->measure, error))
        return;
    char *stand_ins = mp_describe_stand_ins(export->scope, export->measure, error);
    if (stand_ins)
        g_ptr_array_add(export->notes, stand_ins);
    if (export->measure != MP_MEASURE_LOST)
        return;
    g_autofree char *unscanned = mp_leaks_unknown_reason(export->scope, error);
    if (unscanned)
        mp_fail(error, "what was lost is not known: %s; --by leaked takes in all that may be", unscanned);
}

static enum mp_status run_export(const struct mp_invocation *call, GError **error)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    struct mp_export export = {.scope = call->scope, .measure = MP_MEASURE_BYTES, .notes = notes};
    mp_stacks_limit_depth(call->scope->stacks, call->depth);
    const struct mp_export_format *format = mp_export_format_find(typed.format, typed.output, error);
    if (format && typed.measure && !format->takes_measure)
        mp_fail(error, "--by does not apply to the %s format", format->name);
    else if (format && typed.measure)
        choose_measure(&export, error);
    struct mp_output output;
    if (!format || *error || !mp_output_open(&output, typed.output, error))
        return MP_STATUS_ERROR;
    export.out = output.stream;
    if (format->binary && isatty(fileno(export.out)))
        mp_fail(error, "the %s format is binary: name a file with -o", format->name);
    else
        format->write(&export, error);
    mp_output_close(&output, error);
    for (guint i = 0; i < notes->len && !*error; i++)
        mp_notice("%s", (const char *)notes->pdata[i]);
    if (!format->takes_measure)
        mp_notice_undecided(call->scope, MP_MEASURE_BYTES, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_export = {
    .name = "export",
    .operands = "FILE",
    .summary = "Write a capture as pprof, folded stacks, a flame graph, a Chrome trace, massif or HTML",
    .description = "The output file appears only when it is complete.",
    .example = "memprof export app.db --format pprof -o app.pb.gz\n"
               "memprof export app.db --by peak -o peak.svg",
    .options = options,
    .traits = MP_OPENS_CAPTURE | MP_TAKES_FILTERS | MP_REGROUPS | MP_WEIGHS_CUT_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_export,
};
