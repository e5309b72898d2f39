/* A process's resident memory: what it is made of, and its rows in the capture. */
#ifndef MP_COLLECTOR_RSS_H
#define MP_COLLECTOR_RSS_H

#include "core/collector/heap/blocks.h"
#include "core/collector/memory/layout.h"
#include "core/collector/memory/mappings.h"

struct mp_rss_reading {
    /* Of struct mp_piece. Measuring fills in their resident_bytes. */
    GArray *pieces, *large_blocks;

    struct mp_footprint footprint;
    bool is_split;
    uint64_t allocator_bytes, mapped_bytes, static_bytes, file_bytes, memprof_bytes;
};

/* The process that is measured. What it points to lasts as long as that. */
struct mp_rss_subject {
    uint32_t process_id;
    const char *allocator;
    const struct mp_blocks *blocks;
    struct mp_mappings *mappings;
    const int64_t *held_bytes;      /* in `blocks` */
    const int64_t *inherited_bytes; /* in the blocks that it still holds of its parent's */
};

struct mp_rss *mp_rss_new(struct mp_store *store, const struct mp_rss_subject *subject);
void mp_rss_free(struct mp_rss *rss);

/* The three steps of a reading. Any thread may measure, and recording is optional. */
struct mp_rss_reading mp_rss_begin(const struct mp_rss *rss);
void mp_rss_measure(struct mp_rss_reading *reading, mp_layout *layout);
void mp_rss_record(struct mp_rss *rss, const struct mp_rss_reading *reading, uint64_t time_ns);
void mp_rss_reading_clear(struct mp_rss_reading *reading);

/* All three at once, for a process that waits in exit. */
void mp_rss_record_last(struct mp_rss *rss, mp_layout *layout, uint64_t time_ns);

/* `values` are those of an MP_NOTE_ALLOCATOR_STATS. */
void mp_rss_note_stats(struct mp_rss *rss, const uint64_t *values);

#endif
