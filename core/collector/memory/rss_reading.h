/* One look at a process's resident pages. Any thread may take it, as it needs nothing of the ledger's. */
#ifndef MP_MEMORY_RSS_READING_H
#define MP_MEMORY_RSS_READING_H

#include "core/collector/memory/layout.h"
#include "core/collector/memory/mappings.h"

struct mp_rss_reading {
    GArray *ranges; /* from mp_mappings_copy; measuring fills in their resident_bytes */
    struct mp_footprint footprint, collector;

    bool is_split; /* otherwise the rest is 0 and NULL */
    uint64_t mapped_bytes, static_bytes, file_bytes, memprof_bytes;
    uint64_t static_arena_bytes; /* of static_bytes */
    uint64_t other_bytes;        /* the remaining anonymous memory: the allocator's, or mapped unseen */
    GArray *other_pages;         /* where that is, as a set of addresses */
    GArray *areas;               /* struct mp_span: the writable anonymous mappings that /proc shows */
    GArray *glibc_areas;         /* the set of those that lie where glibc puts its heaps */
};

/* Fills in a reading that has its ranges. */
void mp_rss_measure(struct mp_rss_reading *reading, mp_layout *layout);
void mp_rss_reading_clear(struct mp_rss_reading *reading);

#endif
