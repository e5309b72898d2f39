/* Folded stacks: one line for each, as `main;load;decode 4096`. */
#include "query/export/tree.h"
#include "query/text/units.h"

void mp_export_folded(const struct mp_export *export, GError **error)
{
    g_autoptr(mp_call_tree) tree = mp_export_tree(export, error);
    if (!tree)
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GArray) lengths = g_array_new(FALSE, TRUE, sizeof(gsize)); /* of the line at each depth */
    int depth = 0;
    for (const struct mp_call_node *node = mp_call_tree_root(tree);
         (node = mp_call_node_next(node, &depth)) && !ferror(export->out);) {
        g_array_set_size(lengths, depth + 1);
        g_string_truncate(line, g_array_index(lengths, gsize, depth - 1));
        g_string_append(line, depth > 1 ? ";" : "");
        gsize name_start = line->len;
        mp_append_printable(line, node->frame->function, -1);
        /* The format has no escape for its separator, which Rust's array types hold. */
        g_strdelimit(line->str + name_start, ";", ',');
        g_array_index(lengths, gsize, depth) = line->len;
        if (node->self > 0)
            fprintf(export->out, "%s %" G_GINT64_FORMAT "\n", line->str, node->self);
    }
}
