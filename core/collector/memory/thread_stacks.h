/* Where the stacks of a process's running threads are. Neighbours with no guard mapping between them look
 * like one mapping, so /proc does not tell. */
#ifndef MP_MEMORY_THREAD_STACKS_H
#define MP_MEMORY_THREAD_STACKS_H

#include "core/collector/memory/remote.h"

/* Appends them to a set of addresses, in no order, but for the first thread's. It does not stop them. */
void mp_thread_stacks_find(struct mp_remote *remote, GArray *stacks);

#endif
