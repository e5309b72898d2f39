#include "core/replay/timing_wheel.h"

enum {
    FIRST_CAPACITY = 1024,
    FIRST_ENTRIES = 8,
    KEPT_ENTRIES = 512, /* a larger list gives its memory back when it is emptied */
    FETCHED_ENTRIES =
        256, /* those of a list as short as this are soon due, and their elements fit the cache */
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
    g_free(wheel->spare_slots);
}

static inline void add_entry(struct mp_timing_wheel *wheel, struct mp_wheel_entry entry)
{
    uint64_t key = MAX(entry.key, wheel->clock);
    unsigned level = (63U - __builtin_clzll((key ^ wheel->clock) | 1)) / MP_WHEEL_DIGIT_BITS;
    unsigned digit = (key >> level * MP_WHEEL_DIGIT_BITS) % MP_WHEEL_LISTS;
    struct mp_wheel_list *list = &wheel->lists[level][digit];
    if (G_UNLIKELY(list->count == list->capacity)) {
        list->capacity = MAX(2 * list->capacity, FIRST_ENTRIES);
        list->entries = g_renew(struct mp_wheel_entry, list->entries, list->capacity);
    }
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

/* With the clock at the start of a list, its entries spread over the levels below. */
static void spread_list(struct mp_timing_wheel *wheel, unsigned level, unsigned digit)
{
    const struct mp_wheel_list list = wheel->lists[level][digit];
    bool fetches = wheel->elements && list.count <= FETCHED_ENTRIES;
    for (size_t i = 0; i < list.count; i++) {
        add_entry(wheel, list.entries[i]);
        if (fetches) {
            const char *element = (const char *)wheel->elements + list.entries[i].slot * wheel->element_bytes;
            __builtin_prefetch(element);
            __builtin_prefetch(element + wheel->element_bytes - 1);
        }
    }
    empty_list(wheel, level, digit);
}

size_t mp_timing_wheel_pop(struct mp_timing_wheel *wheel, uint64_t limit, uint64_t *key)
{
    while (wheel->used_levels) {
        unsigned level = __builtin_ctzll(wheel->used_levels), shift = level * MP_WHEEL_DIGIT_BITS;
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
        uint64_t start = ((wheel->clock >> shift & -(uint64_t)MP_WHEEL_LISTS) | digit) << shift;
        wheel->least_key = start;
        if (start >= limit)
            return 0;
        wheel->clock = start;
        spread_list(wheel, level, digit);
    }
    wheel->least_key = UINT64_MAX;
    return 0;
}
