#include "core/replay/timing_wheel.h"

enum {
    FIRST_CAPACITY = 1024,
    SOON_LEVEL = 2, /* what leaves this level is soon due */
};

void mp_timing_wheel_init(struct mp_timing_wheel *wheel)
{
    *wheel = (struct mp_timing_wheel){
        .least_key = UINT64_MAX,
        .capacity = FIRST_CAPACITY,
        .slots = g_new(struct mp_wheel_slot, FIRST_CAPACITY),
        .count = 1,
    };
}

void mp_timing_wheel_clear(struct mp_timing_wheel *wheel)
{
    g_free(wheel->slots);
}

static inline void link_slot(struct mp_timing_wheel *wheel, size_t index)
{
    struct mp_wheel_slot *slot = &wheel->slots[index];
    uint64_t key = MAX(slot->key, wheel->clock);
    unsigned level = (63U - __builtin_clzll((key ^ wheel->clock) | 1)) / MP_WHEEL_DIGIT_BITS;
    unsigned digit = (key >> level * MP_WHEEL_DIGIT_BITS) % MP_WHEEL_LISTS;
    slot->next = wheel->lists[level][digit];
    wheel->lists[level][digit] = index;
    wheel->used_lists[level] |= 1ULL << digit;
    wheel->used_levels |= 1ULL << level;
}

size_t mp_timing_wheel_push(struct mp_timing_wheel *wheel, uint64_t key)
{
    size_t index = wheel->spare_list;
    if (index) {
        wheel->spare_list = wheel->slots[index].next;
    } else {
        if (wheel->count == wheel->capacity) {
            wheel->capacity *= 2;
            wheel->slots = g_renew(struct mp_wheel_slot, wheel->slots, wheel->capacity);
        }
        index = wheel->count++;
    }
    wheel->slots[index].key = key;
    wheel->least_key = MIN(wheel->least_key, key);
    link_slot(wheel, index);
    return index;
}

static void empty_list(struct mp_timing_wheel *wheel, unsigned level, unsigned digit)
{
    wheel->lists[level][digit] = 0;
    wheel->used_lists[level] ^= 1ULL << digit;
    wheel->used_levels ^= (uint64_t)(wheel->used_lists[level] == 0) << level;
}

size_t mp_timing_wheel_pop(struct mp_timing_wheel *wheel, uint64_t limit, uint64_t *key)
{
    while (wheel->used_levels) {
        unsigned level = __builtin_ctzll(wheel->used_levels), shift = level * MP_WHEEL_DIGIT_BITS;
        unsigned digit = __builtin_ctzll(wheel->used_lists[level]);
        size_t index = wheel->lists[level][digit];
        struct mp_wheel_slot *first = &wheel->slots[index];
        if (level == 0 || !first->next) {
            wheel->least_key = *key = first->key;
            if (first->key >= limit)
                return 0;
            wheel->lists[level][digit] = first->next;
            if (!first->next)
                empty_list(wheel, level, digit);
            first->next = wheel->spare_list;
            wheel->spare_list = index;
            return index;
        }

        /* With the clock at the start of this list, its slots spread over the levels below. */
        uint64_t start = ((wheel->clock >> shift & -(uint64_t)MP_WHEEL_LISTS) | digit) << shift;
        wheel->least_key = start;
        if (start >= limit)
            return 0;
        wheel->clock = start;
        empty_list(wheel, level, digit);
        for (size_t next; index; index = next) {
            next = wheel->slots[index].next;
            link_slot(wheel, index);
            if (level <= SOON_LEVEL && wheel->elements) {
                const char *element = (const char *)wheel->elements + index * wheel->element_bytes;
                __builtin_prefetch(element);
                __builtin_prefetch(element + wheel->element_bytes - 1);
            }
        }
    }
    wheel->least_key = UINT64_MAX;
    return 0;
}
