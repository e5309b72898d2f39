/*
 * When pid 1 ends, the kernel kills everything in its container, the collector too. So where a crash of the
 * program would have that effect, commits come every few milliseconds.
 */
#ifndef MP_SESSION_BRIEF_COMMITS_H
#define MP_SESSION_BRIEF_COMMITS_H

#include "core/collector/session/recording.h"

/* NULL where they are not needed. `pid` is that of the first process. */
struct mp_brief_commits *mp_brief_commits_new(struct mp_recording *recording, pid_t pid);

/* Has the next pass commit, if that is due. Returns the microseconds within which to call it again. */
long mp_brief_commits_poll(struct mp_brief_commits *commits, uint64_t now_ns);

#endif
