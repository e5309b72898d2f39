/* The allocators in a running process's symbol tables, and the functions that the user has named. */
#ifndef MP_ATTACH_LINKED_FUNCTIONS_H
#define MP_ATTACH_LINKED_FUNCTIONS_H

#include "core/collector/attach/target.h"

/* An array of struct mp_found_function. It reads files, so call it outside a pause. */
GArray *mp_linked_functions_find(const struct mp_target *target, const GPtrArray *named);

#endif
