/* Writes resolved stacks to the capture, and finds those that read the same. */
#ifndef MP_COLLECTOR_STACKS_H
#define MP_COLLECTOR_STACKS_H

#include "core/collector/intake/origins.h"
#include "core/store/store.h"

struct mp_stacks;

struct mp_stacks *mp_stacks_new(struct mp_store *store);

/* Sets the stack_id and exact_stack_id of a resolved origin, if it has none yet. */
void mp_stacks_identify(struct mp_stacks *stacks, struct mp_origin *origin);

/* A struct mp_location for each distinct line so far. Free the list. */
GList *mp_stacks_lines(const struct mp_stacks *stacks);

#endif
