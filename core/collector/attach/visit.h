/* What attaching and detaching have in common: finding the shim in a process, and doing things in pauses. */
#ifndef MP_ATTACH_VISIT_H
#define MP_ATTACH_VISIT_H

#include "core/collector/attach/safe_points.h"
#include "wire/attach.h"

struct mp_visit {
    pid_t pid;
    struct mp_pause_lock lock;
    struct mp_target *target;
    struct mp_caller caller;
    struct mp_safe_points *points;
    const struct mp_target_module *shim; /* NULL unless one of this version has been loaded late */
    struct mp_attach_guide guide;
    int attempt_count; /* of the present mp_visit_in_pause, so far */
    char *failure;     /* the first */
    void *data;
};

/* Runs `work` on a thread of its own, as tracing needs, and returns its failure. */
char *mp_visit(pid_t pid, void (*work)(struct mp_visit *visit), void *data);

/* Looks at the process afresh. This and the others are false after a failure. */
bool mp_visit_look(struct mp_visit *visit);

G_GNUC_PRINTF(2, 3) bool mp_visit_fail(struct mp_visit *visit, const char *format, ...);

/*
 * Pauses all threads and calls `attempt`, again and again for some seconds until that returns NULL. Otherwise
 * it returns a phrase for what was in the way.
 */
bool mp_visit_in_pause(struct mp_visit *visit, const char *(*attempt)(struct mp_visit *visit));

/* In a pause. A thread that calls malloc `may_block`. */
bool mp_visit_call(struct mp_visit *visit, struct mp_call_order *order);
bool mp_visit_step(struct mp_visit *visit, enum mp_attach_step step, struct mp_call_order order);

/* A member of the shim's struct mp_attach_state, or its start. */
#define MP_VISIT_READ(visit, member, buffer, size_bytes) \
    mp_target_read((visit)->target, (visit)->guide.state + offsetof(struct mp_attach_state, member), buffer, \
                   size_bytes)
#define MP_VISIT_WRITE(visit, member, buffer, size_bytes) \
    mp_target_write((visit)->target, (visit)->guide.state + offsetof(struct mp_attach_state, member), \
                    buffer, size_bytes)

struct mp_attach_progress mp_visit_progress(const struct mp_visit *visit);

/* An array of struct mp_detour. */
GArray *mp_visit_detours(const struct mp_visit *visit);

/* Takes the shim back to where it was when it had just been loaded. */
bool mp_visit_undo(struct mp_visit *visit);

#define MP_LOADER_IS_BUSY "one of its threads stays inside the dynamic loader"
#define MP_NO_THREAD_IS_FREE "all its threads stay inside the allocator or the C library"

#endif
