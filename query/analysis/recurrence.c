#include "query/analysis/recurrence.h"

#include <stdint.h>

enum { MIN_GAPS = 2, MIN_GAPS_WITH_TOLERANCE = 4 };

/* A recurrence has them in order of length. */
struct gap {
    guint length, count;
};

static struct gap *gap_at(const struct mp_recurrence *recurrence, guint index)
{
    return &g_array_index(recurrence->gaps, struct gap, index);
}

void mp_recurrence_end_run(struct mp_recurrence *recurrence)
{
    if (!recurrence->run_count)
        return;
    if (!recurrence->gaps)
        recurrence->gaps = g_array_new(FALSE, FALSE, sizeof(struct gap));
    guint low = 0;
    for (guint high = recurrence->gaps->len; low < high;) {
        guint middle = (low + high) / 2;
        if (gap_at(recurrence, middle)->length < recurrence->run_gap)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == recurrence->gaps->len || gap_at(recurrence, low)->length != recurrence->run_gap)
        g_array_insert_vals(recurrence->gaps, low, &(struct gap){recurrence->run_gap, 0}, 1);
    gap_at(recurrence, low)->count += recurrence->run_count;
    recurrence->run_count = 0;
}

guint mp_recurrence_period(struct mp_recurrence *recurrence, guint frame_count)
{
    if (recurrence->count <= MIN_GAPS)
        return 0;
    mp_recurrence_end_run(recurrence);
    uint64_t gap_count = recurrence->count - 1, median = 0, regular_count = 0;
    for (guint i = 0, counted = 0; counted * UINT64_C(2) < gap_count;
         counted += gap_at(recurrence, i++)->count)
        median = gap_at(recurrence, i)->length;
    uint64_t tolerance = gap_count < MIN_GAPS_WITH_TOLERANCE ? 0 : median / 10;
    for (guint i = 0; i < recurrence->gaps->len; i++) {
        const struct gap *gap = gap_at(recurrence, i);
        if (gap->length + tolerance >= median && gap->length <= median + tolerance)
            regular_count += gap->count;
    }
    return median > 1 && regular_count * 5 >= gap_count * 4 && (regular_count + 1) * median * 2 > frame_count
               ? (guint)median
               : 0;
}

void mp_recurrence_clear(void *recurrence)
{
    g_clear_pointer(&((struct mp_recurrence *)recurrence)->gaps, g_array_unref);
}
