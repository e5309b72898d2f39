/* One read of a process's memory, and the blocks that its words point to. Any thread may do it. */
#ifndef MP_SCAN_BATCH_H
#define MP_SCAN_BATCH_H

#include "core/collector/scan/block_index.h"

/* The most that is read at once. Part of a word may come on top. */
enum { MP_BATCH_BYTES = 128 << 10 };

struct mp_batch {
    struct mp_span span;
    const struct mp_slot *blocks; /* in order of address. Only their contents count, or with none, all. */
    uint32_t block_count;

    uint64_t *words;
    uint64_t *targets; /* in the low half of each, a block or MP_NO_BLOCK */
    uint32_t *places;  /* beside `targets`: offsets in `words`. NULL unless they were asked for. */
    uint32_t target_count;
    GArray *target_ends; /* of uint32_t, for each of `blocks` */
    uint32_t *unaligned;
};

/* It does nothing more to one that it has been given before. Any other must be zeroed. */
void mp_batch_init(struct mp_batch *batch, bool with_places);
void mp_batch_destroy(struct mp_batch *batch);

/* Reads the span, and finds the targets. */
void mp_batch_read(struct mp_batch *batch, const struct mp_block_index *index);

/* The same, where the caller has filled in the words, and the span begins at 0. */
void mp_batch_take_words(struct mp_batch *batch, const struct mp_block_index *index);

/* Whether a target's pointer leads past its start. It needs the places. */
MP_INLINE bool mp_batch_is_interior(const struct mp_batch *batch, size_t target)
{
    return batch->targets[target] >> 32;
}

MP_INLINE uint64_t mp_first_whole_word(uint64_t address)
{
    return (address + sizeof address - 1) & -sizeof address;
}

/* A block from its first whole word on. */
MP_INLINE struct mp_span mp_block_contents(const struct mp_slot *slot)
{
    uint64_t start = mp_first_whole_word(slot->key);
    return (struct mp_span){start, MAX(start, slot->key + mp_block_size(&slot->block))};
}

#endif
