#include "preload/unwinding/frequent_stacks.h"

void mp_frequent_stacks_init(struct mp_frequent_stacks *stacks, void *room, size_t room_bytes)
{
    stacks->words = room;
    size_t room_words = room_bytes / sizeof *stacks->words;
    stacks->max_words = room_words < UINT16_MAX ? (uint32_t)room_words : UINT16_MAX;
}

void mp_frequent_stacks_clear(struct mp_frequent_stacks *stacks)
{
    if (stacks->word_count)
        memset(stacks->sets, 0, sizeof stacks->sets);
    stacks->word_count = 0;
}

static struct mp_frequent_stack *choose_way(struct mp_frequent_stacks *stacks, uint64_t start)
{
    struct mp_frequent_stack *set = stacks->sets[start >> (64 - MP_FREQUENT_SET_BITS)];
    for (size_t way = 0; way < MP_FREQUENT_WAYS; way++)
        if (!set[way].start)
            return &set[way];
    return &set[(stacks->random >> 32) % MP_FREQUENT_WAYS];
}

void mp_frequent_stacks_add(struct mp_frequent_stacks *stacks, struct mp_frequent_stack stack,
                            const struct mp_stack_word *first, const struct mp_stack_word *end)
{
    uint32_t count = (uint32_t)(end - first + MP_WORDS_AT_ONCE - 1) / MP_WORDS_AT_ONCE * MP_WORDS_AT_ONCE;
    if (!count || count > stacks->max_words)
        return;
    if (stacks->word_count + count > stacks->max_words)
        mp_frequent_stacks_clear(stacks);
    memcpy(stacks->words + stacks->word_count, end - count, count * sizeof *end);
    stack.first_word = (uint16_t)stacks->word_count;
    stacks->word_count += count;
    stack.end_word = (uint16_t)stacks->word_count;
    *choose_way(stacks, stack.start) = stack;
}
