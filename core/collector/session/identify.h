/* Which process a member is. It says so itself, but it may be in another pid namespace, or be wrong. */
#ifndef MP_SESSION_IDENTIFY_H
#define MP_SESSION_IDENTIFY_H

#include "core/collector/intake/members.h"
#include "core/collector/ledger/process.h"

/* Its pid in our namespace, or 0 if that cannot be found. */
pid_t mp_identify_pid(const struct mp_member *member);

/* True if `pid` can be seen not to be that member, as after an exec. */
bool mp_identify_is_another(const struct mp_member *member, pid_t pid);

/* True if `pid` can be seen to be that member. A less privileged one cannot pass for another this way. */
bool mp_identify_is_proved(const struct mp_member *member, pid_t pid);

/* Once `member->pid` is set. The id and the parent's pid are left 0. */
struct mp_process_identity mp_identify(const struct mp_member *member);

/* NULL if it is dying or may not be looked at. */
char *mp_identify_executable(pid_t pid);

#endif
