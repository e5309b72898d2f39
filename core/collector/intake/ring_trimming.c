#include "core/collector/intake/ring_trimming.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    CHECK_INTERVAL_NS = 1000000000,
    /* A thread that writes less between two checks pays for a few page faults a second. */
    IDLE_BYTES = 16 << 10,
    /* By then, what the thread wrote before it saw the new epoch has reached us. */
    ANSWER_NS = 2000000,
};

static bool is_all_read(const struct mp_ring_reader *reader)
{
    return !reader->reserve && !reader->corrupt && reader->ring->written == reader->position;
}

/* Positions in different laps are far apart. */
static bool is_worth_trimming(struct mp_ring_reader *reader)
{
    bool is_idle = reader->position - reader->position_at_idle_check < IDLE_BYTES;
    reader->position_at_idle_check = reader->position;
    return is_idle && reader->position - reader->position_at_trimming >= (uint64_t)getpagesize() &&
           is_all_read(reader);
}

static void remove_pages(const struct mp_ring *ring, size_t from_bytes, size_t to_bytes)
{
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1, words = (uintptr_t)ring->words;
    uintptr_t start = (words + from_bytes + page_mask) & ~page_mask, end = (words + to_bytes) & ~page_mask;
    if (start < end)
        madvise((void *)start, end - start, MADV_REMOVE);
}

static void trim(struct mp_ring_reader *reader)
{
    struct mp_ring *ring = reader->ring;
    size_t offset = (uint32_t)reader->position;
    size_t reach_bytes =
        MP_RING_MARGIN_BYTES - (ring->has_long_texts ? 0 : MP_MAX_TEXT_BYTES - MP_SHORT_TEXT_BYTES);
    /* A thread at the end may have begun its next lap without having published anything. */
    remove_pages(ring, offset >= reader->ring_bytes ? reach_bytes : 0, offset);
    remove_pages(ring, offset + reach_bytes, reader->ring_bytes + MP_RING_MARGIN_BYTES);
    reader->position_at_trimming = reader->position;
}

static void trim_unless_refused(struct mp_ring_reader *reader)
{
    uint32_t asked = MP_TRIMMING_ASKED;
    if (reader->ring->trimming != asked ||
        !atomic_compare_exchange_strong(&reader->ring->trimming, &asked, MP_TRIMMING_UNDER_WAY))
        return;
    if (is_all_read(reader))
        trim(reader);
    reader->ring->trimming = MP_NOT_TRIMMING;
}

void mp_ring_trimming_poll(struct mp_ring_trimming *trimming, const GPtrArray *readers,
                           struct mp_control *control)
{
    if (mp_monotonic_ns() < trimming->due_ns)
        return;
    bool has_asked = trimming->has_asked;
    trimming->has_asked = false;
    for (guint i = 0; i < readers->len; i++) {
        struct mp_ring_reader *reader = readers->pdata[i];
        if (has_asked) {
            trim_unless_refused(reader);
        } else if (is_worth_trimming(reader)) {
            reader->ring->trimming = MP_TRIMMING_ASKED;
            trimming->has_asked = true;
        }
    }
    if (trimming->has_asked)
        control->epoch++;
    trimming->due_ns = mp_monotonic_ns() + (trimming->has_asked ? ANSWER_NS : CHECK_INTERVAL_NS);
}
