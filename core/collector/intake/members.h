/* The processes that have shown themselves in an arena, and the rings that each has made. */
#ifndef MP_INTAKE_MEMBERS_H
#define MP_INTAKE_MEMBERS_H

#include "core/collector/intake/arenas.h"
#include "core/collector/intake/intake.h"
#include "wire/member_record.h"

struct mp_member {
    struct mp_ring_owner owner;
    struct mp_members *members;
    struct mp_segment *segment; /* with its record */
    struct mp_member_record *record;
    struct mp_process_facts facts; /* our copy */
    struct mp_process *process;    /* NULL until its rings are read */
    pid_t pid;                     /* under which we may look at it, or 0 */
    GPtrArray *ring_segments, *readers;
    GHashTable *reserves; /* by id, until a reader reaches them */
};

/* From then on, the intake finds new rings by itself. */
struct mp_members *mp_members_new(struct mp_intake *intake, struct mp_modules *modules,
                                  struct mp_control *control);

/* Takes a reference. Any thread may call it. */
void mp_members_add_arena(struct mp_members *members, struct mp_known_arena *arena);

/* Those that have appeared since the last call, earliest first. */
GPtrArray *mp_members_take_new(struct mp_members *members);

/* Whether some process that is not exiting still has an arena, or is new. It costs a system call for each. */
bool mp_members_any_present(struct mp_members *members);

/* Lets go of the arenas that have nobody left. */
void mp_members_tidy(struct mp_members *members);

/* NULL, or why some events can never be read. */
const char *mp_members_failure(const struct mp_members *members);

/* Both from an ordered call. Its events go to `process`, until the process is gone and it is freed. */
void mp_member_start_reading(struct mp_member *member, struct mp_process *process);
void mp_member_free(struct mp_member *member);

#endif
