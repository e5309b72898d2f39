#include "core/collector/intake/ring_reader.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/collector/intake/plain_records.h"
#include "core/store/hot.h"
#include "wire/futex.h"

enum { MAX_STAMP_LEAD_NS = 1000000000, CACHED_ORIGINS = 20000 };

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
    g_clear_pointer(&reader->reserve, mp_segment_unref);
}

static struct mp_note *new_note(const char *text, size_t text_bytes)
{
    struct mp_note *note = g_malloc(sizeof *note + text_bytes + 1);
    note->text[text_bytes] = '\0';
    if (!text_bytes || g_utf8_validate(memcpy(note->text, text, text_bytes), -1, NULL))
        return note;
    g_autofree char *valid = g_utf8_make_valid(note->text, -1);
    g_free(note);
    return new_note(valid, strlen(valid));
}

static uint64_t with_known_module(const struct mp_ring_reader *reader, uint64_t frame)
{
    uint64_t module = frame >> MP_MODULE_SHIFT;
    if (MP_LIKELY(module < MP_FIRST_LATE_MODULE_ID) || !reader->owner)
        return frame;
    uint64_t known =
        reader->owner->open_late_module(reader->owner, (uint32_t)module - MP_FIRST_LATE_MODULE_ID);
    return frame ^ (module ^ known) << MP_MODULE_SHIFT;
}

/*
 * Each of these takes a record that has `available` words at most, and returns its words, or 0 if it is bad.
 */

static size_t read_origin(struct mp_ring_reader *reader, struct mp_origins *origins, const uint64_t *words,
                          size_t available)
{
    struct mp_origin_record record;
    memcpy(&record, words, sizeof record);
    atomic_signal_fence(memory_order_seq_cst);
    size_t length = sizeof record / 8 + record.frame_count;
    if (record.kind != MP_RECORD_ORIGIN || record.slot >= reader->slot_count ||
        record.kept_count + record.frame_count > MP_MAX_FRAMES || length > available)
        return 0;
    reader->last_stack[0] = record.end == MP_STACK_WHOLE ? MP_STACK_ROOT : MP_STACK_CUT;
    uint32_t *stack = &reader->last_stack[record.kept_count];
    for (const uint64_t *word = words + length; word != words + sizeof record / 8; stack++) {
        uint64_t frame = with_known_module(reader, mp_word_at(--word));
        stack[1] = frame == MP_NO_FRAME ? *stack : mp_origins_stack(origins, *stack, &frame, 1);
    }
    reader->origin_count++;
    reader->slots[record.slot] = mp_origins_find(origins, *stack, record.pool, record.entry);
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
    event->kind = MP_RECORD_NOTE;
    event->source = &reader->source;
    event->note = new_note((const char *)words + sizeof record, record.text_bytes);
    event->note->kind = record.kind;
    event->note->origin = reader->slots[MIN(record.values[3] & MP_SLOT_MASK, reader->slot_count - 1)];
    memcpy(event->note->values, record.values, sizeof record.values);
    return length;
}

/*
 * Reads plain records for as long as they are good and due, and returns their words, or 0 if it met a bad
 * one. The last may reach past `bound`, into memory that exists.
 */
MP_HOT static size_t read_plain(struct mp_ring_reader *reader, struct mp_ring_pass *pass, uint64_t last_stamp,
                                const uint64_t *words, const uint64_t *bound)
{
    struct mp_timebase timebase = *pass->timebase;
    const struct mp_plain_source source = mp_plain_source(reader);
    struct mp_event *event = pass->next;
    const uint64_t *start = words;
    /* No record is shorter than two words, so this leaves room for them all. */
    bound = MIN(bound, words + 2 * (pass->end - event));
    /* In a run of zones, finding the next record need not wait for this one's kind. */
    for (; words < bound && mp_plain_decode(source, words, last_stamp, &timebase, event, true); event++)
        words += 2;
    /* With very many origins the slots miss the cache. Those misses overlap only in a short loop. */
    struct mp_event *first = event;
    bool finds_later = reader->origin_count > CACHED_ORIGINS;
    for (size_t length;
         words < bound && (length = mp_plain_decode(source, words, last_stamp, &timebase, event, false)) &&
         (finds_later || mp_plain_find_origin(event));
         event++)
        words += length;
    pass->timebase->last_ns = timebase.last_ns;
    struct mp_event *found = finds_later ? first : event;
    while (found != event && mp_plain_find_origin(found))
        found++;
    pass->next = found;
    return found == event ? (size_t)(words - start) : 0;
}

enum outcome { GO_ON, REACHED_BOUND, LAP_ENDED, EVENTS_REMAIN, BAD_RECORD };

