#include "query/server/cache.h"

struct part {
    GMutex lock;
    char *recording; /* what its data was read from */
    double updated_unix;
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

static void clear_part(struct part *part)
{
    g_mutex_clear(&part->lock);
    g_free(part->recording);
}

void mp_cache_free(struct mp_cache *cache)
{
    clear_part(&cache->zones_part);
    mp_zone_index_free(cache->zones);
    for (int kind = 0; kind < MP_SERIES_KINDS; kind++) {
        clear_part(&cache->series_parts[kind]);
        mp_series_free(cache->series[kind]);
    }
    g_free(cache);
}

enum staleness { CURRENT, BEHIND, FOREIGN };

static enum staleness lock_part(struct part *part, struct mp_request *request, double *updated_unix)
{
    g_mutex_lock(&part->lock);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(request->db, &request->error,
                       "SELECT format('%%.6f %%s', started_unix, state), updated_unix FROM capture_info");
    if (!mp_sql_next(row, &request->error))
        return CURRENT;
    *updated_unix = sqlite3_column_double(row, 1);
    if (g_strcmp0(part->recording, mp_sql_text(row, 0)) == 0)
        return *updated_unix > part->updated_unix ? BEHIND : CURRENT;
    g_free(part->recording);
    part->recording = g_strdup(mp_sql_text(row, 0));
    part->updated_unix = -1;
    return FOREIGN;
}

mp_zone_index *mp_cache_take_zones(struct mp_request *request)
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
            cache->zones_part.updated_unix = updated_unix;
    }
    return cache->zones;
}

void mp_cache_give_zones(struct mp_request *request)
{
    g_mutex_unlock(&request->cache->zones_part.lock);
}

const mp_series *mp_cache_take_series(struct mp_request *request, enum mp_series_kind kind)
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
            cache->series_parts[kind].updated_unix = updated_unix;
    }
    return cache->series[kind];
}

void mp_cache_give_series(struct mp_request *request, enum mp_series_kind kind)
{
    g_mutex_unlock(&request->cache->series_parts[kind].lock);
}
