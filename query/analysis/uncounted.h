/*
 * Memory that the heap's figures leave out, so that a low peak or "nothing lost" proves little.
 *
 * Uncounted memory is resident, anonymous, and explained by none of these: the heap and its allocator's
 * slack, tracked blocks, stacks, ordinary globals, and memprof. Private allocators keep their blocks there.
 */
#ifndef MP_ANALYSIS_UNCOUNTED_H
#define MP_ANALYSIS_UNCOUNTED_H

#include "query/analysis/resident.h"

enum mp_uncounted_source {
    MP_UNCOUNTED_MAPPINGS,
    MP_UNCOUNTED_MALLOC, /* whose callers were not seen */
    MP_UNCOUNTED_GLOBALS,
    MP_UNCOUNTED_SPIKE, /* mappings that came and went between two measurements */
    MP_UNCOUNTED_SOURCES
};

struct mp_uncounted {
    int64_t bytes;                             /* the most at one time; 0 unless it exceeds both limits */
    int64_t heap_bytes;                        /* the peak of the heap beside it */
    enum mp_uncounted_source source;           /* of most of it */
    const struct mp_resident_process *process; /* that has the most */
    bool is_sum;                               /* over several processes, none of which has enough alone */
};

/* The most that exceeds both the heap and 16 MiB. `processes` is from mp_resident_read. */
struct mp_uncounted mp_uncounted_find(const mp_scope *scope, const GArray *processes, GError **error);

/* The process with uncounted memory, or else the largest if its heap does not explain its RSS, or NULL. */
const struct mp_resident_process *mp_resident_unexplained(const mp_scope *scope, const GArray *processes,
                                                          GError **error);

/* These give a sentence without a capital or a full stop, or NULL if there is nothing to say. Free it. */

/* "50.0 MiB of resident memory is not counted, beside a heap of 72.0 KiB: it lies in ..." */
char *mp_describe_uncounted(const mp_scope *scope, GError **error);

/* A library, an allocator or a process whose allocations are known to have been missed. */
char *mp_describe_unseen(const mp_scope *scope, GError **error);

/* The first of those two that has something to say: why a calm answer about the heap is no all-clear. */
char *mp_describe_blind_spot(const mp_scope *scope, GError **error);

#endif
