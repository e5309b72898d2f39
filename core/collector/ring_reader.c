#include "core/collector/ring_reader.h"

#include <string.h>

#include "wire/futex.h"

enum { PREFETCH_WORDS = 128, MAX_STAMP_LEAD_NS = 1000000000 };

void mp_ring_reader_init(struct mp_ring_reader *reader, struct mp_process *process, struct mp_ring *ring,
                         uint32_t ring_bytes, uint32_t slot_count)
{
    *reader = (struct mp_ring_reader){
        .source.process = process, .ring = ring, .ring_bytes = ring_bytes, .slot_count = slot_count};
    reader->slots = g_new0(struct mp_origin *, slot_count);
}

void mp_ring_reader_destroy(struct mp_ring_reader *reader)
{
    g_free(reader->slots);
}

MP_INLINE uint64_t word_at(const uint64_t *word)
{
    return *(const volatile uint64_t *)word;
}

/* Each of these takes a record that has `available` words at most, and returns its words, or 0 if it is bad.
 */

static size_t read_origin(struct mp_ring_reader *reader, struct mp_origins *origins, const uint64_t *words,
                          size_t available)
{
    struct mp_origin_record record;
    memcpy(&record, words, sizeof record);
    atomic_signal_fence(memory_order_seq_cst);
    size_t length = sizeof record / 8 + record.frame_count;
    if (record.head != MP_RECORD_ORIGIN || record.slot >= reader->slot_count ||
        record.frame_count > MP_MAX_FRAMES || length > available)
        return 0;
    reader->slots[record.slot] =
        mp_origins_intern(origins, record.pool, record.flavor, words + sizeof record / 8, record.frame_count);
    return length;
}

static size_t read_note(struct mp_ring_reader *reader, struct mp_event *event, const uint64_t *words,
                        size_t available)
{
    struct mp_note_record record;
    if (available < sizeof record / 8)
        return 0;
    memcpy(&record, words, sizeof record);
    atomic_signal_fence(memory_order_seq_cst);
    size_t length = mp_note_words(record.text_bytes);
    reader->introduced |= record.kind == MP_NOTE_THREAD;
    if (record.kind >= MP_NOTE_KINDS || record.text_bytes > MP_MAX_TEXT_BYTES || length > available ||
        !reader->introduced)
        return 0;
    g_autofree char *text = g_strndup((const char *)words + sizeof record, record.text_bytes);
    event->kind = MP_RECORD_NOTE;
    event->note = g_new(struct mp_note, 1);
    event->note->kind = record.kind;
    event->note->text = g_utf8_make_valid(text, -1);
    event->note->origin = reader->slots[(uint16_t)record.values[3] % reader->slot_count];
    memcpy(event->note->values, record.values, sizeof record.values);
    return length;
}

/* Allocations and frees come in no order that a processor could predict, so this does not branch on which. */
MP_INLINE size_t read_plain(const struct mp_ring_reader *reader, struct mp_event *event, unsigned kind,
                            const uint64_t *words, size_t available)
{
    size_t has_origin = kind <= MP_RECORD_RESIZE_END, length = 2 + has_origin;
    if (MP_UNLIKELY(length > available))
        return 0;
    uint64_t value = word_at(words + 1), size_and_slot = word_at(words + length - 1) & -has_origin;
    uint32_t slot = (uint16_t)size_and_slot;
    if (MP_UNLIKELY(slot >= reader->slot_count))
        return 0;
    struct mp_origin *origin = reader->slots[slot];
    if (MP_UNLIKELY((uintptr_t)origin < has_origin) || (MP_UNLIKELY(!value) && kind != MP_RECORD_RESIZE_END))
        return 0;
    event->value = value;
    event->kind = kind;
    event->size = size_and_slot >> MP_SLOT_BITS;
    event->origin = origin;
    return length;
}

enum outcome { REACHED_BOUND, LAP_ENDED, EVENTS_REMAIN, BAD_RECORD };

