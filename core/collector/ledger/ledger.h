/* The state of the recorded programs, kept up to date event by event and written to the capture. */
#ifndef MP_COLLECTOR_LEDGER_H
#define MP_COLLECTOR_LEDGER_H

#include "core/collector/intake/event.h"
#include "core/collector/intake/timebase.h"
#include "core/collector/ledger/gauge.h"
#include "core/collector/ledger/names.h"
#include "core/collector/ledger/stacks.h"
#include "core/collector/table.h"

enum { MP_RECENT_FREES = 1024 };

/* The latest blocks freed, to tell a second free from a stray one. */
struct mp_recent_free {
    uint64_t address;
    uint32_t account_id, process_id;
};

struct mp_ledger {
    /* Used on every event. */
    struct mp_allocation_batch *allocations;
    struct mp_change_batch *changes;
    struct mp_zone_batch *zones;
    GPtrArray *accounts;    /* by id */
    uint64_t context_epoch; /* changes when threads need new context rows */
    uint64_t interval_end_ns, latest_peak_ns;
    uint64_t sample_bytes;
    uint64_t zone_count;
    uint64_t last_zone_frame; /* of the last row of `zones` */
    bool paused;
    struct mp_gauge heap;

    struct mp_store *store;
    const struct mp_options *options;
    const struct mp_timebase *timebase;
    struct mp_name_cache *names;
    struct mp_stacks *stacks;
    struct mp_problems *problems;
    struct mp_forks *forks;
    struct mp_growth *growth;

    struct mp_table accounts_by_key, sites_by_key, places_by_key;
    GHashTable *pools_by_name;
    GPtrArray *pools, *sites;
    GPtrArray *processes; /* those that have not ended */
    GPtrArray *changed_accounts, *changed_places;
    GPtrArray *orphaned_places; /* of processes that have ended */
    uint32_t sweep_due_places;
    uint32_t mapping_site_count;
    GPtrArray *unwritten_accounts; /* the stalest first */
    uint64_t rewritten_ns;         /* the time that rewriting them has used up */
    uint32_t accounts_written, place_count, thread_count, gpu_context_count;
    uint64_t gpu_zone_count;

    uint64_t interval_ns, interval_count, intervals_written;
    uint64_t paused_ns, paused_since_ns, resumed_ns;
    uint64_t lost_events;
    bool has_gaps; /* some allocations were not seen, so an unknown free proves nothing */
    struct mp_recent_free recent_frees[MP_RECENT_FREES];
    struct mp_pool *pools_by_name_id[MP_NAME_IDS];
};

struct mp_ledger *mp_ledger_new(struct mp_store *store, const struct mp_options *options,
                                const struct mp_timebase *timebase, const struct mp_names *names);

void mp_ledger_set_paused(struct mp_ledger *ledger, bool paused, uint64_t time_ns);

/* A row of `messages` that no thread wrote. */
void mp_ledger_mark(struct mp_ledger *ledger, const char *kind, const char *text, uint64_t time_ns);

/* Queues what has changed, as mp_accounts_write does; the caller commits. */
void mp_ledger_write(struct mp_ledger *ledger, uint64_t time_ns, bool thorough);

#endif
