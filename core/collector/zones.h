/* CPU zones: each thread's stack of them, and the tree of the places they occur in. */
#ifndef MP_COLLECTOR_ZONES_H
#define MP_COLLECTOR_ZONES_H

#include <memprof.h>

#include "core/collector/processes.h"

enum { MP_PLACE_BITS = 22 };

struct mp_zone_times {
    uint64_t calls, total_ns, self_ns;
};

/* A place in one thread's zone tree. Id 0 stands for outside every zone. */
struct mp_place {
    struct mp_zone_times times;
    uint64_t min_ns, max_ns;
    uint64_t frame; /* the latest in which one of its zones ended */
    uint32_t id, active;
    bool changed, recursive;

    struct mp_zone_times before_frame, in_previous_frame;
    uint64_t open_calls;
    struct mp_counts counts;
    const struct mp_place *parent;
    const struct mp_zone_site *site;
    char *path;
    uint32_t thread_id, depth;
};

void mp_zones_init(struct mp_ledger *ledger);
void mp_zones_init_thread(struct mp_thread *thread);

void mp_zones_begin(struct mp_ledger *ledger, const struct mp_event *event);
void mp_zones_end(struct mp_ledger *ledger, const struct mp_event *event);

/* Applies a note that gives a running zone a name, text, value or colour. */
void mp_zones_describe(struct mp_thread *thread, const struct mp_note *note);

/* The thread is gone: its zones are recorded as open. */
void mp_zones_abandon(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t time_ns);

MP_INLINE void mp_zones_touch(struct mp_ledger *ledger, struct mp_place *place)
{
    if (MP_UNLIKELY(!place->changed) && place->id) {
        place->changed = true;
        g_ptr_array_add(ledger->changed_places, place);
    }
}

/* An array of memprof_zone_times, one for each name in the process, in order of first use. */
GArray *mp_zones_by_name(const struct mp_process *process);

void mp_zones_write(struct mp_ledger *ledger);

#endif
