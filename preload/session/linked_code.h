/* Whether an allocator that has detours is at work. What it maps is the heap's memory, not the program's. */
#ifndef MP_PRELOAD_SESSION_LINKED_CODE_H
#define MP_PRELOAD_SESSION_LINKED_CODE_H

#include <stdbool.h>

#include "wire/detour.h"

enum mp_linked_state {
    MP_LINKED_IDLE,
    MP_LINKED_RUNNING,
    MP_LINKED_MAY_LEAVE, /* by an exception, after which this stays until the thread's next such call */
};

extern __thread uint8_t mp_linked_state;

/* A function through which such an allocator maps memory, as it also does for itself. */
void mp_linked_code_add_mapper(struct mp_span function);
void mp_linked_code_drop_mappers(bool (*is_gone)(uint64_t address));
bool mp_linked_code_is_mapper(const void *address);

#endif
