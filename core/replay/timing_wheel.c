#include "core/replay/timing_wheel.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 1024,
    FIRST_ENTRIES = 8,
    KEPT_ENTRIES = 512, /* a larger list gives its memory back when it is emptied */
    SORTED_BITS = 11,   /* in one pass */
};

void mp_timing_wheel_init(struct mp_timing_wheel *wheel)
{
    *wheel = (struct mp_timing_wheel){
        .least_key = UINT64_MAX,
        .capacity = FIRST_CAPACITY,
        .spare_slots = g_new(size_t, FIRST_CAPACITY),
        .next_slot = 1,
    };
}

void mp_timing_wheel_clear(struct mp_timing_wheel *wheel)
{
    for (int level = 0; level < MP_WHEEL_LEVELS; level++) {
        for (int digit = 0; digit < MP_WHEEL_LISTS; digit++)
            g_free(wheel->lists[level][digit].entries);
    }
    g_free(wheel->taken.entries);
    g_free(wheel->sorted.entries);
    g_free(wheel->spare_slots);
}

static inline void make_room(struct mp_wheel_list *list, size_t count)
{
    if (G_UNLIKELY(count > list->capacity)) {
        list->capacity = MAX(2 * count, FIRST_ENTRIES);
        list->entries = g_renew(struct mp_wheel_entry, list->entries, list->capacity);
    }
}

static inline void add_entry(struct mp_timing_wheel *wheel, struct mp_wheel_entry entry)
{
    uint64_t key = MAX(entry.key, wheel->clock);
    unsigned level = (63U - __builtin_clzll((key ^ wheel->clock) | 1)) / MP_WHEEL_DIGIT_BITS;
    unsigned digit = (key >> level * MP_WHEEL_DIGIT_BITS) % MP_WHEEL_LISTS;
    struct mp_wheel_list *list = &wheel->lists[level][digit];
    make_room(list, list->count + 1);
    list->entries[list->count++] = entry;
    wheel->used_lists[level] |= 1ULL << digit;
    wheel->used_levels |= 1ULL << level;
}

size_t mp_timing_wheel_push(struct mp_timing_wheel *wheel, uint64_t key)
{
    size_t slot = wheel->spare_count ? wheel->spare_slots[--wheel->spare_count] : wheel->next_slot++;
    if (G_UNLIKELY(slot == wheel->capacity)) {
        wheel->capacity *= 2;
        wheel->spare_slots = g_renew(size_t, wheel->spare_slots, wheel->capacity);
    }
    wheel->least_key = MIN(wheel->least_key, key);
    add_entry(wheel, (struct mp_wheel_entry){key, slot});
    return slot;
}

static inline void empty_list(struct mp_timing_wheel *wheel, unsigned level, unsigned digit)
{
    struct mp_wheel_list *list = &wheel->lists[level][digit];
    list->count = 0;
    if (G_UNLIKELY(list->capacity > KEPT_ENTRIES)) {
        g_free(list->entries);
        *list = (struct mp_wheel_list){0};
    }
    wheel->used_lists[level] ^= 1ULL << digit;
    wheel->used_levels ^= (uint64_t)(wheel->used_lists[level] == 0) << level;
}

static uint64_t start_of(const struct mp_timing_wheel *wheel, unsigned level, unsigned digit)
{
    unsigned shift = level * MP_WHEEL_DIGIT_BITS;
    return ((wheel->clock >> shift & -(uint64_t)MP_WHEEL_LISTS) | digit) << shift;
}

/* With the clock at the start of a list, its entries spread over the levels below. */
static void spread_list(struct mp_timing_wheel *wheel, unsigned level, unsigned digit)
{
    const struct mp_wheel_list list = wheel->lists[level][digit];
    for (size_t i = 0; i < list.count; i++)
        add_entry(wheel, list.entries[i]);
    empty_list(wheel, level, digit);
}

