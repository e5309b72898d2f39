#include "query/server/cache.h"

#include "query/analysis/capture_facts.h"

struct part {
    GMutex lock;
    struct mp_capture_facts source; /* what its data was read from */
};

struct mp_cache {
    struct part zones_part, series_parts[MP_SERIES_KINDS];
    mp_zone_index *zones;
    mp_series *series[MP_SERIES_KINDS];
};

struct mp_cache *mp_cache_new(void)
{
    struct mp_cache *cache = g_new0(struct mp_cache, 1);
    g_mutex_init(&cache->zones_part.lock);
    cache->zones = mp_zone_index_new();
    for (int kind = 0; kind < MP_SERIES_KINDS; kind++) {
        g_mutex_init(&cache->series_parts[kind].lock);
        cache->series[kind] = mp_series_new(kind);
    }
    return cache;
}

void mp_cache_free(struct mp_cache *cache)
{
    g_mutex_clear(&cache->zones_part.lock);
    mp_zone_index_free(cache->zones);
    for (int kind = 0; kind < MP_SERIES_KINDS; kind++) {
        g_mutex_clear(&cache->series_parts[kind].lock);
        mp_series_free(cache->series[kind]);
    }
    g_free(cache);
}

enum staleness { CURRENT, BEHIND, FOREIGN };

static enum staleness lock_part(struct part *part, struct mp_http_request *request, double *updated_unix)
{
    g_mutex_lock(&part->lock);
    struct mp_capture_facts now = mp_capture_facts_read(request->db, &request->error);
    if (request->error)
        return CURRENT;
    *updated_unix = now.updated_unix;
    if (now.started_unix == part->source.started_unix && now.state == part->source.state)
        return now.updated_unix > part->source.updated_unix ? BEHIND : CURRENT;
    part->source = now;
    part->source.updated_unix = -1;
    return FOREIGN;
}

mp_zone_index *mp_cache_take_zones(struct mp_http_request *request)
{
    struct mp_cache *cache = request->cache;
    double updated_unix = 0;
    enum staleness staleness = lock_part(&cache->zones_part, request, &updated_unix);
    if (staleness == FOREIGN) {
        mp_zone_index_free(cache->zones);
        cache->zones = mp_zone_index_new();
    }
    if (staleness != CURRENT) {
        mp_zone_index_update(cache->zones, request->capture, &request->error);
        if (!request->error)
            cache->zones_part.source.updated_unix = updated_unix;
    }
    return cache->zones;
}

void mp_cache_give_zones(struct mp_http_request *request)
{
    g_mutex_unlock(&request->cache->zones_part.lock);
}

const mp_series *mp_cache_take_series(struct mp_http_request *request, enum mp_series_kind kind)
{
    struct mp_cache *cache = request->cache;
    double updated_unix = 0;
    enum staleness staleness = lock_part(&cache->series_parts[kind], request, &updated_unix);
    if (staleness == FOREIGN) {
        mp_series_free(cache->series[kind]);
        cache->series[kind] = mp_series_new(kind);
    }
    if (staleness != CURRENT) {
        mp_series_update(cache->series[kind], request->db, &request->error);
        if (!request->error)
            cache->series_parts[kind].source.updated_unix = updated_unix;
    }
    return cache->series[kind];
}

void mp_cache_give_series(struct mp_http_request *request, enum mp_series_kind kind)
{
    g_mutex_unlock(&request->cache->series_parts[kind].lock);
}
