/*
 * The timeline's data, kept between requests. Each part has a lock of its own, is brought up to date when
 * taken, and starts afresh when a recording ends or another one replaces the file.
 */
#ifndef MP_SERVER_CACHE_H
#define MP_SERVER_CACHE_H

#include "query/analysis/series.h"
#include "query/analysis/zone_index.h"
#include "query/server/request.h"

struct mp_cache *mp_cache_new(void);
void mp_cache_free(struct mp_cache *cache);

/* Never NULL. Take a part at most once in a request, and give it back even after an error. */
mp_zone_index *mp_cache_take_zones(struct mp_http_request *request);
void mp_cache_give_zones(struct mp_http_request *request);

const mp_series *mp_cache_take_series(struct mp_http_request *request, enum mp_series_kind kind);
void mp_cache_give_series(struct mp_http_request *request, enum mp_series_kind kind);

#endif
