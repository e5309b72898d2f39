/* The pools, by name and by id. */
#ifndef MP_TOTALS_POOLS_H
#define MP_TOTALS_POOLS_H

#include <glib.h>

#include "core/store/schema/record.h"
#include "core/totals/figures.h"
#include "core/totals/gauge.h"

enum { MP_SIZE_BUCKETS = 50 };

struct mp_pool {
    struct mp_gauge gauge;
    struct mp_amount sizes[MP_SIZE_BUCKETS]; /* by mp_size_bucket */
    struct mp_amount sizes_written[MP_SIZE_BUCKETS];
    struct mp_usage usage;
    const char *name;
    uint16_t id;
    bool changed;
};

struct mp_pool_table {
    GPtrArray *pools; /* in order of id, from 1 */
    GHashTable *by_name;
};

struct mp_pool_table *mp_pool_table_new(void);

/* Adds it if it is new. */
struct mp_pool *mp_pool_table_find(struct mp_pool_table *table, const char *name);

static inline struct mp_pool *mp_pool_table_get(const struct mp_pool_table *table, uint32_t id)
{
    return table->pools->pdata[id - 1];
}

/* Writes those that have changed. */
void mp_pool_table_write(struct mp_pool_table *table, struct mp_store *store);

/* `pool_id` is 0 for the whole heap. */
void mp_write_peak(struct mp_store *store, uint32_t pool_id, const struct mp_gauge *gauge);

/* 0 for no bytes, then one for each power of two. */
MP_INLINE unsigned mp_size_bucket(uint64_t size)
{
    return 63 ^ (unsigned)__builtin_clzll(size * 2 + 1);
}

#endif
