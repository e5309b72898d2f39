#include "preload/session/own_memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Enough for tens of thousands of threads. Further mappings pass for the program's. */
enum { MAX_MAPPINGS = 1024 };

static struct {
    _Atomic uintptr_t start, end;
} mappings[MAX_MAPPINGS];
static _Atomic size_t mapping_count;

_Atomic bool mp_own_memory_must_unlock;

static long map(size_t size_bytes)
{
    return syscall(SYS_mmap, NULL, size_bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, (off_t)0);
}

/* A new mapping would be locked, filled and held against the limit. One that grows stays as it is. */
static long map_unlocked(size_t size_bytes)
{
    size_t page_bytes = (size_t)getpagesize();
    long page = map(page_bytes);
    if (page == -1)
        return -1;
    syscall(SYS_munlock, page, page_bytes);
    long pages = syscall(SYS_mremap, page, page_bytes, size_bytes, MREMAP_MAYMOVE);
    if (pages == -1)
        syscall(SYS_munmap, page, page_bytes);
    return pages;
}

void mp_own_memory_adopt(void *pages, size_t size_bytes)
{
    size_t index = mapping_count++, page_bytes = (size_t)getpagesize();
    if (index < MAX_MAPPINGS) {
        mappings[index].start = (uintptr_t)pages;
        mappings[index].end = (uintptr_t)pages + ((size_bytes + page_bytes - 1) & -page_bytes);
    }
}

void *mp_own_memory_map(size_t size_bytes)
{
    long pages = mp_own_memory_must_unlock ? map_unlocked(size_bytes) : map(size_bytes);
    if (pages == -1)
        return NULL;
    mp_own_memory_adopt((void *)pages, size_bytes);
    return (void *)pages;
}

void mp_own_memory_unmap(void *pages, size_t size_bytes)
{
    for (size_t i = 0; i < mapping_count && i < MAX_MAPPINGS; i++)
        if (mappings[i].start == (uintptr_t)pages)
            mappings[i].end = 0;
    syscall(SYS_munmap, pages, size_bytes);
}

struct mp_span mp_own_memory_after(uintptr_t address)
{
    struct mp_span lowest = {UINTPTR_MAX, UINTPTR_MAX};
    for (size_t i = 0; i < mapping_count && i < MAX_MAPPINGS; i++) {
        uintptr_t end = mappings[i].end;
        if (end > address && end < lowest.end)
            lowest = (struct mp_span){mappings[i].start, end};
    }
    return lowest;
}
