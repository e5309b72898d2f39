/* A sorted index from address ranges to numbers. */
#ifndef MP_SYMBOLS_EXTENTS_H
#define MP_SYMBOLS_EXTENTS_H

#include <glib.h>
#include <stdint.h>

struct mp_extent {
    uint64_t start;
    uint32_t size;
    uint32_t value;
};

/* Each takes a GArray of struct mp_extent. */
void mp_extents_add(GArray *ranges, uint64_t start, uint64_t end, uint32_t value);
void mp_extents_sort(GArray *ranges);
const struct mp_extent *mp_extents_find(const GArray *sorted, uint64_t address);

#endif
