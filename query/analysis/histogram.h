/* How sizes and lifetimes are spread. */
#ifndef MP_ANALYSIS_HISTOGRAM_H
#define MP_ANALYSIS_HISTOGRAM_H

#include "query/analysis/scope.h"

enum { MP_HISTOGRAM_BUCKETS = 64 };

struct mp_histogram {
    struct mp_amount buckets[MP_HISTOGRAM_BUCKETS]; /* for 0, 1, 2-3, 4-7 and so on */
    struct mp_amount never_freed;                   /* of lifetimes, which leave these out of the buckets */
};

static inline int64_t mp_bucket_min(int bucket)
{
    return bucket == 0 ? 0 : INT64_C(1) << (bucket - 1);
}

static inline int64_t mp_bucket_max(int bucket)
{
    return (int64_t)((UINT64_C(1) << bucket) - 1);
}

/* Both add to a zeroed histogram. */
bool mp_size_histogram(const mp_scope *scope, struct mp_histogram *histogram, GError **error);
bool mp_lifetime_histogram(const mp_scope *scope, struct mp_histogram *histogram, GError **error);

#endif
