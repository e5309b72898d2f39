#include "query/analysis/type_list.h"
#include "query/cli/site_list.h"
#include "query/cli/snapshot_section.h"

#define UNKNOWN_TYPE "(unknown)"

static void write_retained(struct mp_rows *rows, const struct mp_type_entry *entry)
{
    if (entry->retained_bytes >= 0)
        mp_rows_integer(rows, entry->retained_bytes);
    else
        mp_rows_null(rows);
}

static void print_table(const struct mp_invocation *call, const GArray *types)
{
    bool compares = call->scope->since != NULL;
    int64_t whole_bytes = 0;
    for (guint i = 0; i < types->len; i++)
        mp_add(&whole_bytes, g_array_index(types, struct mp_type_entry, i).amount.bytes);
    struct mp_rows *rows = mp_rows_begin(
        stdout, call->format,
        compares ? MP_COLUMNS("grown_bytes", "blocks", "bytes", "retained_bytes", "known_by", "type")
                 : MP_COLUMNS("bytes", "share", "blocks", "retained_bytes", "known_by", "type"));
    for (guint i = 0; i < MIN(types->len, call->limit); i++) {
        const struct mp_type_entry *entry = &g_array_index(types, struct mp_type_entry, i);
        struct mp_amount growth = mp_amount_less(entry->amount, entry->before);
        g_autoptr(GString) name = g_string_new(NULL);
        mp_append_function(name, entry->type ? entry->type : UNKNOWN_TYPE, call->stack_style);
        mp_rows_integer(rows, growth.bytes);
        if (!compares)
            mp_rows_real(rows, mp_share(growth.bytes, whole_bytes));
        mp_rows_integer(rows, growth.count);
        if (compares)
            mp_rows_integer(rows, entry->amount.bytes);
        write_retained(rows, entry);
        mp_rows_text(rows, entry->evidence);
        mp_rows_text(rows, name->str);
    }
    mp_rows_end(rows);
    mp_say_omitted(call, types->len, "type");
}

static void print_rows(const struct mp_invocation *call, const GArray *types)
{
    bool compares = call->scope->since != NULL;
    struct mp_rows *rows = mp_rows_begin(stdout, call->format,
                                         MP_COLUMNS("type", "blocks", "bytes", "retained_bytes", "evidence",
                                                    compares ? "grown_blocks" : NULL, "grown_bytes"));
    for (guint i = 0; i < MIN(types->len, call->limit); i++) {
        const struct mp_type_entry *entry = &g_array_index(types, struct mp_type_entry, i);
        mp_rows_text(rows, entry->type ? entry->type : UNKNOWN_TYPE);
        mp_rows_integer(rows, entry->amount.count);
        mp_rows_integer(rows, entry->amount.bytes);
        write_retained(rows, entry);
        mp_rows_text(rows, entry->evidence);
        if (compares) {
            mp_rows_integer(rows, mp_amount_less(entry->amount, entry->before).count);
            mp_rows_integer(rows, mp_amount_less(entry->amount, entry->before).bytes);
        }
    }
    mp_rows_end(rows);
}

static enum mp_status run_types(const struct mp_invocation *call, GError **error)
{
    g_autoptr(mp_snapshot_choice) choice = mp_snapshots_choose(call->scope, error);
    g_autoptr(GArray) types = choice ? mp_type_list(call->scope, choice, error) : NULL;
    if (!types || *error)
        return MP_STATUS_ERROR;
    mp_say_snapshots(call, choice);
    if (call->format != MP_FORMAT_TABLE) {
        print_rows(call, types);
    } else if (types->len == 0) {
        mp_say(MP_STYLE_PLAIN, call->scope->since ? "No type has changed." : "No such block was live.");
    } else {
        putchar('\n');
        print_table(call, types);
    }
    return MP_STATUS_OK;
}

const struct mp_command mp_command_types = {
    .name = "types",
    .operands = "FILE",
    .summary = "Sum up a snapshot's blocks by class or struct",
    .description =
        "Each row says how its type is known: from a vtable, from the allocator's template argument,\n"
        "or as declared by the pointers that lead there.",
    .example = "memprof types server.db\nmemprof types server.db --since loaded --holder 'g_cache*'",
    .traits = MP_SNAPSHOT_ANALYSIS | MP_TAKES_SINCE | MP_PRINTS_NAMES,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_types,
};
