#include "core/collector/names.h"

#include <glib.h>
#include <string.h>

static const char unnamed[] = "(unnamed)";

struct mp_name_cache {
    const struct mp_names *shared;
    const char *texts[MP_NAME_IDS];
    struct mp_zone_site *sites[MP_NAME_IDS];
};

struct mp_name_cache *mp_name_cache_new(const struct mp_names *shared)
{
    struct mp_name_cache *cache = g_new0(struct mp_name_cache, 1);
    cache->shared = shared;
    return cache;
}

/* Takes the string at `*at`, up to a NUL or `end`. NULL if nothing is left. */
static const char *take_string(const char **at, const char *end)
{
    if (*at >= end)
        return NULL;
    g_autofree char *copy = g_strndup(*at, (size_t)(end - *at));
    g_autofree char *valid = g_utf8_make_valid(copy, -1);
    *at += strlen(copy) + 1;
    return g_intern_string(valid);
}

const char *mp_name_text(struct mp_name_cache *cache, uint64_t id)
{
    const char **text = &cache->texts[id < MP_NAME_IDS ? id : 0];
    if (!*text) {
        uint16_t length;
        const char *bytes = mp_names_find(cache->shared, (uint32_t)(text - cache->texts), &length);
        *text = bytes && length ? take_string(&bytes, bytes + length) : g_intern_string(unnamed);
    }
    return *text;
}

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

const struct mp_zone_site *mp_name_zone_site(struct mp_name_cache *cache, uint64_t id)
{
    id = id < MP_NAME_IDS ? id : 0;
    if (cache->sites[id])
        return cache->sites[id];
    struct mp_zone_site *site = cache->sites[id] = g_new0(struct mp_zone_site, 1);
    uint16_t length;
    const char *bytes = mp_names_find(cache->shared, (uint32_t)id, &length);
    struct mp_zone_site_header header;
    if (bytes && length > sizeof header) {
        memcpy(&header, bytes, sizeof header);
        site->line = header.line;
        site->color = header.color;
        const char *at = bytes + sizeof header, *end = bytes + length;
        site->name = unless_empty(take_string(&at, end));
        site->function = unless_empty(take_string(&at, end));
        site->file = unless_empty(take_string(&at, end));
    }
    if (!site->name)
        site->name = g_intern_string(unnamed);
    return site;
}
