/* Blocks that wait for their end while allocations are replayed in order of time. */
#ifndef MP_ANALYSIS_RELEASES_H
#define MP_ANALYSIS_RELEASES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mp_release {
    int64_t time_ns, bytes;
    void *owner; /* the caller's */
};

/* `queue` is a GArray of them, kept as a binary heap: GLib's ordered containers allocate for each element. */
static inline void mp_releases_push(GArray *queue, struct mp_release release)
{
    size_t hole = queue->len;
    g_array_append_val(queue, release);
    struct mp_release *heap = (struct mp_release *)queue->data;
    for (; hole > 0 && heap[(hole - 1) / 2].time_ns > release.time_ns; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = release;
}

/* Takes the earliest, if its time is not after `now_ns`. */
static inline bool mp_releases_pop(GArray *queue, int64_t now_ns, struct mp_release *due)
{
    struct mp_release *heap = (struct mp_release *)queue->data;
    if (queue->len == 0 || heap[0].time_ns > now_ns)
        return false;
    *due = heap[0];
    size_t count = --queue->len, hole = 0;
    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
        if (heap[count].time_ns <= heap[child].time_ns)
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = heap[count];
    return true;
}

#endif
