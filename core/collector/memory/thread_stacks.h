/*
 * Where the stacks of a process's running threads are. /proc does not tell: neighbours with no guard mapping
 * between them look like one mapping.
 */
#ifndef MP_MEMORY_THREAD_STACKS_H
#define MP_MEMORY_THREAD_STACKS_H

#include "core/collector/memory/layout.h"

/* Appends them to a set of addresses, in no order, but for the first thread's. It does not stop them. */
void mp_thread_stacks_find(mp_layout *layout, GArray *stacks);

#endif
