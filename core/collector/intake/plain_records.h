/* Decodes the records of fixed length, which are nearly all. It is inline for the loops that merge rings. */
#ifndef MP_INTAKE_PLAIN_RECORDS_H
#define MP_INTAKE_PLAIN_RECORDS_H

#include "core/collector/intake/ring_reader.h"

enum { MP_PLAIN_PREFETCH_WORDS = 128, MP_PLAIN_MOST_WORDS = 3 };

MP_INLINE uint64_t mp_word_at(const uint64_t *word)
{
    return *(const volatile uint64_t *)word;
}

/*
 * Rewriting a word takes its cache line away from the program's core. Left with a shared copy, some
 * processors ignore the shim's prefetch on the next lap, and an event then costs the program half as much
 * again.
 */
MP_INLINE void mp_take_line(const uint64_t *word)
{
    *(volatile uint64_t *)word = mp_word_at(word);
}

/* A record's head is its first word. */
MP_INLINE bool mp_head_is_plain(uint64_t head)
{
    return ((head - MP_RECORD_ALLOC) & MP_RECORD_KIND_MASK) <= MP_RECORD_HOOKED_FREE - MP_RECORD_ALLOC;
}

MP_INLINE uint64_t mp_head_stamp(uint64_t head)
{
    return head & ~(uint64_t)MP_RECORD_KIND_MASK;
}

/* What decoding needs of a reader, as a copy that the compiler can keep in registers. */
struct mp_plain_source {
    struct mp_event_source *source;
    struct mp_origin *const *slots;
    uint64_t slot_count;
};

MP_INLINE struct mp_plain_source mp_plain_source(struct mp_ring_reader *reader)
{
    return (struct mp_plain_source){&reader->source, reader->slots,
                                    reader->introduced ? reader->slot_count : 0};
}

/*
 * Fills in the event, but for mp_plain_find_origin, and returns the record's words, or 0 unless it is plain,
 * good and stamped by `last_stamp`. Allocations and frees come in no order that a processor could predict, so
 * it does not branch on which.
 */
MP_INLINE size_t mp_plain_decode(struct mp_plain_source from, const uint64_t *words, uint64_t last_stamp,
                                 struct mp_timebase *timebase, struct mp_event *event, bool only_zones)
{
    __builtin_prefetch(words + MP_PLAIN_PREFETCH_WORDS);
    uint64_t head = mp_word_at(words), kind = head & MP_RECORD_KIND_MASK, value = mp_word_at(words + 1);
    uint64_t has_origin = !only_zones && kind <= MP_RECORD_FREE_WITH_STACK,
             size_and_slot = mp_word_at(words + 2) & -has_origin;
    uint64_t slot = size_and_slot & MP_SLOT_MASK;
    if (MP_UNLIKELY(only_zones ? !mp_is_zone_record(kind) : !mp_head_is_plain(head)) ||
        MP_UNLIKELY((int64_t)(mp_head_stamp(head) - last_stamp) > 0) ||
        MP_UNLIKELY(slot >= from.slot_count) || (MP_UNLIKELY(!value) && kind != MP_RECORD_RESIZE_END))
        return 0;
    *event = (struct mp_event){.time_ns = mp_timebase_next(timebase, mp_head_stamp(head)),
                               .kind = kind,
                               .size = size_and_slot >> MP_SLOT_BITS,
                               .source = from.source,
                               .value = value,
                               .origin_slot = from.slots + slot};
    mp_take_line(words);
    return 2 + has_origin;
}

/* False if the event needs an origin, and the ring has not sent one for that slot. */
MP_INLINE bool mp_plain_find_origin(struct mp_event *event)
{
    event->origin = *event->origin_slot;
    return MP_LIKELY((uintptr_t)event->origin >= (event->kind <= MP_RECORD_FREE_WITH_STACK));
}

/* Where the records of the reader's lap end, at the latest. */
MP_INLINE uint32_t mp_ring_reader_bound_bytes(const struct mp_ring_reader *reader)
{
    bool is_last_lap = reader->position >> 32 == reader->written >> 32;
    return is_last_lap ? (uint32_t)reader->written : reader->ring_bytes + MP_RING_MARGIN_BYTES;
}

/*
 * Reads one event, and updates next_stamp. False if it takes mp_ring_reader_read, which must then follow: the
 * event may have been read or not.
 */
MP_INLINE bool mp_plain_read_one(struct mp_ring_reader *reader, struct mp_ring_pass *pass)
{
    uint32_t offset = (uint32_t)reader->position;
    if (MP_UNLIKELY(offset + 8 * MP_PLAIN_MOST_WORDS >= mp_ring_reader_bound_bytes(reader)))
        return false;
    const uint64_t *words = reader->ring->words + offset / 8;
    size_t length = mp_plain_decode(mp_plain_source(reader), words, reader->next_stamp, pass->timebase,
                                    pass->next, false);
    uint64_t next_head = mp_word_at(words + length);
    if (MP_UNLIKELY(!length) || !mp_plain_find_origin(pass->next))
        return false;
    pass->next++;
    reader->position += length * 8;
    if (MP_UNLIKELY(!mp_head_is_plain(next_head)))
        return false;
    reader->next_stamp = mp_head_stamp(next_head);
    return true;
}

#endif
