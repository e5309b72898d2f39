#include "core/symbolize/holder_names.h"

#include <inttypes.h>
#include <string.h>

#include "core/store/graph_writer.h"
#include "core/symbols/names.h"
#include "core/symbols/variables.h"

extern const char mp_rename_holders_sql[];

struct naming {
    GPtrArray *files; /* struct mp_module_file: those that were stripped, and that a name tells apart */
    struct mp_types *types;
    GStringChunk *texts;
    GHashTable *makers; /* from "PARENT_ID {app+0x15b0}" to the function that made that member's blocks */
};

static bool has_namesake(const GPtrArray *modules, const struct mp_module_file *file)
{
    for (guint i = 0; i < modules->len; i++) {
        const struct mp_module_file *other = &((const struct mp_module_outcome *)modules->pdata[i])->file;
        if (g_str_equal(other->name, file->name) && g_strcmp0(other->build_id, file->build_id) != 0)
            return true;
    }
    return false;
}

static struct naming begin_naming(const GPtrArray *modules)
{
    struct naming naming = {g_ptr_array_new(), mp_types_new(), g_string_chunk_new(4096),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    for (guint i = 0; i < modules->len; i++) {
        struct mp_module_outcome *module = modules->pdata[i];
        if (module->was_stripped && !has_namesake(modules, &module->file))
            g_ptr_array_add(naming.files, &module->file);
    }
    return naming;
}

static void end_naming(struct naming *naming)
{
    g_ptr_array_unref(naming->files);
    mp_types_free(naming->types);
    g_string_chunk_free(naming->texts);
    g_hash_table_unref(naming->makers);
}

/* The file whose name is the last word before `end`, or NULL. */
static const struct mp_module_file *file_before(const struct naming *naming, const char *text,
                                                const char *end)
{
    for (guint i = 0; i < naming->files->len; i++) {
        const struct mp_module_file *file = naming->files->pdata[i];
        size_t length = strlen(file->name), room = (size_t)(end - text);
        if (length <= room && memcmp(end - length, file->name, length) == 0 &&
            (length == room || strchr(" {", text[room - length - 1])))
            return file;
    }
    return NULL;
}

/* Of a global or a function. NULL if there is neither. */
static char *name_address(const struct naming *naming, struct mp_module *module, uint64_t address)
{
    struct mp_variable variable;
    if (!mp_variables_static(naming->types, module, address, false, &variable)) {
        const char *function = mp_module_resolve_quickly(module, address, naming->texts).function;
        return function ? mp_name_plain(function) : NULL;
    }
    uint64_t offset = address - variable.start + variable.offset;
    if (variable.type)
        return g_strconcat(variable.name, mp_types_member(naming->types, variable.type, offset).path, NULL);
    return offset ? g_strdup_printf("%s+0x%" PRIx64, variable.name, offset) : g_strdup(variable.name);
}

static char *with_names(const struct naming *naming, const char *text, int64_t parent_id)
{
    GString *result = g_string_new(NULL);
    for (const char *plus; (plus = strstr(text, "+0x"));) {
        char *end;
        uint64_t address = g_ascii_strtoull(plus + 1, &end, 16);
        const struct mp_module_file *file = file_before(naming, text, plus);
        const char *start = file ? plus - strlen(file->name) : plus;
        g_autofree char *key = g_strdup_printf("%" PRId64 " {%.*s}", parent_id, (int)(end - start), start);
        g_autofree char *name = g_strdup(g_hash_table_lookup(naming->makers, key));
        if (file && !name)
            name = name_address(naming, file->symbols, address);
        g_string_append(g_string_append_len(result, text, (name ? start : end) - text), name ? name : "");
        text = end;
    }
    return g_string_free(g_string_append(result, text), false);
}

static void write_graph(struct mp_statements *capture, const struct naming *naming, int64_t snapshot_id,
                        int64_t time_ns, struct mp_store *store)
{
    g_autoptr(mp_stored_graph) graph =
        mp_stored_graph_read(capture->db, snapshot_id, 0, mp_statements_error_slot(capture));
    if (!graph)
        return;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < graph->name_count; i++)
        g_ptr_array_add(names, with_names(naming, graph->names[i], 0));
    struct mp_graph_writer *writer = mp_graph_writer_new(store, snapshot_id, time_ns);
    for (int column = 0; column < MP_GRAPH_NAMES; column++)
        writer->counts[column] = (uint64_t)mp_statements_run(
            capture,
            MP_BIND(capture, "SELECT sum(count) FROM graph_chunks WHERE snapshot_id = ? AND field = ?",
                    snapshot_id, column));
    mp_graph_writer_finish(writer, names);
}

void mp_holder_names_write_graphs(struct mp_statements *capture, const GPtrArray *modules,
                                  struct mp_store *store)
{
    struct naming naming = begin_naming(modules);
    sqlite3_stmt *row =
        mp_statements_bind(capture, "SELECT snapshot_id, max(time_ns) FROM graph_chunks GROUP BY 1", NULL, 0);
    while (mp_statements_step(capture, row))
        write_graph(capture, &naming, sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), store);
    end_naming(&naming);
}

static void sql_with_names(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    const char *text = (const char *)sqlite3_value_text(values[0]);
    sqlite3_result_text(
        context, with_names(sqlite3_user_data(context), text ? text : "", sqlite3_value_int64(values[1])), -1,
        g_free);
}

void mp_holder_names_update(struct mp_statements *capture, const GPtrArray *modules)
{
    struct naming naming = begin_naming(modules);
    /* The old address may turn out to be a wrapper's, or to have the real maker inlined. */
    sqlite3_stmt *row = mp_statements_bind(capture,
                                           "SELECT parent_id || ' ' || substr(name, 3), function FROM holders"
                                           " WHERE kind = 'member' AND name GLOB '->{*+0x*}' AND parent_id"
                                           " AND function NOT GLOB '*+0x*'",
                                           NULL, 0);
    while (mp_statements_step(capture, row))
        g_hash_table_insert(naming.makers, mp_copy_text(row, 0),
                            mp_name_plain((const char *)sqlite3_column_text(row, 1)));
    sqlite3_create_function(capture->db, "with_names", 2, SQLITE_UTF8 | SQLITE_DIRECTONLY, &naming,
                            sql_with_names, NULL, NULL);
    mp_statements_script(capture, mp_rename_holders_sql);
    if (mp_statements_run_sql(capture, "SELECT 1 FROM main.sqlite_schema WHERE name = 'edge_rows'"))
        mp_statements_script(capture,
                             "UPDATE main.edge_rows SET root = with_names(root, 0) WHERE root GLOB '*+0x*'");
    sqlite3_create_function(capture->db, "with_names", 2, SQLITE_UTF8, NULL, NULL, NULL, NULL);
    end_naming(&naming);
}
