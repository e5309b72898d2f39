/* Why a process cannot be attached to. Each reason names its remedy, and is for the caller to free; or NULL.
 */
#ifndef MP_ATTACH_REFUSALS_H
#define MP_ATTACH_REFUSALS_H

#include "core/collector/attach/target.h"

/* `cause` is the errno of opening its memory, or of stopping it. Never NULL. */
char *mp_refusal_of_access(pid_t pid, int cause);

/* What can be told without stopping it. */
char *mp_refusal_of_program(const struct mp_target *target);
char *mp_refusal_of_recorded(const struct mp_target *target);

#endif
