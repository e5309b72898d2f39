/* What is counted for an account, and summed for its site, pool and zone. */
#ifndef MP_TOTALS_FIGURES_H
#define MP_TOTALS_FIGURES_H

#include "core/base/amount.h"
#include "core/store/leak_kind.h"

struct mp_usage {
    struct mp_amount total;
    struct mp_amount unfreed;
    struct mp_amount live; /* unfreed, less what ended processes left */
};

struct mp_figures {
    struct mp_usage usage;
    int64_t temporary_count;
    struct mp_amount regrown;              /* reallocs that grew a block, and the old sizes */
    struct mp_amount leaks[MP_LEAK_KINDS]; /* by verdict */
};

/*
 * The bytes that running processes hold, and how many they held at the peaks. A new peak visits no level: one
 * that has not changed since a peak held then what it holds now, and any other saved that as it first
 * changed.
 */
struct mp_level {
    uint64_t held;
    uint64_t changed_ns; /* of its first change since the latest peak, or a later one */
    int64_t saved_at_peak, saved_at_pool_peak;
};

static inline void mp_usage_add(struct mp_usage *sum, const struct mp_usage *more)
{
    mp_amount_add(&sum->total, more->total);
    mp_amount_add(&sum->unfreed, more->unfreed);
    mp_amount_add(&sum->live, more->live);
}

/* These fill the fields of MP_USAGE_FIELDS and MP_FIGURES_FIELDS. */
#define MP_USAGE_VALUES(usage) \
    .live_bytes = (usage).live.bytes, .live_count = (usage).live.count, \
    .unfreed_bytes = (usage).unfreed.bytes, .unfreed_count = (usage).unfreed.count, \
    .total_bytes = (usage).total.bytes, .total_count = (usage).total.count

#define MP_FIGURES_VALUES(figures, level) \
    MP_USAGE_VALUES((figures).usage), \
        .temporary_count = (figures).temporary_count, .realloc_count = (figures).regrown.count, \
        .realloc_bytes = (figures).regrown.bytes, .lost_bytes = (figures).leaks[MP_LEAK_LOST].bytes, \
        .lost_count = (figures).leaks[MP_LEAK_LOST].count, \
        .indirect_bytes = (figures).leaks[MP_LEAK_INDIRECT].bytes, \
        .indirect_count = (figures).leaks[MP_LEAK_INDIRECT].count, \
        .contained_bytes = (figures).leaks[MP_LEAK_CONTAINED].bytes, \
        .contained_count = (figures).leaks[MP_LEAK_CONTAINED].count, \
        .reachable_bytes = (figures).leaks[MP_LEAK_REACHABLE].bytes, \
        .reachable_count = (figures).leaks[MP_LEAK_REACHABLE].count, .held_bytes = (level).held, \
        .changed_ns = (level).changed_ns, .saved_at_peak = (level).saved_at_peak, \
        .saved_at_pool_peak = (level).saved_at_pool_peak

#endif
