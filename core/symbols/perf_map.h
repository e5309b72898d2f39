/* The names that a JIT compiler gives its code, in lines of "START SIZE NAME" with hexadecimal numbers. */
#ifndef MP_SYMBOLS_PERF_MAP_H
#define MP_SYMBOLS_PERF_MAP_H

#include <stddef.h>
#include <stdint.h>

struct mp_perf_map;

struct mp_perf_map *mp_perf_map_new(void);
void mp_perf_map_free(struct mp_perf_map *map);

/*
 * Adds lines, each in place of what it overlaps, and ignores malformed ones. Returns the bytes up to the last
 * newline. What follows that counts as a line too, and can be added again once there is more of it.
 */
size_t mp_perf_map_add(struct mp_perf_map *map, const char *text, size_t size);

/* NULL if no line covers the address. The name is valid UTF-8, and lives as long as the map. */
const char *mp_perf_map_find(const struct mp_perf_map *map, uint64_t address);

#endif
