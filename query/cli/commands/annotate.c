#include <string.h>

#include "query/analysis/module_list.h"
#include "query/annotate/annotate.h"
#include "query/cli/command.h"
#include "query/export/output.h"

static gboolean show_assembly, show_source, side_by_side, att_syntax, show_bytes, relative, own_lines,
    untracked;
static char *file, *module, *from, *to, *microarchitecture, *selected, *output;
static char **path_maps;

static const GOptionEntry options[] = {
    {"asm", 0, 0, G_OPTION_ARG_NONE, &show_assembly, "Show the instructions", NULL},
    {"source", 0, 0, G_OPTION_ARG_NONE, &show_source, "With --asm, show source lines among them", NULL},
    {"side-by-side", 0, 0, G_OPTION_ARG_NONE, &side_by_side, "Show source and instructions side by side",
     NULL},
    {"file", 0, 0, G_OPTION_ARG_FILENAME, &file, "The file to show, if the function spans several", "NAME"},
    {"module", 0, 0, G_OPTION_ARG_FILENAME, &module, "Look only in this executable or library", "NAME"},
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "Count from 1.5s, -5m, 14:05, frame:N or a mark", "WHEN"},
    {"to", 0, 0, G_OPTION_ARG_FILENAME, &to, "Count up to a time, frame:N or a mark", "WHEN"},
    {"untracked", 0, 0, G_OPTION_ARG_NONE, &untracked, "Leave out the blocks of the program's own allocators",
     NULL},
    {"inlined", 0, 0, G_OPTION_ARG_NONE, &own_lines, "Charge inlined code to its own lines, not its call",
     NULL},
    {"att", 0, 0, G_OPTION_ARG_NONE, &att_syntax, "Use AT&T syntax", NULL},
    {"bytes", 0, 0, G_OPTION_ARG_NONE, &show_bytes, "Show each instruction's bytes", NULL},
    {"relative", 0, 0, G_OPTION_ARG_NONE, &relative, "Show addresses from the function's start", NULL},
    {"mcpu", 0, 0, G_OPTION_ARG_FILENAME, &microarchitecture, "Show llvm-mca's latency and throughput",
     "NAME"},
    {"select", 0, 0, G_OPTION_ARG_FILENAME, &selected, "Mark what feeds and uses this instruction",
     "ADDRESS"},
    {"map", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &path_maps, "Look for files of folder OLD in NEW", "OLD=NEW"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Save the listing", "OUT"},
    G_OPTION_ENTRY_NULL,
};

static void write_cell(struct mp_rows *rows, const json_t *value)
{
    if (json_is_integer(value)) {
        mp_rows_integer(rows, json_integer_value(value));
    } else if (json_is_real(value)) {
        mp_rows_real(rows, json_real_value(value));
    } else if (json_is_array(value)) {
        g_autoptr(GString) words = g_string_new(NULL);
        for (size_t i = 0; i < json_array_size(value); i++)
            g_string_append_printf(words, "%s%s", i ? " " : "", json_string_value(json_array_get(value, i)));
        mp_rows_text(rows, words->str);
    } else {
        mp_rows_text(rows, json_string_value(value));
    }
}

/* A column is a key of the row, or else an amount: with callees unless its name begins with own_. */
static void write_column(struct mp_rows *rows, const json_t *annotation, const json_t *row,
                         const char *column)
{
    bool own = g_str_has_prefix(column, "own_");
    const char *part = own ? "own" : "total";
    const char *amount = own ? column + strlen("own_") : column;
    const json_t *value = json_object_get(row, column);
    if (json_is_object(value))
        value = json_object_get(value, "function");
    if (!value && !show_assembly && strcmp(column, "file") == 0)
        value = json_object_get(json_object_get(annotation, "source"), "path");
    if (!value)
        value = json_object_get(json_object_get(json_object_get(row, "cost"), part), amount);
    bool summed = json_object_get(json_object_get(json_object_get(annotation, "cost"), part), amount) &&
                  !g_str_has_suffix(amount, "_rate") && strcmp(amount, "ipc") != 0;
    if (!value && summed)
        mp_rows_integer(rows, 0);
    else
        write_cell(rows, value);
}

