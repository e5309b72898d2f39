/* The collector's own allocator, jemalloc. A build with a sanitizer has another, and these then do nothing.
 */
#ifndef MP_COLLECTOR_OWN_ALLOCATOR_H
#define MP_COLLECTOR_OWN_ALLOCATOR_H

#include <stddef.h>

/* How much could be asked for instead, with no more memory becoming resident. */
size_t mp_own_allocator_round_up(size_t size_bytes);

/* Gives back the pages that the allocator added to a block, which an earlier one may have used. */
void mp_own_allocator_drop_tail(void *block, size_t size_bytes);

/* Gives all free pages back to the system. */
void mp_own_allocator_purge(void);

/* Gives back those that have been free for a while, which it does by itself only while it is busy. */
void mp_own_allocator_decay(void);

#endif
