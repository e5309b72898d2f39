#include "core/base/sparse.h"

#include <glib.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

void *mp_sparse_resize(void *array, size_t old_bytes, size_t new_bytes)
{
    void *resized = array ? mremap(array, old_bytes, new_bytes, MREMAP_MAYMOVE)
                          : mmap(NULL, new_bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (resized == MAP_FAILED)
        g_error("cannot reserve %zu bytes of addresses", new_bytes);
    madvise(resized, new_bytes, MADV_NOHUGEPAGE);
    return resized;
}

void mp_sparse_free(void *array, size_t size_bytes)
{
    munmap(array, size_bytes);
}

void mp_discard_pages(void *memory, size_t size_bytes)
{
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    uintptr_t start = ((uintptr_t)memory + page_mask) & ~page_mask;
    uintptr_t end = ((uintptr_t)memory + size_bytes) & ~page_mask;
    if (start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}
