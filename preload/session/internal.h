/* For slow paths: sections that neither signals nor our own hooks disturb, a lock, and memory. */
#ifndef MP_PRELOAD_SESSION_INTERNAL_H
#define MP_PRELOAD_SESSION_INTERNAL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* While it is set, what this thread allocates is the shim's own and is not recorded. */
extern __thread bool mp_is_internal;

struct mp_internal_section {
    uint64_t signal_mask;
    int saved_errno;
    bool was_internal;
};

/* Blocks every signal that has an effect, and sets mp_is_internal. The end restores them, and errno. It
 * nests. */
struct mp_internal_section mp_internal_begin(void);
void mp_internal_end(const struct mp_internal_section *section);

/* Zero is unlocked. Hold one only in an internal section, and call nothing of the program's or the loader's
 * under it.
 */
typedef _Atomic uint32_t mp_lock;

void mp_lock_acquire(mp_lock *lock);
void mp_lock_release(mp_lock *lock);

/* Zeroed private memory that the program's mmap hooks do not see; NULL on failure. */
void *mp_private_pages(uint64_t size_bytes);

/* The same, but the child of a fork finds it zeroed again. */
void *mp_pages_wiped_on_fork(size_t size_bytes);

#endif
