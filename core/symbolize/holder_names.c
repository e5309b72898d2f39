#include "core/symbolize/holder_names.h"

#include <inttypes.h>
#include <string.h>

#include "core/store/graph_writer.h"
#include "core/symbols/names.h"
#include "core/symbols/variables.h"

extern const char mp_rename_holders_sql[];

struct mp_holder_names {
    GHashTable *files;          /* from "SNAPSHOT_ID app" to that build's struct mp_module, or to NULL */
    GHashTable *pointer_counts; /* from a root's old name to the most pointers that it had in any graph */
    GHashTable *makers;         /* from "PARENT_ID {app+0x15b0}" to the function that made that member */
    struct mp_types *types;
    GStringChunk *texts;
};

static const char graphs_sql[] = "SELECT snapshot_id, max(time_ns) FROM graph_chunks"
                                 " WHERE snapshot_id IN (SELECT snapshot_id FROM holder_files) GROUP BY 1";

static GHashTable *new_table(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

/* A name that two loaded builds shared could mean either. */
static void open_files(struct mp_holder_names *names, struct mp_statements *capture, const GPtrArray *modules,
                       const struct mp_symbol_search *search)
{
    g_autoptr(GHashTable) by_build = new_table(NULL);
    for (guint i = 0; i < modules->len; i++) {
        const struct mp_module_file *file = &((const struct mp_module_outcome *)modules->pdata[i])->file;
        if (file->build_id && file->symbols)
            g_hash_table_insert(by_build, g_strdup(file->build_id), file->symbols);
    }
    sqlite3_stmt *row =
        mp_statements_bind(capture,
                           "SELECT snapshot_id || ' ' || name, build_id, ifnull(path, '')"
                           " FROM holder_files WHERE name NOT NULL GROUP BY snapshot_id, name"
                           " HAVING count(DISTINCT build_id) = 1 AND count(build_id) = count(*)",
                           NULL, 0);
    while (mp_statements_step(capture, row)) {
        g_autofree char *build_id = mp_copy_text(row, 1), *path = mp_copy_text(row, 2);
        if (!g_hash_table_contains(by_build, build_id))
            g_hash_table_insert(
                by_build, g_strdup(build_id),
                mp_module_open_by_build_id(build_id, path, search->debug_dirs, &search->options));
        g_hash_table_insert(names->files, mp_copy_text(row, 0), g_hash_table_lookup(by_build, build_id));
    }
}

static mp_stored_graph *read_roots(struct mp_statements *capture, sqlite3_stmt *row)
{
    return mp_stored_graph_read(capture->db, sqlite3_column_int64(row, 0), 0,
                                mp_statements_error_slot(capture));
}

static void count_pointers(struct mp_holder_names *names, const mp_stored_graph *graph)
{
    g_autofree guint *counts = g_new0(guint, graph->name_count);
    for (uint32_t i = 0; i < graph->root_count; i++)
        counts[mp_graph_label_name(graph->root_labels[i])]++;
    for (uint32_t i = 0; i < graph->name_count; i++)
        if (counts[i] > MAX(GPOINTER_TO_UINT(g_hash_table_lookup(names->pointer_counts, graph->names[i])), 1))
            g_hash_table_insert(names->pointer_counts, g_strdup(graph->names[i]),
                                GUINT_TO_POINTER(counts[i]));
}

struct mp_holder_names *mp_holder_names_find(struct mp_statements *capture, const GPtrArray *modules,
                                             const struct mp_symbol_search *search)
{
    struct mp_holder_names names = {new_table(NULL), new_table(NULL), new_table(g_free), mp_types_new(),
                                    g_string_chunk_new(4096)};
    open_files(&names, capture, modules, search);
    for (sqlite3_stmt *row = mp_statements_bind(capture, graphs_sql, NULL, 0);
         mp_statements_step(capture, row);) {
        g_autoptr(mp_stored_graph) graph = read_roots(capture, row);
        if (graph)
            count_pointers(&names, graph);
    }
    return g_memdup2(&names, sizeof names);
}

void mp_holder_names_free(struct mp_holder_names *names)
{
    g_hash_table_unref(names->files);
    g_hash_table_unref(names->pointer_counts);
    g_hash_table_unref(names->makers);
    mp_types_free(names->types);
    g_string_chunk_free(names->texts);
    g_free(names);
}

/* NULL if no global is there. */
static char *name_global(const struct mp_holder_names *names, struct mp_module *module, uint64_t address)
{
    struct mp_variable variable;
    if (!mp_variables_static(names->types, module, address, false, &variable))
        return NULL;
    uint64_t offset = address - variable.start + variable.offset;
    if (variable.type)
        return g_strconcat(variable.name, mp_types_member(names->types, variable.type, offset).path, NULL);
    return offset ? g_strdup_printf("%s+0x%" PRIx64, variable.name, offset) : g_strdup(variable.name);
}

/* Without symbols, neighbouring words with like blocks were taken for one container, and may be several. */
static char *name_address(const struct mp_holder_names *names, struct mp_module *module, uint64_t address,
                          guint pointer_count)
{
    g_autofree char *first = name_global(names, module, address);
    if (!first) {
        const char *function = mp_module_resolve_quickly(module, address, names->texts).function;
        return function ? mp_name_plain(function) : NULL;
    }
    g_autofree char *last =
        name_global(names, module, address + (MAX(pointer_count, 1) - 1) * sizeof(void *));
    return last && !g_str_equal(first, last) ? g_strconcat(first, " to ", last, NULL)
                                             : g_steal_pointer(&first);
}

/* An old name, and where it is from. */
struct old_name {
    const char *text;
    int64_t snapshot_id, parent_id;
};

/* For an address that goes from `start` to `end`, with "+0x" at `plus`. NULL if it has no name. */
static char *name_of(const struct mp_holder_names *names, struct old_name old, const char *start,
                     const char *plus, const char *end)
{
    g_autofree char *whole = g_strndup(start, (size_t)(end - start));
    g_autofree char *member = g_strdup_printf("%" PRId64 " {%s}", old.parent_id, whole);
    g_autofree char *file = g_strdup_printf("%" PRId64 " %.*s", old.snapshot_id, (int)(plus - start), start);
    const char *maker = g_hash_table_lookup(names->makers, member);
    struct mp_module *module = g_hash_table_lookup(names->files, file);
    if (maker || !module)
        return g_strdup(maker);
    return name_address(names, module, g_ascii_strtoull(plus + 1, NULL, 16),
                        GPOINTER_TO_UINT(g_hash_table_lookup(names->pointer_counts, whole)));
}

/* A file's name may have spaces, so each earlier word is tried as its start. */
static char *with_names(const struct mp_holder_names *names, struct old_name old)
{
    GString *result = g_string_new(NULL);
    const char *rest = old.text;
    for (const char *plus, *end; (plus = strstr(rest, "+0x")); rest = end) {
        end = plus + 3 + strspn(plus + 3, "0123456789abcdef");
        g_autofree char *name = NULL;
        const char *start = rest;
        for (; start < plus; start += strcspn(start, " {+") + 1)
            if ((name = name_of(names, old, start, plus, end)))
                break;
        g_string_append(g_string_append_len(result, rest, (name ? start : end) - rest), name ? name : "");
    }
    return g_string_free(g_string_append(result, rest), false);
}

/* Roots that now have one name, such as the elements of an array, get one label. */
static void write_graph(const struct mp_holder_names *names, const mp_stored_graph *graph,
                        struct mp_graph_writer *writer)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < graph->name_count; i++) {
        g_ptr_array_add(texts, with_names(names, (struct old_name){graph->names[i], writer->snapshot_id, 0}));
        g_hash_table_insert(indexes, texts->pdata[i], GUINT_TO_POINTER(i));
    }
    writer->counts[MP_GRAPH_ROOT_LABEL] = 0;
    mp_graph_writer_begin(writer, MP_GRAPH_ROOT_LABEL);
    for (uint32_t i = 0; i < graph->root_count; i++) {
        uint32_t label = graph->root_labels[i];
        uint32_t index =
            GPOINTER_TO_UINT(g_hash_table_lookup(indexes, texts->pdata[mp_graph_label_name(label)]));
        mp_graph_writer_put(writer, index << 1 | mp_graph_label_is_ignored(label));
    }
    mp_graph_writer_finish(writer, texts);
}

