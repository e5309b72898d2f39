// An allocator of the program's own, as its malloc (-DMALLOC) or its operators. It takes memory from the
// system, or with -DFROM_MALLOC in large pieces from malloc; with -DHEADER it only passes each call on.
#include <sys/mman.h>

#include <atomic>
#include <new>

#include "common.h"

namespace
{

struct Header {
    Header *next;
    size_t order;
};

constexpr size_t ALIGNMENT = 128, PIECE_BYTES = 1 << 20;
Header *free_lists[32];
char *unused, *unused_end;
std::atomic_flag lock;

void *take(size_t size)
{
    if (size > PIECE_BYTES / 4)
        return nullptr;
#ifdef HEADER
    return (char *)aligned_alloc(ALIGNMENT, (size + 2 * ALIGNMENT - 1) & -ALIGNMENT) + ALIGNMENT;
#endif
    size_t order = 64 - __builtin_clzl(size + ALIGNMENT);
    while (lock.test_and_set())
        ;
    Header *header = free_lists[order];
    if (header) {
        free_lists[order] = header->next;
    } else {
        if (unused_end - unused < 1L << order) {
#ifdef FROM_MALLOC
            unused = (char *)aligned_alloc(ALIGNMENT, PIECE_BYTES);
#else
            unused = (char *)mmap(0, PIECE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#endif
            unused_end = unused + PIECE_BYTES;
        }
        header = (Header *)unused;
        unused += 1L << order;
    }
    lock.clear();
    *header = {nullptr, order};
    return (char *)header + ALIGNMENT;
}

void give(void *block)
{
    if (!block)
        return;
    Header *header = (Header *)((char *)block - ALIGNMENT);
#ifdef HEADER
    return free(header);
#endif
    while (lock.test_and_set())
        ;
    header->next = free_lists[header->order];
    free_lists[header->order] = header;
    lock.clear();
}

} // namespace

#ifdef MALLOC
SITE void *malloc(size_t size) noexcept
{
    return take(size);
}

SITE void free(void *block) noexcept
{
    give(block);
}

SITE void *calloc(size_t count, size_t size) noexcept
{
    return memset(keep(malloc(count * size)), 0, count * size);
}

SITE void *realloc(void *old, size_t size) noexcept
{
    void *block = take(size);
    size_t old_size = old ? (1UL << ((Header *)((char *)old - ALIGNMENT))->order) - ALIGNMENT : 0;
    if (old)
        memcpy(block, old, old_size < size ? old_size : size);
    free(old);
    return block;
}

SITE void *aligned_alloc(size_t, size_t size) noexcept
{
    return take(size);
}

SITE int posix_memalign(void **result, size_t, size_t size) noexcept
{
    return (*result = take(size)) ? 0 : ENOMEM;
}
#else
void *operator new(size_t size)
{
    void *block = take(size);
    return block ? block : throw std::bad_alloc();
}

void *operator new(size_t size, std::align_val_t)
{
    return take(size);
}

void operator delete(void *block) noexcept
{
    give(block);
}

void operator delete(void *block, std::align_val_t) noexcept
{
    give(block);
}
#endif
