/*
 * When the most memory was held: the first moment in the window at which the chosen blocks added up to the
 * most, whenever they were allocated. Tracked blocks count in their pools, and in the whole only if pools are
 * chosen.
 */
#ifndef MP_ANALYSIS_PEAK_H
#define MP_ANALYSIS_PEAK_H

#include "query/analysis/scope.h"

/* `memprof symbolize` moved blocks between pools, and lacked the events to find their peaks again. */
enum { MP_UNKNOWN_PEAK = -1 };

struct mp_peak {
    int64_t time_ns;
    int64_t bytes;         /* or MP_UNKNOWN_PEAK */
    int64_t allocation_id; /* the allocation that set it; 0 if there is none */
    int64_t summary_id;    /* peak_moments.pool_id, or -1 if the peak was found from single events */
    int64_t account_id, size, thread_id, frame; /* for mp_peak_moment_read */
};

/* False, with an error that says why, if it is unknown. */
bool mp_peak_require_known(const struct mp_peak *peak, GError **error);

/* An unknown peak is an error here. */
bool mp_peak_find(const mp_scope *scope, struct mp_peak *peak, GError **error);

/* The most that was held between the end of the interval before, or the window's start, and end_ns. */
struct mp_interval_peak {
    int64_t end_ns, bytes;
};

enum mp_peaks_part { MP_PEAK_OF_WHOLE = 1 << 0, MP_PEAKS_OF_POOLS = 1 << 1, MP_PEAKS_OF_INTERVALS = 1 << 2 };

typedef struct mp_peaks {
    struct mp_peak whole;
    GArray *intervals; /* struct mp_interval_peak of the whole, with the ends that the summary tier has */
    GHashTable *by_pool;
} mp_peaks;

/* Finds those parts, with one replay at most. Never NULL. */
mp_peaks *mp_peaks_find(const mp_scope *scope, unsigned parts, GError **error);
void mp_peaks_free(mp_peaks *peaks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_peaks, mp_peaks_free)

struct mp_peak mp_peak_of_pool(const mp_peaks *peaks, int64_t pool_id);

/* The allocation that set a peak. Without one, all is 0 or NULL, and the frame is -1. */
typedef struct mp_peak_moment {
    int64_t size, pool_id, stack_id, callers_id;
    int64_t frame;             /* -1 if its process has no frames */
    int64_t zone_id;           /* of a zone node, or 0 */
    char *zone_path;           /* or NULL */
    int64_t thread_id, thread; /* threads.id, and the kernel's id */
} mp_peak_moment;

/* Never NULL. */
mp_peak_moment *mp_peak_moment_read(sqlite3 *db, const struct mp_peak *peak, GError **error);
void mp_peak_moment_free(mp_peak_moment *moment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_peak_moment, mp_peak_moment_free)

#endif