void mp_holder_names_write_graphs(const struct mp_holder_names *names, struct mp_statements *capture,
                                  struct mp_store *store)
{
    for (sqlite3_stmt *row = mp_statements_bind(capture, graphs_sql, NULL, 0);
         mp_statements_step(capture, row);) {
        g_autoptr(mp_stored_graph) graph = read_roots(capture, row);
        if (!graph)
            continue;
        struct mp_graph_writer *writer =
            mp_graph_writer_new(store, sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1));
        for (int column = 0; column < MP_GRAPH_NAMES; column++)
            writer->counts[column] = (uint64_t)mp_statements_run(
                capture,
                MP_BIND(capture, "SELECT sum(count) FROM graph_chunks WHERE snapshot_id = ? AND field = ?",
                        writer->snapshot_id, column));
        write_graph(names, graph, writer);
    }
}

static void sql_with_names(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    const char *text = (const char *)sqlite3_value_text(values[0]);
    struct old_name old = {text ? text : "", sqlite3_value_int64(values[1]), sqlite3_value_int64(values[2])};
    sqlite3_result_text(context, with_names(sqlite3_user_data(context), old), -1, g_free);
}

void mp_holder_names_update(struct mp_holder_names *names, struct mp_statements *capture)
{
    /* The old address may turn out to be a wrapper's, or to have the real maker inlined. */
    sqlite3_stmt *row = mp_statements_bind(capture,
                                           "SELECT parent_id || ' ' || substr(name, 3), function FROM holders"
                                           " WHERE kind = 'member' AND name GLOB '->{*+0x*}' AND parent_id"
                                           " AND function NOT GLOB '*+0x*'",
                                           NULL, 0);
    while (mp_statements_step(capture, row))
        g_hash_table_insert(names->makers, mp_copy_text(row, 0),
                            mp_name_plain((const char *)sqlite3_column_text(row, 1)));
    sqlite3_create_function(capture->db, "with_names", 3, SQLITE_UTF8 | SQLITE_DIRECTONLY, names,
                            sql_with_names, NULL, NULL);
    mp_statements_script(capture, mp_rename_holders_sql);
    if (mp_statements_run_sql(capture, "SELECT 1 FROM main.sqlite_schema WHERE name = 'edge_rows'"))
        mp_statements_script(capture, "UPDATE main.edge_rows SET root = with_names(root, snapshot_id, 0)"
                                      " WHERE root GLOB '*+0x*'");
}
