// A library whose operators put a header before each block, so that no other's may take their place. With
// -DMALLOC it is a whole allocator that checks each release; it lacks posix_memalign and memalign.
#include <sys/mman.h>

#include "common.h"

enum Maker : size_t { BY_MALLOC = 0x6d616c6c, BY_NEW = 0x6e6577 };
enum { PAGE_BYTES = 4096 };

static size_t made_count;

static void *take(size_t size, Maker maker)
{
    auto *pages = static_cast<size_t *>(
        mmap(nullptr, size + PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    size_t *block = pages + PAGE_BYTES / sizeof *pages;
    block[-1] = maker;
    block[-2] = size;
    made_count++;
    return block;
}

static void give(void *block, Maker maker)
{
    auto *words = static_cast<size_t *>(block);
    if (!block)
        return;
    if (words[-1] != maker)
        abort();
    munmap(static_cast<char *>(block) - PAGE_BYTES, words[-2] + PAGE_BYTES);
}

OPAQUE void *operator new(size_t size)
{
    return take(size, BY_NEW);
}

OPAQUE void operator delete(void *block) noexcept
{
    give(block, BY_NEW);
}

#ifdef MALLOC
SITE void *malloc(size_t size) noexcept
{
    return take(size, BY_MALLOC);
}

SITE void free(void *block) noexcept
{
    give(block, BY_MALLOC);
}

SITE void *calloc(size_t count, size_t size) noexcept
{
    return take(count * size, BY_MALLOC);
}

SITE void *realloc(void *old, size_t size) noexcept
{
    void *block = take(size, BY_MALLOC);
    size_t old_size = old ? static_cast<size_t *>(old)[-2] : 0;
    if (old)
        memcpy(block, old, old_size < size ? old_size : size);
    give(old, BY_MALLOC);
    return block;
}

SITE void *aligned_alloc(size_t, size_t size) noexcept
{
    return take(size, BY_MALLOC);
}

SITE void *valloc(size_t size) noexcept
{
    return take(size, BY_MALLOC);
}
#else
extern "C" void run_workload()
{
    size_t before = made_count;
    delete static_cast<int *>(keep(new int));
    CHECK(made_count == before + 1);
}
#endif