/* Reads at least one record, or says why not. */
static enum outcome read_some(struct mp_ring_reader *reader, struct mp_ring_pass *pass, uint64_t last_stamp,
                              const uint64_t *bound)
{
    const uint64_t *words = reader->ring->words + (uint32_t)reader->position / 8;
    if (words >= bound)
        return words == bound ? REACHED_BOUND : BAD_RECORD;
    size_t available = (size_t)(bound - words), length = 0;
    uint64_t head = mp_word_at(words), kind = head & MP_RECORD_KIND_MASK;
    if (kind == MP_RECORD_LAP_END || available < 2)
        return head == MP_RECORD_LAP_END ? LAP_ENDED : BAD_RECORD;
    if (kind == MP_RECORD_ORIGIN) {
        length = read_origin(reader, pass->origins, words, available);
    } else if ((int64_t)(mp_head_stamp(head) - last_stamp) > 0 || pass->next == pass->end) {
        reader->next_stamp = mp_head_stamp(head);
        return EVENTS_REMAIN;
    } else if (kind != MP_RECORD_NOTE) {
        length = read_plain(reader, pass, last_stamp, words, bound);
    } else if ((length = read_note(reader, pass->next, words, available))) {
        mp_take_line(words);
        mp_take_line(words + length - 1);
        pass->next++->time_ns = mp_timebase_next(pass->timebase, mp_head_stamp(head));
    }
    reader->position += length * 8;
    return length ? GO_ON : BAD_RECORD;
}

static bool is_possible(const struct mp_ring_reader *reader, uint64_t written)
{
    uint32_t laps = (uint32_t)((written >> 32) - (reader->position >> 32)), offset = (uint32_t)written;
    return offset % 8 == 0 && offset <= reader->ring_bytes + MP_RING_MARGIN_BYTES &&
           (laps == 0 ? offset >= (uint32_t)reader->position
                      : laps == 1 && offset <= (uint32_t)reader->position);
}

static void load_written(struct mp_ring_reader *reader)
{
    /* Pairs with the release in mp_thread_publish. */
    reader->written = atomic_load_explicit(&reader->ring->written, memory_order_acquire);
    reader->corrupt |= reader->written != reader->position && !is_possible(reader, reader->written);
}

/* Goes on to the ring that the thread has moved to, if all of this one has been read. */
static bool follow_successor(struct mp_ring_reader *reader)
{
    struct mp_ring *ring = reader->ring;
    uint32_t successor = ring->successor;
    if (MP_LIKELY(!successor) || ring->written != reader->position || !reader->owner)
        return false;
    struct mp_segment *next = reader->owner->take_reserve(reader->owner, successor);
    if (!next && !(reader->reserve && successor == MP_RING_HOME))
        return false;
    if (reader->reserve) {
        mp_segment_unref(reader->reserve);
    } else {
        reader->home.ring = ring;
        ring->consumed = reader->home.position = reader->position;
        reader->home.ring_bytes = reader->ring_bytes;
        /* Lets mp_reserve_try_to_leave bring the thread back. */
        ring->successor = 0;
    }
    reader->reserve = next;
    reader->ring = next ? next->contents : reader->home.ring;
    reader->ring_bytes = next ? MP_RESERVE_RING_BYTES : reader->home.ring_bytes;
    reader->position = next ? 0 : reader->home.position;
    load_written(reader);
    return true;
}

static bool has_unread(struct mp_ring_reader *reader)
{
    while (reader->position == reader->written)
        if (!follow_successor(reader))
            return false;
    return !reader->corrupt;
}

bool mp_ring_reader_read(struct mp_ring_reader *reader, struct mp_ring_pass *pass, uint64_t last_stamp)
{
    while (has_unread(reader)) {
        bool last_lap = reader->position >> 32 == reader->written >> 32;
        uint32_t bound_bytes = mp_ring_reader_bound_bytes(reader);
        enum outcome outcome = GO_ON;
        while (outcome == GO_ON)
            outcome = read_some(reader, pass, last_stamp, reader->ring->words + bound_bytes / 8);
        if (outcome == EVENTS_REMAIN)
            return true;
        reader->corrupt = outcome != (last_lap ? REACHED_BOUND : LAP_ENDED);
        if (!last_lap)
            reader->position = reader->written & ~(MP_RING_LAP - 1);
    }
    return false;
}

/* See MP_BUSY_RING_BYTES. Before Linux 5.14 it fails, and the thread gets its pages itself. */
static void provide_pages(struct mp_ring_reader *reader)
{
    if (reader->has_all_pages || reader->reserve || reader->written < MP_BUSY_RING_BYTES)
        return;
    reader->has_all_pages = true;
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1, words = (uintptr_t)reader->ring->words;
    uintptr_t start = (words + reader->written + page_mask) & ~page_mask;
    if (reader->written < reader->ring_bytes && start < words + reader->ring_bytes)
        madvise((void *)start, words + reader->ring_bytes - start, MADV_POPULATE_WRITE);
}

bool mp_ring_reader_look(struct mp_ring_reader *reader, struct mp_ring_pass *pass)
{
    load_written(reader);
    if (!has_unread(reader))
        return false;
    provide_pages(reader);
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
    /* This too repairs what was overwritten. */
    if (ring->waiting && ring->trimming)
        ring->trimming = MP_NOT_TRIMMING;
    if (ring->waiting && unread_bytes <= reader->ring_bytes / 2) {
        ring->waiting = 0;
        mp_futex_wake(&ring->waiting);
    }
}

void mp_ring_reader_unmap(struct mp_ring_reader *reader)
{
    if (reader->position == reader->position_at_unmapping)
        return;
    reader->position_at_unmapping = reader->position;
    /* The first page has the positions, which every pass looks at. */
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1, words = (uintptr_t)reader->ring->words;
    uintptr_t start = (words | page_mask) + 1, end = (words + reader->ring_bytes) & ~page_mask;
    if (start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}
