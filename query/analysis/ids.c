#include "query/analysis/ids.h"

#include <stdlib.h>

#include "query/analysis/numbers.h"
#include "query/analysis/sql.h"

static int compare_ids(const void *left, const void *right)
{
    return MP_COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

const void *mp_row_with_id(const GArray *rows, int64_t id)
{
    if (rows->len == 0)
        return NULL;
    return bsearch(&id, rows->data, rows->len, g_array_get_element_size((GArray *)rows), compare_ids);
}

GHashTable *mp_id_set_new(const char *ids)
{
    if (!ids)
        return NULL;
    GHashTable *set = g_hash_table_new(NULL, NULL);
    for (int64_t id; mp_next_id(&ids, &id);)
        g_hash_table_add(set, GSIZE_TO_POINTER(id));
    return set;
}

bool mp_id_set_has(GHashTable *set, int64_t id)
{
    return !set || g_hash_table_contains(set, GSIZE_TO_POINTER(id));
}
