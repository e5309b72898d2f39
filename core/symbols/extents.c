#include "core/symbols/extents.h"

#include <string.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, MAX_NESTED = 8 };

void mp_extents_add(GArray *ranges, uint64_t start, uint64_t end, uint32_t value)
{
    struct mp_extent range = {start, (uint32_t)MIN(end - start, UINT32_MAX), value};
    g_array_append_val(ranges, range);
}

/* A radix sort, because the program waits while a symbol table is sorted. */
void mp_extents_sort(GArray *ranges)
{
    struct mp_extent *items = (struct mp_extent *)ranges->data;
    uint64_t varying = 0;
    for (guint i = 0; i < ranges->len; i++)
        varying |= items[i].start ^ items[0].start;
    g_autofree struct mp_extent *sorted = g_new(struct mp_extent, ranges->len);
    for (int shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        guint next[DIGITS + 1] = {0};
        for (guint i = 0; i < ranges->len; i++)
            next[(items[i].start >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (guint i = 0; i < ranges->len; i++)
            sorted[next[(items[i].start >> shift) % DIGITS]++] = items[i];
        memcpy(items, sorted, ranges->len * sizeof *items);
    }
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
