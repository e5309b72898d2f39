/* The words of the stacks that a thread meets most, with their origins. Recognising one takes no step. */
#ifndef MP_PRELOAD_UNWINDING_FREQUENT_STACKS_H
#define MP_PRELOAD_UNWINDING_FREQUENT_STACKS_H

#include <stdalign.h>

#include "preload/unwinding/origin_table.h"
#include "preload/unwinding/stack_words.h"

enum { MP_FREQUENT_SET_BITS = 6, MP_FREQUENT_WAYS = 4 };

/* A miss costs twice what a find saves. So where misses prevail, as in compilers, the search takes rests. */
enum { MP_FREQUENT_MISS_COST = 2, MP_FREQUENT_CREDIT = 512, MP_FREQUENT_REST_WALKS = 4096 };

struct mp_frequent_stack {
    uint64_t start; /* a hash of the tags and the innermost ip and sp; 0 if this is free */
    uintptr_t fp;   /* the innermost, or 0 if the walk did not depend on it */
    uint64_t origin_hash;
    uint32_t slot; /* which the origin may have lost since */
    uint16_t first_word, end_word;
};

struct mp_frequent_stacks {
    struct mp_stack_word *words;
    uint32_t word_count, max_words;
    uint64_t random;
    int64_t credit; /* finds add to it and misses take from it; below 0 it counts the walks of a rest */
    alignas(64) struct mp_frequent_stack sets[1 << MP_FREQUENT_SET_BITS][MP_FREQUENT_WAYS];
};

/* `stacks` is zeroed. Its words go into `room`. */
void mp_frequent_stacks_init(struct mp_frequent_stacks *stacks, void *room, size_t room_bytes);
void mp_frequent_stacks_clear(struct mp_frequent_stacks *stacks);

MP_INLINE uint64_t mp_frequent_stacks_start(struct mp_unwind_frame frame, uint32_t tags)
{
    return (tags * (MP_GOLDEN_RATIO * MP_GOLDEN_RATIO) + frame.ip * MP_GOLDEN_RATIO + frame.sp) *
           MP_GOLDEN_RATIO;
}

/* Sets `slot` if the stack from `frame` outwards is one of these, and has one with those tags. */
MP_INLINE bool mp_frequent_stacks_find(struct mp_frequent_stacks *stacks, struct mp_unwind_frame frame,
                                       uint32_t tags, const struct mp_origin_table *origins, uint32_t *slot)
{
    if (MP_UNLIKELY(stacks->credit <= 0))
        return false;
    uint64_t start = mp_frequent_stacks_start(frame, tags);
    const struct mp_frequent_stack *set = stacks->sets[start >> (64 - MP_FREQUENT_SET_BITS)];
    for (const struct mp_frequent_stack *stack = set; stack < set + MP_FREQUENT_WAYS; stack++) {
        if (stack->start == start && (!stack->fp || stack->fp == frame.fp) &&
            !mp_stack_words_find_change(stacks->words + stack->first_word, stacks->words + stack->end_word) &&
            MP_LIKELY(mp_origin_table_holds(origins, stack->slot, stack->origin_hash))) {
            *slot = stack->slot;
            stacks->credit++;
            return true;
        }
    }
    return false;
}

/*
 * Whether to add a stack that was not found. Taking a few at random lets the frequent ones in soon, and
 * spends little on the many that never come again.
 */
MP_INLINE bool mp_frequent_stacks_admit(struct mp_frequent_stacks *stacks)
{
    if (stacks->credit <= 0) {
        stacks->credit = stacks->credit ? stacks->credit + 1 : MP_FREQUENT_CREDIT;
        return false;
    }
    int64_t credit = stacks->credit < MP_FREQUENT_CREDIT ? stacks->credit : MP_FREQUENT_CREDIT;
    stacks->credit =
        credit > MP_FREQUENT_MISS_COST ? credit - MP_FREQUENT_MISS_COST : -MP_FREQUENT_REST_WALKS;
    stacks->random = mp_hash_mix(stacks->random, 1);
    return stacks->random >> 60 == 0;
}

/* It finds a place for the words, which are as for mp_stack_words_find_change. */
void mp_frequent_stacks_add(struct mp_frequent_stacks *stacks, struct mp_frequent_stack stack,
                            const struct mp_stack_word *first, const struct mp_stack_word *end);

#endif
