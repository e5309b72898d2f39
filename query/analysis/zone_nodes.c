#include "query/analysis/zone_nodes.h"

#include <string.h>

#include "query/analysis/ids.h"

enum label_detail { NAME_ALONE, WITH_LINE, WITH_FUNCTION, WITH_FOLDER };

/* The strings of an identity are interned, so their addresses stand for them. */
static guint hash_identity(gconstpointer key)
{
    const struct mp_zone_identity *zone = key;
    return (g_direct_hash(zone->name) * 31 + g_direct_hash(zone->function)) * 31 + (guint)zone->line;
}

static gboolean same_identity(gconstpointer left, gconstpointer right)
{
    const struct mp_zone_identity *a = left, *b = right;
    return a->name == b->name && a->function == b->function && a->file == b->file && a->line == b->line;
}

static const char *intern_column(mp_zone_nodes *nodes, mp_statement *row, int column)
{
    return g_string_chunk_insert_const(nodes->strings, mp_sql_text(row, column));
}

static const char *intern_and_free(mp_zone_nodes *nodes, char *text)
{
    const char *interned = g_string_chunk_insert_const(nodes->strings, text);
    g_free(text);
    return interned;
}

static const struct mp_zone_identity *intern_identity(mp_zone_nodes *nodes, struct mp_zone_identity zone)
{
    struct mp_zone_identity *known = g_hash_table_lookup(nodes->identities, &zone);
    if (!known)
        g_hash_table_add(nodes->identities, known = g_memdup2(&zone, sizeof zone));
    return known;
}

static void read_rows(mp_zone_nodes *nodes, sqlite3 *db, GError **error)
{
    g_autoptr(mp_statement) row = mp_sql_prepare(
        db, error,
        "SELECT id, parent_id, thread_id, name, function, file, line, path, depth, coalesce(color, -1),"
        " recursive, calls, open_calls, total_ns, self_ns, min_ns, max_ns, suspended_ns, declared_name, "
        "has_renamed_calls"
        ""
        " FROM zone_places ORDER BY id");
    while (mp_sql_next(row, error)) {
        struct mp_zone_identity zone = {.name = intern_column(nodes, row, 3),
                                        .function = intern_column(nodes, row, 4),
                                        .file = intern_column(nodes, row, 5),
                                        .line = sqlite3_column_int(row, 6)};
        struct mp_zone_node_info node = {
            .id = sqlite3_column_int64(row, 0),
            .parent_id = sqlite3_column_int64(row, 1),
            .thread_id = sqlite3_column_int64(row, 2),
            .zone = intern_identity(nodes, zone),
            .path = intern_column(nodes, row, 7),
            .depth = sqlite3_column_int(row, 8),
            .color = sqlite3_column_int64(row, 9),
            .is_recursive = sqlite3_column_int(row, 10),
            .timing = {.calls = sqlite3_column_int64(row, 11),
                       .open_calls = sqlite3_column_int64(row, 12),
                       .total_ns = sqlite3_column_int64(row, 13),
                       .self_ns = sqlite3_column_int64(row, 14),
                       .min_ns = sqlite3_column_int64(row, 15),
                       .max_ns = sqlite3_column_int64(row, 16),
                       .suspended_ns = sqlite3_column_int64(row, 17)},
        };
        if (sqlite3_column_type(row, 18) != SQLITE_NULL)
            zone.name = intern_column(nodes, row, 18);
        node.declared = zone.name == node.zone->name ? node.zone : intern_identity(nodes, zone);
        node.has_renamed_calls = sqlite3_column_int(row, 19);
        g_array_append_val(nodes->rows, node);
    }
}

static char *make_label(const struct mp_zone_identity *zone, enum label_detail detail)
{
    if (detail == NAME_ALONE || (!*zone->file && !*zone->function))
        return g_strdup(zone->name);
    if (!*zone->file)
        return g_strdup_printf("%s (%s:%d)", zone->name, zone->function, zone->line);
    const char *slash = strrchr(zone->file, '/');
    const char *file = slash && detail != WITH_FOLDER ? slash + 1 : zone->file;
    if (detail == WITH_LINE)
        return g_strdup_printf("%s (%s:%d)", zone->name, file, zone->line);
    return g_strdup_printf("%s (%s, %s:%d)", zone->name, zone->function, file, zone->line);
}

