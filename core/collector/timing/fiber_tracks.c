#include "core/collector/timing/fiber_tracks.h"

#include "core/store/schema/zones.h"

enum {
    MAX_NAMED = 256,
    FEW_SHARED = 32, /* until there are more, each fiber gets a new one */
    MAX_SHARED = 1 << 18,
    MAX_SEARCH = 64,
};

static struct mp_fiber_track *add(struct mp_fiber_tracks *tracks, const char *name)
{
    struct mp_fiber_track *track = g_new(struct mp_fiber_track, 1);
    *track = (struct mp_fiber_track){.name = g_strdup(name), .is_shared = !name};
    tracks->all = g_slist_prepend(tracks->all, track);
    ++*(name ? &tracks->named_count : &tracks->shared_count);
    return track;
}

struct mp_fiber_track *mp_fiber_tracks_add_named(struct mp_fiber_tracks *tracks, const char *name)
{
    return tracks->named_count < MAX_NAMED ? add(tracks, name) : NULL;
}

/* The latest to fall idle, which leaves the others for zones that began long ago. */
static struct mp_fiber_track *find_idle(const struct mp_fiber_tracks *tracks, uint64_t since_ns)
{
    const GList *link = tracks->idle.tail;
    for (int i = 0; link && i < MAX_SEARCH; i++, link = link->prev)
        if (((struct mp_fiber_track *)link->data)->idle_since_ns <= since_ns)
            return link->data;
    struct mp_fiber_track *oldest = tracks->idle.head ? tracks->idle.head->data : NULL;
    return oldest && (oldest->idle_since_ns <= since_ns || tracks->shared_count >= MAX_SHARED) ? oldest
                                                                                               : NULL;
}

struct mp_fiber_track *mp_fiber_tracks_take(struct mp_fiber_tracks *tracks, uint64_t since_ns)
{
    struct mp_fiber_track *track = tracks->shared_count < FEW_SHARED ? NULL : find_idle(tracks, since_ns);
    if (!track)
        return add(tracks, NULL);
    mp_fiber_tracks_take_back(tracks, track);
    return track;
}

void mp_fiber_tracks_release(struct mp_fiber_tracks *tracks, struct mp_fiber_track *track, uint64_t time_ns)
{
    if (!track->is_shared || track->in_idle.data)
        return;
    track->idle_since_ns = time_ns;
    track->in_idle.data = track;
    g_queue_push_tail_link(&tracks->idle, &track->in_idle);
}

void mp_fiber_tracks_take_back(struct mp_fiber_tracks *tracks, struct mp_fiber_track *track)
{
    if (g_steal_pointer(&track->in_idle.data))
        g_queue_unlink(&tracks->idle, &track->in_idle);
}

void mp_fiber_track_write(struct mp_fiber_tracks *tracks, struct mp_fiber_track *track,
                          struct mp_store *store, uint32_t *last_id, uint32_t depth)
{
    if (!track->id)
        track->id = ++*last_id;
    if (!track->name)
        track->name = g_strdup_printf("fiber %u", ++tracks->numbered_count);
    track->depth = depth;
    MP_STORE(store, fiber, .id = track->id, .process_id = tracks->process_id, .name = track->name,
             .shared = track->is_shared, .depth = depth);
}

static void free_track(void *track)
{
    g_free(((struct mp_fiber_track *)track)->name);
    g_free(track);
}

void mp_fiber_tracks_clear(struct mp_fiber_tracks *tracks)
{
    g_slist_free_full(tracks->all, free_track);
    *tracks = (struct mp_fiber_tracks){.process_id = tracks->process_id};
}
