/* For slow paths: shelter from signals and from our own hooks, and a lock. */
#ifndef MP_PRELOAD_LOCK_H
#define MP_PRELOAD_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* While it is set, what this thread allocates is the shim's own and is not recorded. */
extern __thread bool mp_sheltered;

struct mp_shelter {
    uint64_t signal_mask;
    int saved_errno;
    bool was_sheltered;
};

/* Blocks every signal and sets mp_sheltered. Leaving restores them, and errno. It nests. */
struct mp_shelter mp_shelter_enter(void);
void mp_shelter_leave(const struct mp_shelter *shelter);

/* Zero is unlocked. Hold one only in a shelter, and call nothing of the program's or the loader's under it.
 */
typedef _Atomic uint32_t mp_lock;

void mp_lock_acquire(mp_lock *lock);
void mp_lock_release(mp_lock *lock);

/* Zeroed private memory that the program's mmap hooks do not see; NULL on failure. */
void *mp_private_pages(uint64_t size_bytes);

#endif