size_t mp_timing_wheel_pop(struct mp_timing_wheel *wheel, uint64_t limit, uint64_t *key)
{
    while (wheel->used_levels) {
        unsigned level = __builtin_ctzll(wheel->used_levels);
        unsigned digit = __builtin_ctzll(wheel->used_lists[level]);
        struct mp_wheel_list *list = &wheel->lists[level][digit];
        if (level == 0 || list->count == 1) {
            struct mp_wheel_entry least = list->entries[list->count - 1];
            wheel->least_key = *key = least.key;
            if (least.key >= limit)
                return 0;
            if (--list->count == 0)
                empty_list(wheel, level, digit);
            return wheel->spare_slots[wheel->spare_count++] = least.slot;
        }
        uint64_t start = start_of(wheel, level, digit);
        wheel->least_key = start;
        if (start >= limit)
            return 0;
        wheel->clock = start;
        spread_list(wheel, level, digit);
    }
    wheel->least_key = UINT64_MAX;
    return 0;
}

/* One pass of a radix sort, by that many bits of each key's distance from `least`. */
static void sort_by_digit(const struct mp_wheel_list *from, struct mp_wheel_entry *restrict to,
                          uint64_t least, unsigned shift, unsigned bits)
{
    size_t starts[1 << SORTED_BITS], mask = (1U << bits) - 1, count = from->count;
    const struct mp_wheel_entry *entries = from->entries;
    memset(starts, 0, sizeof *starts << bits);
    for (size_t i = 0; i < count; i++)
        starts[(entries[i].key - least) >> shift & mask]++;
    for (size_t digit = 0, start = 0; digit <= mask; digit++) {
        size_t length = starts[digit];
        starts[digit] = start;
        start += length;
    }
    for (size_t i = 0; i < count; i++)
        to[starts[(entries[i].key - least) >> shift & mask]++] = entries[i];
}

static void sort_taken(struct mp_timing_wheel *wheel)
{
    uint64_t least = UINT64_MAX, most = 0;
    size_t count = wheel->taken.count;
    for (const struct mp_wheel_entry *entry = wheel->taken.entries; count > 0; count--, entry++) {
        least = MIN(least, entry->key);
        most = MAX(most, entry->key);
    }
    if (least >= most)
        return;
    unsigned bits = 64 - __builtin_clzll(most - least), passes = (bits - 1) / SORTED_BITS + 1;
    unsigned digit_bits = (bits - 1) / passes + 1;
    for (unsigned shift = 0; shift < bits; shift += digit_bits) {
        struct mp_wheel_list from = wheel->taken;
        make_room(&wheel->sorted, wheel->sorted.count = from.count);
        sort_by_digit(&from, wheel->sorted.entries, least, shift, digit_bits);
        wheel->taken = wheel->sorted;
        wheel->sorted = from;
    }
}

static void take_list(struct mp_timing_wheel *wheel, unsigned level, unsigned digit)
{
    const struct mp_wheel_list list = wheel->lists[level][digit];
    make_room(&wheel->taken, wheel->taken.count + list.count);
    memcpy(wheel->taken.entries + wheel->taken.count, list.entries, list.count * sizeof *list.entries);
    wheel->taken.count += list.count;
    size_t *spare = wheel->spare_slots + wheel->spare_count;
    for (size_t i = 0; i < list.count; i++)
        spare[i] = list.entries[i].slot;
    wheel->spare_count += list.count;
    empty_list(wheel, level, digit);
}

const struct mp_wheel_list *mp_timing_wheel_take(struct mp_timing_wheel *wheel, uint64_t limit)
{
    wheel->taken.count = 0;
    while (wheel->used_levels) {
        unsigned level = __builtin_ctzll(wheel->used_levels);
        unsigned digit = __builtin_ctzll(wheel->used_lists[level]);
        uint64_t start = start_of(wheel, level, digit);
        if (start >= limit)
            break;
        wheel->clock = start;
        if ((limit - start) >> level * MP_WHEEL_DIGIT_BITS)
            take_list(wheel, level, digit);
        else
            spread_list(wheel, level, digit);
    }
    sort_taken(wheel);
    return &wheel->taken;
}
