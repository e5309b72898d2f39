#include "core/collector/timing/zone_names.h"

#include <glib.h>

/* A name may be a serial number, and each one copies the tree beneath it, with its accounts. */
enum { MAX_PATHS_OF_SITE = 10000, MAX_NAMES = 200000 };

_Static_assert(MP_NAME_IDS + MAX_NAMES < 1 << MP_ZONE_SITE_BITS, "ids fit");

struct given_name {
    struct mp_zone_site site;
    uint32_t id, declared_id;
};

struct mp_zone_names {
    struct mp_name_cache *declared;
    GHashTable *given;
    GPtrArray *by_id;
    uint32_t path_counts[MP_NAME_IDS]; /* by declared id */
};

static guint hash_name(gconstpointer key)
{
    const struct given_name *name = key;
    return g_str_hash(name->site.name) * 31 + name->declared_id;
}

static gboolean same_name(gconstpointer left, gconstpointer right)
{
    const struct given_name *a = left, *b = right;
    return a->declared_id == b->declared_id && g_str_equal(a->site.name, b->site.name);
}

struct mp_zone_names *mp_zone_names_new(struct mp_name_cache *declared)
{
    struct mp_zone_names *names = g_new0(struct mp_zone_names, 1);
    names->declared = declared;
    names->given = g_hash_table_new(hash_name, same_name);
    names->by_id = g_ptr_array_new();
    return names;
}

/* NULL for a site of the shim's. */
static const struct given_name *given_with_id(const struct mp_zone_names *names, uint32_t site_id)
{
    return site_id < MP_NAME_IDS ? NULL : names->by_id->pdata[site_id - MP_NAME_IDS];
}

const struct mp_zone_site *mp_zone_names_site(const struct mp_zone_names *names, uint32_t site_id)
{
    const struct given_name *given = given_with_id(names, site_id);
    return given ? &given->site : mp_name_zone_site(names->declared, site_id);
}

uint32_t mp_zone_names_find(struct mp_zone_names *names, uint32_t site_id, const char *name)
{
    const struct given_name *earlier = given_with_id(names, site_id);
    uint32_t declared_id = earlier ? earlier->declared_id : site_id;
    const struct mp_zone_site *declared = mp_name_zone_site(names->declared, declared_id);
    if (!*name || g_str_equal(name, declared->name))
        return declared_id;
    struct given_name wanted = {*declared, MP_NAME_IDS + names->by_id->len, declared_id};
    wanted.site.name = name;
    struct given_name *given = g_hash_table_lookup(names->given, &wanted);
    if (given)
        return given->id;
    if (names->path_counts[declared_id] >= MAX_PATHS_OF_SITE || names->by_id->len == MAX_NAMES)
        return 0;
    given = g_memdup2(&wanted, sizeof wanted);
    given->site.name = g_intern_string(name);
    given->site.declared_name = declared->name;
    g_hash_table_add(names->given, given);
    g_ptr_array_add(names->by_id, given);
    return given->id;
}

void mp_zone_names_count_path(struct mp_zone_names *names, uint32_t site_id)
{
    const struct given_name *given = given_with_id(names, site_id);
    if (given)
        names->path_counts[given->declared_id]++;
}
