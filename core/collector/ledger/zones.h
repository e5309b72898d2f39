/* CPU zones: each thread's stack of them, and the tree of the places they occur in. */
#ifndef MP_COLLECTOR_ZONES_H
#define MP_COLLECTOR_ZONES_H

#include <memprof.h>

#include "core/collector/ledger/processes.h"

enum { MP_PLACE_BITS = 22, MP_KNOWN_CHILDREN = 8 };

struct mp_zone_times {
    uint64_t calls, total_ns, self_ns;
};

/* A place in one thread's zone tree. Id 0 stands for outside every zone. */
struct mp_place {
    struct mp_zone_times times;
    uint64_t min_ns, max_ns;
    uint64_t frame; /* the latest in which one of its zones ended */
    uint32_t id, active;
    uint16_t site_id;
    bool changed, recursive;
    struct mp_place *known_children[MP_KNOWN_CHILDREN]; /* by site id, wrapping round */

    struct mp_zone_times before_frame, in_previous_frame;
    uint64_t open_calls;
    struct mp_counts counts;
    const struct mp_place *parent; /* valid while its thread runs */
    struct mp_account *accounts;   /* a list */
    uint64_t key;
    const struct mp_zone_site *site;
    char *path;
    uint32_t parent_id, thread_id, depth;
};

/* All threads share it, so it knows no children. */
extern struct mp_place mp_outside_zones;

void mp_zones_init(struct mp_ledger *ledger);
void mp_zones_init_thread(struct mp_thread *thread);

/* Applies a note that gives a running zone a name, text, value or colour. */
void mp_zones_describe(struct mp_thread *thread, const struct mp_note *note);

/* The thread is gone: its zones are recorded as open. */
void mp_zones_abandon(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t time_ns);

/* An array of memprof_zone_times, one for each name in the process, in order of first use. */
GArray *mp_zones_by_name(const struct mp_process *process);

void mp_zones_write(struct mp_ledger *ledger);

/* Slow paths of what follows. */
struct mp_place *mp_zones_prepare(struct mp_ledger *ledger, struct mp_thread *thread, uint16_t site_id,
                                  uint64_t time_ns);
bool mp_zones_recover_balance(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t token,
                              uint64_t time_ns);
void mp_zones_enter_frame(struct mp_place *place, uint64_t frame);
void mp_zones_add_details(struct mp_ledger *ledger, const struct mp_open_zone *zone);
void mp_zones_next_batch(struct mp_ledger *ledger);

MP_INLINE void mp_zones_touch(struct mp_ledger *ledger, struct mp_place *place)
{
    if (MP_UNLIKELY(!place->changed) && place->id) {
        place->changed = true;
        g_ptr_array_add(ledger->changed_places, place);
    }
}

MP_INLINE void mp_zones_begin(struct mp_ledger *ledger, const struct mp_event *event,
                              struct mp_thread *thread)
{
    uint16_t site_id = (uint16_t)event->value;
    struct mp_place *place = thread->zone->place->known_children[site_id % MP_KNOWN_CHILDREN];
    if (MP_UNLIKELY(!place || place->site_id != site_id || thread->zone + 1 == thread->zones_end) &&
        !(place = mp_zones_prepare(ledger, thread, site_id, event->time_ns)))
        return;
    place->active++;
    /* Field by field: for a literal, compilers first clear it all with a slow string instruction. */
    struct mp_open_zone *zone = ++thread->zone;
    zone->place = place;
    zone->id = ++ledger->zone_count;
    zone->start_ns = event->time_ns;
    zone->inner_ns = 0;
    zone->frame = thread->process->frame;
    zone->allocated = (struct mp_amount){0};
    zone->token = (uint32_t)(event->value >> 32);
    zone->extras = NULL;
    thread->context_epoch = 0;
}

/* Ends the innermost zone. */
MP_INLINE void mp_zones_close(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t time_ns)
{
    const struct mp_open_zone *zone = thread->zone--;
    struct mp_place *place = zone->place;
    uint64_t duration_ns = time_ns - zone->start_ns, self_ns = duration_ns - zone->inner_ns;
    thread->zone->inner_ns += duration_ns;
    thread->context_epoch = 0;
    if (MP_UNLIKELY(place->frame != thread->process->frame))
        mp_zones_enter_frame(place, thread->process->frame);
    place->times.calls++;
    place->times.self_ns += self_ns;
    if (MP_LIKELY(--place->active == 0))
        place->times.total_ns += duration_ns;
    place->min_ns = MIN(place->min_ns, duration_ns);
    place->max_ns = MAX(place->max_ns, duration_ns);

    struct mp_zone_batch *batch = ledger->zones;
    struct mp_zone_row *row = &batch->rows[batch->count++];
    /* Waiting for lines that the store's thread has read would take a third of the collector's time. */
    mp_stream_word(&row->id, zone->id);
    mp_stream_word(&row->parent_id, thread->zone->id);
    mp_stream_word(&row->start_ns, zone->start_ns);
    mp_stream_word(&row->duration_ns, duration_ns);
    mp_stream_word(&row->self_ns, self_ns);
    _Static_assert(offsetof(struct mp_zone_row, depth) == offsetof(struct mp_zone_row, place_id) + 4,
                   "one word");
    mp_stream_word(&row->place_id, (uint64_t)(thread->zone - thread->zones) << 32 | place->id);
    if (zone->allocated.count | (uintptr_t)zone->extras | (zone->frame ^ ledger->last_zone_frame))
        mp_zones_add_details(ledger, zone);
    if (MP_UNLIKELY(ledger->zones->count == MP_ZONE_ROWS))
        mp_zones_next_batch(ledger);
    mp_zones_touch(ledger, place);
}

MP_INLINE void mp_zones_end(struct mp_ledger *ledger, const struct mp_event *event, struct mp_thread *thread)
{
    if (MP_LIKELY(thread->zone->token == event->value) ||
        mp_zones_recover_balance(ledger, thread, event->value, event->time_ns))
        mp_zones_close(ledger, thread, event->time_ns);
}

#endif
