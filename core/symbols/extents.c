#include "core/symbols/extents.h"

#include <stdbool.h>
#include <string.h>

enum { DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS, MAX_NESTED = 8 };

void mp_extents_add(GArray *ranges, uint64_t start, uint64_t end, uint32_t value)
{
    struct mp_extent range = {start, (uint32_t)MIN(end - start, UINT32_MAX), value};
    g_array_append_val(ranges, range);
}

/* A radix sort, because the program waits while a symbol table is sorted. */
void mp_extents_sort(GArray *ranges)
{
    const guint count = ranges->len;
    struct mp_extent *from = (struct mp_extent *)ranges->data;
    uint64_t varying = 0;
    bool in_order = true;
    for (guint i = 1; i < count; i++) {
        varying |= from[i].start ^ from[0].start;
        in_order &= from[i - 1].start <= from[i].start;
    }
    if (in_order)
        return;
    g_autofree struct mp_extent *spare = g_new(struct mp_extent, count);
    struct mp_extent *to = spare;
    for (int shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        guint next[DIGITS + 1] = {0};
        for (guint i = 0; i < count; i++)
            next[(from[i].start >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (guint i = 0; i < count; i++)
            to[next[(from[i].start >> shift) % DIGITS]++] = from[i];
        struct mp_extent *sorted = to;
        to = from;
        from = sorted;
    }
    if (from == spare)
        memcpy(ranges->data, spare, count * sizeof *spare);
}

const struct mp_extent *mp_extents_find(const GArray *sorted, uint64_t address)
{
    const struct mp_extent *items = (const struct mp_extent *)sorted->data;
    guint low = 0;
    guint high = sorted->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* Assembly code can have short symbols inside a longer one. */
    for (guint back = 1; back <= MIN(low, MAX_NESTED); back++) {
        if (address - items[low - back].start < items[low - back].size)
            return &items[low - back];
    }
    return NULL;
}
