#include "core/collector/own_allocator.h"

#include <unistd.h>

#include "core/base/sparse.h"

__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_bytes, void *value,
                                  size_t value_bytes);
__attribute__((weak)) size_t nallocx(size_t size, int flags);

#define ALL_ARENAS "arena.4096"

size_t mp_own_allocator_round_up(size_t size_bytes)
{
    /* A large block has pages of its own, and those that nobody touches take no memory. */
    size_t page_bytes = (size_t)getpagesize(), in_pages = (size_bytes + page_bytes - 1) & -page_bytes;
    size_t in_class = nallocx ? nallocx(size_bytes, 0) : size_bytes;
    return size_bytes > 4 * page_bytes && in_pages < in_class ? in_pages : in_class;
}

void mp_own_allocator_drop_tail(void *block, size_t size_bytes)
{
    if (nallocx)
        mp_discard_pages((char *)block + size_bytes, nallocx(size_bytes, 0) - size_bytes);
}

void mp_own_allocator_purge(void)
{
    if (mallctl)
        mallctl(ALL_ARENAS ".purge", NULL, NULL, NULL, 0);
}

void mp_own_allocator_decay(void)
{
    if (mallctl)
        mallctl(ALL_ARENAS ".decay", NULL, NULL, NULL, 0);
}
