#include "core/collector/holders/path_names.h"

static const char *type_name(const struct mp_path_name *name)
{
    return name->type ? name->type->name : NULL;
}

static guint hash_name(const void *name)
{
    return g_direct_hash(((const struct mp_path_name *)name)->text) * 31 + g_direct_hash(type_name(name));
}

static gboolean is_same_name(const void *a, const void *b)
{
    return ((const struct mp_path_name *)a)->text == ((const struct mp_path_name *)b)->text &&
           type_name(a) == type_name(b);
}

void mp_path_names_init(struct mp_path_names *names, GStringChunk *text)
{
    *names = (struct mp_path_names){g_array_new(false, false, sizeof(struct mp_path_name)),
                                    g_hash_table_new_full(hash_name, is_same_name, g_free, NULL), text, 0};
}

void mp_path_names_destroy(struct mp_path_names *names)
{
    g_array_unref(names->list);
    g_hash_table_unref(names->indexes);
}

uint32_t mp_path_names_add(struct mp_path_names *names, struct mp_path_name name)
{
    void *index;
    name.text = g_string_chunk_insert_const(names->text, name.text);
    if (g_hash_table_lookup_extended(names->indexes, &name, NULL, &index))
        return GPOINTER_TO_UINT(index);
    if (names->list->len == MP_MAX_PATH_NAMES)
        return names->fallback;
    g_hash_table_insert(names->indexes, g_memdup2(&name, sizeof name), GUINT_TO_POINTER(names->list->len));
    return g_array_append_val(names->list, name)->len - 1;
}
