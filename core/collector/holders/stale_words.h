/*
 * Words that only look as if they held a block. A vector or a deque leaves the elements that it drops in its
 * spare room. And where blocks have no headers, the end of one is the start of the next.
 */
#ifndef MP_HOLDERS_STALE_WORDS_H
#define MP_HOLDERS_STALE_WORDS_H

#include "core/collector/memory/remote.h"
#include "core/collector/scan/heap_graph.h"

/* A bit for each edge, set for such a word; roots get `is_stale`. It reads the process. Free the result with
 * g_free. */
uint8_t *mp_stale_words_find(const struct mp_heap_graph *graph, struct mp_remote *remote);

/* The block that has an address, or `block_count`. */
uint32_t mp_heap_graph_block_at(const struct mp_heap_graph *graph, uint64_t address);

MP_INLINE uint8_t *mp_bits_new(uint32_t count)
{
    return g_malloc0(count / 8 + 1);
}

MP_INLINE void mp_bit_set(uint8_t *bits, uint32_t index)
{
    bits[index / 8] |= 1 << index % 8;
}

MP_INLINE bool mp_bit_is_set(const uint8_t *bits, uint32_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

#endif