/* Each zone gets the shortest label that no other would have. */
static void label_identities(mp_zone_nodes *nodes)
{
    g_autoptr(GList) zones = g_hash_table_get_keys(nodes->identities);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shared = g_hash_table_new(NULL, NULL);
    for (int detail = NAME_ALONE; detail <= WITH_FOLDER; detail++) {
        g_hash_table_remove_all(seen);
        for (GList *item = zones; item; item = item->next) {
            struct mp_zone_identity *zone = item->data;
            if (!zone->label || g_hash_table_contains(shared, zone->label))
                zone->label = intern_and_free(nodes, make_label(zone, detail));
        }
        g_hash_table_remove_all(shared);
        for (GList *item = zones; item; item = item->next) {
            gpointer label = (gpointer)((struct mp_zone_identity *)item->data)->label;
            if (!g_hash_table_add(seen, label))
                g_hash_table_add(shared, label);
        }
    }
}

/* `outer` is NULL at the root. */
static const char *join_path(mp_zone_nodes *nodes, const char *outer, const char *name)
{
    return outer ? intern_and_free(nodes, g_strconcat(outer, "/", name, NULL)) : name;
}

static void label_paths(mp_zone_nodes *nodes)
{
    for (guint i = 0; i < nodes->rows->len; i++) {
        struct mp_zone_node_info *node = &g_array_index(nodes->rows, struct mp_zone_node_info, i);
        const struct mp_zone_node_info *parent = mp_zone_node_with_id(nodes, node->parent_id);
        node->label_path =
            join_path(nodes, parent && parent < node ? parent->label_path : NULL, node->zone->label);
    }
}

mp_zone_nodes *mp_zone_nodes_read(sqlite3 *db, GError **error)
{
    mp_zone_nodes *nodes = g_new(mp_zone_nodes, 1);
    nodes->rows = g_array_new(FALSE, FALSE, sizeof(struct mp_zone_node_info));
    nodes->identities = g_hash_table_new_full(hash_identity, same_identity, g_free, NULL);
    nodes->strings = g_string_chunk_new(4096);
    read_rows(nodes, db, error);
    label_identities(nodes);
    label_paths(nodes);
    return nodes;
}

bool mp_zone_nodes_merge_names(mp_zone_nodes *nodes, int most_names)
{
    if (!nodes->rows->len)
        return false;
    struct mp_zone_node_info *first = (struct mp_zone_node_info *)nodes->rows->data,
                             *end = first + nodes->rows->len;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (const struct mp_zone_node_info *node = first; node != end; node++)
        if (node->zone != node->declared && g_hash_table_add(seen, (void *)node->zone))
            g_hash_table_insert(
                counts, (void *)node->declared,
                GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(counts, node->declared)) + 1));
    if (g_hash_table_size(counts) == 0)
        return false;
    for (struct mp_zone_node_info *node = first; node != end; node++) {
        int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, node->declared));
        if (count > most_names) {
            node->zone = node->declared;
            ((struct mp_zone_identity *)node->zone)->merged_names = count;
        }
        const struct mp_zone_node_info *parent = mp_zone_node_with_id(nodes, node->parent_id);
        node->path = join_path(nodes, parent && parent < node ? parent->path : NULL, node->zone->name);
    }
    label_paths(nodes);
    return true;
}

void mp_zone_nodes_free(mp_zone_nodes *nodes)
{
    g_array_unref(nodes->rows);
    g_hash_table_unref(nodes->identities);
    g_string_chunk_free(nodes->strings);
    g_free(nodes);
}

const struct mp_zone_node_info *mp_zone_node_with_id(const mp_zone_nodes *nodes, int64_t id)
{
    return mp_row_with_id(nodes->rows, id);
}

static void append_labelled(GString *ids, const mp_zone_nodes *nodes, const char *label)
{
    for (guint i = 0; i < nodes->rows->len; i++) {
        const struct mp_zone_node_info *node = &g_array_index(nodes->rows, struct mp_zone_node_info, i);
        g_autofree char *with_line = make_label(node->zone, WITH_LINE);
        if (g_str_equal(label, node->zone->label) || g_str_equal(label, node->label_path) ||
            g_str_equal(label, with_line))
            g_string_append_printf(ids, "%s%" G_GINT64_FORMAT, ids->len ? "," : "", node->id);
    }
}

char *mp_zone_nodes_labelled(sqlite3 *db, const char *label, GError **error)
{
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(db, error);
    GString *ids = g_string_new(NULL);
    append_labelled(ids, nodes, label);
    if (mp_zone_nodes_merge_names(nodes, 0))
        append_labelled(ids, nodes, label);
    return g_string_free(ids, FALSE);
}