#define COST_COLUMNS \
    "alloc_bytes", "alloc_count", "live_bytes", "leaked_bytes", "samples", "cpu_share", "own_alloc_bytes", \
        "own_alloc_count", "own_live_bytes", "own_leaked_bytes", "own_samples", "own_cpu_share", "own_ipc", \
        "own_branch_miss_rate", "own_cache_miss_rate"

static void write_rows(FILE *out, enum mp_format format, const json_t *annotation)
{
    const char *const *of_lines = MP_COLUMNS("file", "line", COST_COLUMNS, "text");
    const char *const *of_instructions =
        MP_COLUMNS("address", "offset", "bytes", "mnemonic", "operands", "target", "file", "line", "inlined",
                   "reads", "writes", "latency", "throughput", "uops", COST_COLUMNS);
    const char *const *columns = show_assembly ? of_instructions : of_lines;
    const json_t *items = show_assembly ? json_object_get(annotation, "instructions")
                                        : json_object_get(json_object_get(annotation, "source"), "lines");
    struct mp_rows *rows = mp_rows_begin(out, format, columns);
    for (size_t i = 0; i < json_array_size(items); i++) {
        for (const char *const *column = columns; *column; column++)
            write_column(rows, annotation, json_array_get(items, i), *column);
    }
    mp_rows_end(rows);
    const json_t *notices = json_object_get(annotation, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        mp_notice("%s", json_string_value(json_array_get(notices, i)));
}

static void write_annotation(FILE *out, enum mp_format format, const json_t *annotation)
{
    if (format != MP_FORMAT_TABLE) {
        write_rows(out, format, annotation);
        return;
    }
    struct mp_listing_style style = {show_source || side_by_side, side_by_side, show_bytes, relative,
                                     mp_has_color(out)};
    g_autofree char *text = mp_annotation_text(annotation, &style);
    fputs(text, out);
}

static int64_t find_module(sqlite3 *db, GError **error)
{
    int64_t id = mp_module_list_find(db, module, error);
    if (!id)
        mp_fail(error, "the capture has no module named '%s'", module);
    return id;
}

static uint64_t parse_address(const char *text, GError **error)
{
    char *end = NULL;
    uint64_t address = g_ascii_strtoull(text, &end, 16);
    if (!address || *end)
        mp_fail(error, "--select takes an address in hexadecimal, not '%s'", text);
    return address;
}

static enum mp_status run_annotate(const struct mp_invocation *call, GError **error)
{
    show_assembly |= side_by_side || att_syntax || show_bytes || relative || microarchitecture || selected;
    g_autoptr(mp_scope) window = mp_scope_new(
        call->capture, &(struct mp_criteria){.from = from, .to = to, .untracked = untracked}, error);
    if (!window)
        return MP_STATUS_ERROR;
    struct mp_annotate_request request = {
        .function = call->operands[1],
        .module_id = module ? find_module(call->db, error) : 0,
        .file = file,
        .scope = window,
        .inlined_own_lines = own_lines,
        .assembly = show_assembly,
        .att_syntax = att_syntax,
        .microarchitecture = microarchitecture,
        .selected_address = selected ? parse_address(selected, error) : 0,
        .path_maps = (const char *const *)path_maps,
    };
    json_auto_t *annotation = *error ? NULL : mp_annotate(&request, error);
    struct mp_output saved;
    if (!annotation || !mp_output_open(&saved, output, error))
        return MP_STATUS_ERROR;
    write_annotation(saved.stream, call->format, annotation);
    mp_output_close(&saved, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_annotate = {
    .name = "annotate",
    .operands = "FILE FUNCTION",
    .summary = "Show a function's source or assembly, with the cost of each line",
    .description =
        "FUNCTION is a name, with or without scope and parameters; a glob that fits one function; or\n"
        "the name of a zone. Columns include callees unless they say own.",
    .example = "memprof annotate app.db load_texture\n"
               "memprof annotate app.db Mesh::build --asm --source --mcpu native",
    .options = options,
    .traits = MP_OPENS_CAPTURE | MP_TAKES_FORMAT,
    .min_operands = 2,
    .max_operands = 2,
    .run = run_annotate,
};
