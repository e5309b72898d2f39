/* Names the pointers in the threads' stacks and registers. */
#ifndef MP_HOLDERS_STACK_ROOTS_H
#define MP_HOLDERS_STACK_ROOTS_H

#include "core/collector/holders/root_naming.h"

/* The run has all those of one thread. */
void mp_stack_roots_name(const struct mp_root_naming *naming, struct mp_root_run run);

#endif
