/* A sorted index from address ranges to numbers. */
#ifndef MP_SYMBOLS_RANGES_H
#define MP_SYMBOLS_RANGES_H

#include <glib.h>
#include <stdint.h>

struct mp_range {
    uint64_t start;
    uint32_t size;
    uint32_t value;
};

/* Each takes a GArray of struct mp_range. */
void mp_ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint32_t value);
void mp_ranges_sort(GArray *ranges);
const struct mp_range *mp_ranges_find(const GArray *sorted, uint64_t address);

#endif
