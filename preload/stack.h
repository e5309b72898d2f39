/* From a call stack and a pool to the small number that an allocation's record carries. */
#ifndef MP_PRELOAD_STACK_H
#define MP_PRELOAD_STACK_H

#include "preload/process.h"

/* The slot that stands for this stack, pool and flavor. If the ring has none yet, writes an origin record. */
uint32_t mp_stack_slot(struct mp_thread *thread, uintptr_t ip, uintptr_t sp, uintptr_t fp, uint32_t pool,
                       uint32_t flavor);

#endif
