/* A process's resident memory: what it is made of, and its rows in the capture. */
#ifndef MP_COLLECTOR_RSS_H
#define MP_COLLECTOR_RSS_H

#include "core/collector/memory/layout.h"
#include "core/collector/processes.h"

struct mp_rss_reading {
    struct mp_footprint footprint;
    bool is_split;
    uint64_t allocator_bytes, mapped_bytes, static_bytes, file_bytes, memprof_bytes;
};

struct mp_rss *mp_rss_new(void);
void mp_rss_free(struct mp_rss *rss);

/* Fills in the resident_bytes of `pieces`, from mp_mappings_copy. Any thread may call it. */
struct mp_rss_reading mp_rss_measure(mp_layout *layout, GArray *pieces);

void mp_rss_record(struct mp_ledger *ledger, struct mp_process *process, const struct mp_rss_reading *reading,
                   const GArray *pieces, uint64_t time_ns);

/* `values` are those of an MP_NOTE_ALLOCATOR_STATS. */
void mp_rss_note_stats(struct mp_process *process, const uint64_t *values);

#endif
