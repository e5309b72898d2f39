/*
 * Telling the walkers of all threads that memory is about to become unreadable. A page is *watched* once a
 * walker has asked about it, and only a change to a watched page makes them forget what they know.
 */
#ifndef MP_PRELOAD_UNWINDING_REVOCATION_H
#define MP_PRELOAD_UNWINDING_REVOCATION_H

#include <stdatomic.h>

#include "wire/arch.h"

enum { MP_PAGE_BYTES = 4096 }; /* the least that a page has */

/* It rises before a watched page changes. */
extern MP_HIDDEN _Atomic uint32_t mp_revocation_count;

bool mp_revocation_init(void);

struct mp_revocation {
    _Atomic uint64_t *notice; /* NULL if none could be posted */
    uint64_t pages;
    bool is_watched;
};

/*
 * Call these around the system call. From the first on, walkers take the pages for unreadable. If they are
 * watched, let walks that are under way end before the second.
 */
struct mp_revocation mp_revocation_announce(uintptr_t address, size_t size_bytes);
void mp_revocation_begin(struct mp_revocation *revocation);
void mp_revocation_end(const struct mp_revocation *revocation);

/* For a walker, before it asks the kernel about that page. False if it is about to be revoked. */
bool mp_revocation_watch(uintptr_t address);

#endif
