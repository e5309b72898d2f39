/*
 * usage: merge_rings RINGS MEAN_STREAK EVENTS. Deals numbered events out to rings at random, as that many
 * cores would, and merges them. Prints how many came out in order, and the nanoseconds that each took.
 */
#include <stdio.h>

#include "core/collector/intake/intake.h"

enum { RING_BYTES = 64 << 10, MOST_RECORD_BYTES = 24 };

struct written_ring {
    struct mp_ring_reader reader;
    uint64_t position;
};

static uint64_t ordered_count, last_ns;

static void count_ordered(void *unused G_GNUC_UNUSED, const struct mp_event *events, size_t count)
{
    for (const struct mp_event *event = events; event != events + count; last_ns = event++->time_ns)
        ordered_count += event->value == ordered_count + 1 && event->time_ns > last_ns;
}

/* False if the ring is full. */
static bool write_event(struct written_ring *to, uint64_t head, uint64_t number)
{
    struct mp_ring *ring = to->reader.ring;
    if ((uint32_t)to->position >= RING_BYTES) {
        if (ring->consumed >> 32 != to->position >> 32)
            return false;
        ring->words[(uint32_t)to->position / 8] = MP_RECORD_LAP_END;
        to->position = (to->position | UINT32_MAX) + 1;
    }
    if (ring->consumed >> 32 != to->position >> 32 &&
        (uint32_t)to->position + MOST_RECORD_BYTES >= (uint32_t)ring->consumed)
        return false;
    size_t bytes = (head & MP_RECORD_KIND_MASK) == MP_RECORD_FREE ? 16 : MOST_RECORD_BYTES;
    memcpy(ring->words + (uint32_t)to->position / 8, (uint64_t[]){head, number, 0}, bytes);
    ring->written = to->position += bytes;
    return true;
}

static struct written_ring *add_rings(struct mp_intake *intake, int count)
{
    static struct mp_origin origin;
    struct written_ring *rings = g_new0(struct written_ring, count);
    for (int i = 0; i < count; i++) {
        struct mp_ring *ring = g_aligned_alloc0(1, mp_ring_stride(RING_BYTES), alignof(struct mp_ring));
        mp_ring_reader_init(&rings[i].reader, NULL, ring, RING_BYTES, 1);
        rings[i].reader.introduced = true;
        rings[i].reader.slots[0] = &origin;
        mp_intake_add(intake, &rings[i].reader);
    }
    return rings;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    int ring_count = (int)g_ascii_strtoll(argv[1], NULL, 10),
        streak = (int)g_ascii_strtoll(argv[2], NULL, 10);
    uint64_t event_count = g_ascii_strtoull(argv[3], NULL, 10), merging_ns = 0;
    if (ring_count < 1)
        return 2;
    struct mp_timebase timebase;
    mp_timebase_init(&timebase);
    struct mp_intake *intake = mp_intake_new(&timebase, NULL, count_ordered, NULL);
    struct written_ring *rings = add_rings(intake, ring_count), *ring = rings;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t stamp = mp_timebase_now(&timebase) - (event_count << MP_STAMP_SHIFT);
    for (uint64_t number = 1; number <= event_count;) {
        for (; number <= event_count; number++) {
            uint64_t kind = g_rand_boolean(random) ? MP_RECORD_ALLOC : MP_RECORD_FREE;
            if (!write_event(ring, stamp + (number << MP_STAMP_SHIFT) + kind, number))
                break;
            if (g_rand_int_range(random, 0, streak) == 0)
                ring = rings + g_rand_int_range(random, 0, ring_count);
        }
        merging_ns -= mp_monotonic_ns();
        mp_intake_pass(intake);
        merging_ns += mp_monotonic_ns();
    }
    printf("%" G_GUINT64_FORMAT " %.1f\n", ordered_count, (double)merging_ns / (double)event_count);
    return 0;
}
