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

/* Lists link by slot, and end with 0. */
struct mp_wheel_slot {
    uint64_t key;
    size_t next;
};

/*
 * A slot lies on the level of the highest digit in which its key differs from the clock, in the list for that
 * digit. So the first list of the lowest level in use holds the least key.
 */
struct mp_timing_wheel {
    uint64_t least_key; /* none that waits is less */
    size_t capacity;

    /* The caller may name its array here. Then an element is fetched into the cache as its key comes near. */
    const void *elements;
    size_t element_bytes;

    uint64_t clock;
    uint64_t used_levels, used_lists[MP_WHEEL_LEVELS]; /* a bit for each */
    size_t lists[MP_WHEEL_LEVELS][MP_WHEEL_LISTS];
    struct mp_wheel_slot *slots;
    size_t spare_list, count;
};

void mp_timing_wheel_init(struct mp_timing_wheel *wheel);
void mp_timing_wheel_clear(struct mp_timing_wheel *wheel);

/* Gives a slot, which is never 0, and may raise the capacity. A key that has passed is due at once. */
size_t mp_timing_wheel_push(struct mp_timing_wheel *wheel, uint64_t key);

/* Gives the slot of the least key and that key, if it is below `limit`, or else 0. The next push may reuse
 * it. */
size_t mp_timing_wheel_pop(struct mp_timing_wheel *wheel, uint64_t limit, uint64_t *key);

#endif
