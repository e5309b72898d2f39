/*
 * A priority queue for keys that only move forward, whose cost does not grow with the number that wait. It
 * holds numbered slots; the caller keeps what they stand for in an array of `capacity` elements.
 */
#ifndef MP_REPLAY_TIMING_WHEEL_H
#define MP_REPLAY_TIMING_WHEEL_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { MP_WHEEL_DIGIT_BITS = 6, MP_WHEEL_LISTS = 1 << MP_WHEEL_DIGIT_BITS };
enum { MP_WHEEL_LEVELS = 64 / MP_WHEEL_DIGIT_BITS + 1 };

struct mp_wheel_entry {
    uint64_t key;
    size_t slot;
};

/* An array, since following links through a large queue would miss the cache at each step. */
struct mp_wheel_list {
    struct mp_wheel_entry *entries;
    size_t count, capacity;
};

/*
 * An entry lies on the level of the highest digit in which its key differs from the clock, in the list for
 * that digit. So the first list of the lowest level in use holds the least key.
 */
struct mp_timing_wheel {
    uint64_t least_key; /* none that waits is less */
    size_t capacity;

    uint64_t clock;
    uint64_t used_levels, used_lists[MP_WHEEL_LEVELS]; /* a bit for each */
    struct mp_wheel_list lists[MP_WHEEL_LEVELS][MP_WHEEL_LISTS];
    struct mp_wheel_list taken, sorted;
    size_t *spare_slots;
    size_t spare_count, next_slot;
};

void mp_timing_wheel_init(struct mp_timing_wheel *wheel);
void mp_timing_wheel_clear(struct mp_timing_wheel *wheel);

/* Gives a slot, which is never 0, and may raise the capacity. A key that has passed is due at once. */
size_t mp_timing_wheel_push(struct mp_timing_wheel *wheel, uint64_t key);

/* Takes the least key, if it is below `limit`, and gives its slot, which the next push may reuse; or 0. */
size_t mp_timing_wheel_pop(struct mp_timing_wheel *wheel, uint64_t limit, uint64_t *key);

/* Takes all keys below `limit` at once, which costs less. They are in order, and equal ones as they came. */
const struct mp_wheel_list *mp_timing_wheel_take(struct mp_timing_wheel *wheel, uint64_t limit);

#endif
