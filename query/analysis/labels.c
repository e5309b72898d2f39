#include "query/analysis/labels.h"

struct mp_labels {
    GPtrArray *all;      /* struct mp_label */
    GHashTable *indexes; /* from a label to its index in `all` */
    GStringChunk *names;
    GString *scratch;
};

static guint hash_label(gconstpointer key)
{
    const struct mp_label *label = key;
    return g_str_hash(label->name) ^ (guint)label->color;
}

static gboolean same_label(gconstpointer a, gconstpointer b)
{
    const struct mp_label *first = a, *second = b;
    return first->color == second->color && g_str_equal(first->name, second->name);
}

mp_labels *mp_labels_new(void)
{
    mp_labels *labels = g_new(mp_labels, 1);
    labels->all = g_ptr_array_new_with_free_func(g_free);
    labels->indexes = g_hash_table_new(hash_label, same_label);
    labels->names = g_string_chunk_new(1 << 16);
    labels->scratch = g_string_new(NULL);
    return labels;
}

void mp_labels_free(mp_labels *labels)
{
    g_hash_table_unref(labels->indexes);
    g_ptr_array_unref(labels->all);
    g_string_chunk_free(labels->names);
    g_string_free(labels->scratch, TRUE);
    g_free(labels);
}

uint32_t mp_labels_intern(mp_labels *labels, const char *name, gssize length, int64_t color)
{
    g_string_append_len(g_string_truncate(labels->scratch, 0), name, length);
    struct mp_label wanted = {labels->scratch->str, color};
    gpointer index;
    if (g_hash_table_lookup_extended(labels->indexes, &wanted, NULL, &index))
        return GPOINTER_TO_UINT(index);
    wanted.name = g_string_chunk_insert(labels->names, wanted.name);
    struct mp_label *label = g_memdup2(&wanted, sizeof wanted);
    g_hash_table_insert(labels->indexes, label, GUINT_TO_POINTER(labels->all->len));
    g_ptr_array_add(labels->all, label);
    return labels->all->len - 1;
}

const struct mp_label *mp_labels_get(const mp_labels *labels, uint32_t label)
{
    return labels->all->pdata[label];
}
