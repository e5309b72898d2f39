/* A process's resident memory over time: its rows in the capture. */
#ifndef MP_COLLECTOR_RSS_H
#define MP_COLLECTOR_RSS_H

#include "core/collector/memory/heap_pages.h"

/* The process that is measured. What it points to lasts as long as that. */
struct mp_rss_subject {
    uint32_t process_id;
    const char *allocator;
    struct mp_mappings *mappings;
    struct mp_heap_view heap;
};

struct mp_rss *mp_rss_new(struct mp_store *store, const struct mp_rss_subject *subject);
void mp_rss_free(struct mp_rss *rss);

/* The process has turned out to have another allocator, beside glibc's or in its place. */
void mp_rss_leave_glibc(struct mp_rss *rss);

/* For a fork to pass on. */
struct mp_heap_pages *mp_rss_heap_pages(const struct mp_rss *rss);

/* The steps before and after mp_rss_measure. Recording is optional, and follows the events up to then. */
struct mp_rss_reading mp_rss_begin(const struct mp_rss *rss);
void mp_rss_record(struct mp_rss *rss, const struct mp_rss_reading *reading, uint64_t time_ns);

/* For a process that waits in exit. `is_single_threaded`: it never had a second thread. */
void mp_rss_record_last(struct mp_rss *rss, const struct mp_rss_reading *reading, bool is_single_threaded,
                        uint64_t time_ns);

/* Whether glibc should be asked for its figures, which takes it time for each free chunk. */
bool mp_rss_wants_stats(const struct mp_rss *rss);

/* `values` are those of an MP_NOTE_ALLOCATOR_STATS. */
void mp_rss_note_stats(struct mp_rss *rss, const uint64_t *values);

#endif
