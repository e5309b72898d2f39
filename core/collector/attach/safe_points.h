/* Whether what the threads of a paused process were doing lets us go on. If not, another pause may. */
#ifndef MP_ATTACH_SAFE_POINTS_H
#define MP_ATTACH_SAFE_POINTS_H

#include "core/collector/attach/remote_call.h"

/* Reads symbols, so make it before the pause. NULL if the loader is not as we know it. */
struct mp_safe_points *mp_safe_points_new(struct mp_caller *caller);
void mp_safe_points_free(struct mp_safe_points *points);

/* Whether the list of modules may be read; and whether, beyond that, a library may be loaded. */
bool mp_safe_points_may_list(const struct mp_safe_points *points);
bool mp_safe_points_may_load(const struct mp_safe_points *points);

/* 0 unless it is stopped, and is one of the C library's. */
uint64_t mp_safe_points_thread_pointer(const struct mp_safe_points *points, const struct mp_tracee *thread);

/* A thread that may call what takes no lock. NULL if there is none. */
struct mp_tracee *mp_safe_points_any_thread(const struct mp_safe_points *points);

/* A thread that may call malloc and dlopen: it is inside neither, nor is the code that a signal interrupted.
 */
struct mp_tracee *mp_safe_points_free_thread(struct mp_safe_points *points);

/* Whether any thread is at one of the sorted addresses, or will return there. */
bool mp_safe_points_any_inside(const struct mp_safe_points *points, const GArray *addresses);

#endif
