/* The names that paths are made of, each kept once. */
#ifndef MP_HOLDERS_PATH_NAMES_H
#define MP_HOLDERS_PATH_NAMES_H

#include "core/symbols/types.h"

/* No list grows past this, so three indexes fit into one key. */
enum { MP_NAME_BITS = 20, MP_MAX_PATH_NAMES = 1 << MP_NAME_BITS };

/* A root, a step, or a family of blocks. Equal texts have equal addresses. */
struct mp_path_name {
    const char *text;
    const char *kind;           /* of a root, as in holders.kind */
    const struct mp_type *type; /* that it is declared with, or NULL */
};

struct mp_path_names {
    GArray *list;
    GHashTable *indexes;
    GStringChunk *text;
    uint32_t fallback; /* stands for the names that there is no room for; 0 at first */
};

void mp_path_names_init(struct mp_path_names *names, GStringChunk *text);
void mp_path_names_destroy(struct mp_path_names *names);

/* Returns the index of the one with that text and that type's name. The text is copied. */
uint32_t mp_path_names_add(struct mp_path_names *names, struct mp_path_name name);

static inline const struct mp_path_name *mp_path_name_at(const struct mp_path_names *names, uint32_t index)
{
    return &g_array_index(names->list, struct mp_path_name, index);
}

#endif