/* Reads records that end by `bound`. */
static enum outcome read_lap(struct mp_ring_reader *reader, struct mp_ring_pass *pass, uint64_t last_stamp,
                             const uint64_t *bound)
{
    const uint64_t *first = reader->ring->words + (uint32_t)reader->position / 8, *words = first;
    struct mp_timebase timebase = *pass->timebase;
    struct mp_event *event = pass->next, *end = pass->end;
    enum outcome outcome = REACHED_BOUND;
    while (words < bound) {
        __builtin_prefetch(words + PREFETCH_WORDS);
        size_t available = (size_t)(bound - words), length = 0;
        uint64_t head = word_at(words), stamp = head & ~(uint64_t)MP_RECORD_KIND_MASK;
        unsigned kind = head & MP_RECORD_KIND_MASK;
        bool is_plain = kind - MP_RECORD_ALLOC <= MP_RECORD_ZONE_END - MP_RECORD_ALLOC;
        if (MP_LIKELY(is_plain) || kind == MP_RECORD_NOTE) {
            if (MP_UNLIKELY((int64_t)(stamp - last_stamp) > 0 || event == end)) {
                reader->next_stamp = stamp;
                outcome = EVENTS_REMAIN;
                break;
            }
            if (MP_UNLIKELY(!is_plain))
                length = read_note(reader, event, words, available);
            else if (MP_LIKELY(reader->introduced))
                length = read_plain(reader, event, kind, words, available);
            if (MP_LIKELY(length)) {
                event->source = &reader->source;
                event++->time_ns = mp_timebase_next(&timebase, stamp);
                words += length;
                continue;
            }
        } else if (kind == MP_RECORD_ORIGIN && available >= 2) {
            length = read_origin(reader, pass->origins, words, available);
        }
        if (!length) {
            outcome = head == MP_RECORD_LAP_END ? LAP_ENDED : BAD_RECORD;
            break;
        }
        words += length;
    }
    reader->position += (uint64_t)(words - first) * 8;
    pass->timebase->last_ns = timebase.last_ns;
    pass->next = event;
    return outcome;
}

bool mp_ring_reader_read(struct mp_ring_reader *reader, struct mp_ring_pass *pass, uint64_t last_stamp)
{
    while (reader->position != reader->written && !reader->corrupt) {
        bool last_lap = reader->position >> 32 == reader->written >> 32;
        uint32_t bound_bytes =
            last_lap ? (uint32_t)reader->written : reader->ring_bytes + MP_RING_RESERVE_BYTES;
        enum outcome outcome = read_lap(reader, pass, last_stamp, reader->ring->words + bound_bytes / 8);
        if (outcome == EVENTS_REMAIN)
            return true;
        reader->corrupt = outcome != (last_lap ? REACHED_BOUND : LAP_ENDED);
        if (!last_lap)
            reader->position = reader->written & ~(MP_RING_LAP - 1);
    }
    return false;
}

static bool is_possible(const struct mp_ring_reader *reader, uint64_t written)
{
    uint32_t laps = (uint32_t)((written >> 32) - (reader->position >> 32)), offset = (uint32_t)written;
    return offset % 8 == 0 && offset <= reader->ring_bytes + MP_RING_RESERVE_BYTES &&
           (laps == 0 ? offset >= (uint32_t)reader->position
                      : laps == 1 && offset <= (uint32_t)reader->position);
}

bool mp_ring_reader_look(struct mp_ring_reader *reader, struct mp_ring_pass *pass)
{
    /* Pairs with the release in mp_thread_publish. */
    reader->written = atomic_load_explicit(&reader->ring->written, memory_order_acquire);
    if (reader->written == reader->position)
        return false;
    reader->corrupt |= !is_possible(reader, reader->written);
    struct mp_ring_pass no_room = {.timebase = pass->timebase, .origins = pass->origins};
    if (!mp_ring_reader_read(reader, &no_room, 0))
        return false;
    /* An event from the future would never be read, and its thread would wait for ever. */
    uint64_t now = mp_stamp(pass->timebase->clock);
    reader->corrupt =
        (int64_t)(reader->next_stamp - now) > 0 &&
        mp_timebase_ns(pass->timebase, reader->next_stamp) - mp_timebase_ns(pass->timebase, now) >
            MAX_STAMP_LEAD_NS;
    return !reader->corrupt;
}

void mp_ring_reader_release(struct mp_ring_reader *reader)
{
    struct mp_ring *ring = reader->ring;
    if (reader->corrupt)
        reader->position = reader->written;
    /* Pairs with the load in the shim's find_room. Comparing also repairs an overwritten position. */
    if (ring->consumed != reader->position)
        ring->consumed = reader->position;
    /* A thread woken for a little room would only wait again. */
    uint32_t unread_bytes = (uint32_t)reader->written - (uint32_t)reader->position;
    if (reader->written >> 32 != reader->position >> 32)
        unread_bytes += reader->ring_bytes;
    if (ring->waiting && unread_bytes <= reader->ring_bytes / 2) {
        ring->waiting = 0;
        mp_futex_wake(&ring->waiting);
    }
}
