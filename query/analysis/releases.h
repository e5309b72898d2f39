/*
 * Blocks that wait for their end while allocations are replayed in order of time. Time only moves forward, so
 * this is a timing wheel, whose cost does not grow with the number that wait.
 */
#ifndef MP_ANALYSIS_RELEASES_H
#define MP_ANALYSIS_RELEASES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mp_release {
    int64_t time_ns, bytes;
    void *owner; /* the caller's */
};

typedef struct mp_releases mp_releases;

mp_releases *mp_releases_new(void);
void mp_releases_free(mp_releases *releases);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_releases, mp_releases_free)

/* One whose time has already passed is due at once. */
void mp_releases_push(mp_releases *releases, struct mp_release release);

/* Takes the earliest, if its time is not after `now_ns`. */
bool mp_releases_pop(mp_releases *releases, int64_t now_ns, struct mp_release *due);

#endif
