/* A process's resident memory: what it is made of, and its rows in the capture. */
#ifndef MP_COLLECTOR_RSS_H
#define MP_COLLECTOR_RSS_H

#include "core/collector/ledger/processes.h"
#include "core/collector/memory/layout.h"

struct mp_rss_reading {
    /* Of struct mp_piece. Measuring fills in their resident_bytes. */
    GArray *pieces, *large_blocks;

    struct mp_footprint footprint;
    bool is_split;
    uint64_t allocator_bytes, mapped_bytes, static_bytes, file_bytes, memprof_bytes;
};

struct mp_rss *mp_rss_new(void);
void mp_rss_free(struct mp_rss *rss);

/* The three steps of a reading. Any thread may measure, and recording is optional. */
struct mp_rss_reading mp_rss_begin(const struct mp_process *process);
void mp_rss_measure(struct mp_rss_reading *reading, mp_layout *layout);
void mp_rss_record(struct mp_ledger *ledger, struct mp_process *process, const struct mp_rss_reading *reading,
                   uint64_t time_ns);
void mp_rss_reading_clear(struct mp_rss_reading *reading);

/* `values` are those of an MP_NOTE_ALLOCATOR_STATS. */
void mp_rss_note_stats(struct mp_process *process, const uint64_t *values);

#endif
