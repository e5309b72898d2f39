#include "preload/recording/reserve.h"

static void move(struct mp_thread_state *thread, uint32_t successor, const struct mp_home_ring *next)
{
    /* Seen by follow_successor in the collector, which may then free a reserve. */
    thread->ring->successor = successor;
    if (thread->home.reserve)
        mp_shared_unmap((struct mp_segment_header *)thread->ring - 1, mp_segment_bytes(thread->home.reserve));
    thread->ring = next->ring;
    thread->cursor = thread->limit = next->cursor;
    thread->lap = next->lap;
    thread->ring_bytes = next->ring_bytes;
}

bool mp_reserve_take(struct mp_thread_state *thread)
{
    if (mp_control->unread_reserves >= MP_MAX_UNREAD_RESERVES)
        return false;
    struct mp_internal_section section = mp_internal_begin();
    mp_segment_id id;
    struct mp_ring *ring = mp_process_add_rings(
        &(struct mp_segment_header){
            .kind = MP_SEGMENT_RESERVE, .ring_count = 1, .ring_bytes = MP_RESERVE_RING_BYTES},
        &id);
    if (ring) {
        mp_control->unread_reserves++;
        if (!thread->home.ring)
            thread->home = (struct mp_home_ring){thread->ring, thread->cursor, thread->lap,
                                                 thread->ring_bytes, .first_reserve = id};
        move(thread, id, &(struct mp_home_ring){ring, ring->words, .ring_bytes = MP_RESERVE_RING_BYTES});
        thread->home.reserve = id;
    }
    mp_internal_end(&section);
    return ring != NULL;
}

void mp_reserve_try_to_leave(struct mp_thread_state *thread)
{
    if (!thread->home.ring || thread->home.ring->successor == thread->home.first_reserve)
        return;
    move(thread, MP_RING_HOME, &thread->home);
    thread->home = (struct mp_home_ring){0};
}
