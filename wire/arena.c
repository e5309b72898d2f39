/* The shim defines mmap and its kin, so these are bare system calls. */
#include "wire/arena.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The most address space that mapping a segment borrows, which matters under `ulimit -v`. */
enum { STEP_BYTES = 32 << 20 };

void *mp_shared_map(int fd, size_t size_bytes, int protection)
{
    long memory = syscall(SYS_mmap, NULL, size_bytes, protection, MAP_SHARED, fd, (off_t)0);
    if (memory == -1)
        return NULL;
    madvise((void *)memory, size_bytes, MADV_DONTDUMP);
    return (void *)memory;
}

void mp_shared_unmap(void *memory, size_t size_bytes)
{
    if (memory && size_bytes)
        syscall(SYS_munmap, memory, size_bytes);
}

bool mp_arena_open(struct mp_arena *arena, int fd, uint64_t size_bytes)
{
    *arena = (struct mp_arena){.header = mp_shared_map(fd, sizeof *arena->header, PROT_READ | PROT_WRITE),
                               .anchor = mp_shared_map(fd, (size_t)getpagesize(), PROT_NONE),
                               .spare_anchor = mp_shared_map(fd, (size_t)getpagesize(), PROT_NONE),
                               .size_bytes = size_bytes};
    return arena->header && arena->anchor && arena->spare_anchor;
}

void mp_arena_close(struct mp_arena *arena)
{
    mp_shared_unmap(arena->header, sizeof *arena->header);
    mp_shared_unmap(arena->anchor, (size_t)getpagesize());
    mp_shared_unmap(arena->spare_anchor, (size_t)getpagesize());
}

/* Makes a mapping of one page show more of its file. It may move. */
static char *grow(char *page, size_t size_bytes)
{
    long grown = syscall(SYS_mremap, page, getpagesize(), size_bytes, MREMAP_MAYMOVE);
    /* After a raw mlockall, growth counts as locked memory. */
    if (grown == -1 && errno == EAGAIN && munlock(page, (size_t)getpagesize()) == 0)
        grown = syscall(SYS_mremap, page, getpagesize(), size_bytes, MREMAP_MAYMOVE);
    return grown == -1 ? NULL : (char *)grown;
}

/*
 * Without a descriptor, the only way to a later part of a file is to grow a mapping up to there and unmap
 * what lies between.
 */
static char *map_part(struct mp_arena *arena, uint64_t offset, size_t size_bytes)
{
    size_t page_bytes = (size_t)getpagesize(), kept_bytes = page_bytes;
    char *page = __atomic_exchange_n(&arena->anchor, NULL, __ATOMIC_SEQ_CST);
    if (!page)
        page = __atomic_exchange_n(&arena->spare_anchor, NULL, __ATOMIC_SEQ_CST);
    while (page) {
        size_t step = offset < STEP_BYTES ? offset : STEP_BYTES;
        char *grown = grow(page, step + (step == offset ? size_bytes : page_bytes));
        if (kept_bytes)
            arena->anchor = grown ? grown : page;
        else if (!grown)
            mp_shared_unmap(page, page_bytes);
        if (!grown)
            break;
        mp_shared_unmap(grown + kept_bytes, step - kept_bytes);
        page = grown + step;
        offset -= step;
        kept_bytes = 0;
        if (offset == 0)
            return page;
    }
    return NULL;
}

static bool is_possible(const struct mp_arena *arena, mp_segment_id id)
{
    uint32_t first = id / MP_SEGMENT_MAX_UNITS;
    return first >= MP_ARENA_HEADER_UNITS &&
           first % MP_SEGMENT_MAX_UNITS + id % MP_SEGMENT_MAX_UNITS < MP_SEGMENT_MAX_UNITS &&
           mp_segment_offset(id) + mp_segment_bytes(id) <= arena->size_bytes;
}

struct mp_segment_header *mp_arena_map(struct mp_arena *arena, mp_segment_id id)
{
    size_t size_bytes = mp_segment_bytes(id);
    char *memory = is_possible(arena, id) ? map_part(arena, mp_segment_offset(id), size_bytes) : NULL;
    if (memory && syscall(SYS_mprotect, memory, size_bytes, PROT_READ | PROT_WRITE) == 0) {
        madvise(memory, size_bytes, MADV_DONTFORK);
        return (struct mp_segment_header *)memory;
    }
    mp_shared_unmap(memory, size_bytes);
    return NULL;
}

static _Atomic uint64_t *word_of(const struct mp_arena *arena, mp_segment_id id)
{
    return &arena->header->taken[id / MP_SEGMENT_MAX_UNITS / MP_SEGMENT_MAX_UNITS];
}

static uint64_t bits_of(mp_segment_id id)
{
    return ~UINT64_C(0) >> (63 - id % MP_SEGMENT_MAX_UNITS)
                               << id / MP_SEGMENT_MAX_UNITS % MP_SEGMENT_MAX_UNITS;
}

/* The first free place, so that offsets stay small. 0 if there is none. */
static mp_segment_id claim(struct mp_arena *arena, uint32_t units)
{
    for (uint32_t first = MP_ARENA_HEADER_UNITS;
         (uint64_t)(first + units) * MP_ARENA_UNIT_BYTES <= arena->size_bytes;) {
        mp_segment_id id = first * MP_SEGMENT_MAX_UNITS + units - 1;
        uint32_t word_start = first - first % MP_SEGMENT_MAX_UNITS;
        uint64_t taken = *word_of(arena, id), in_the_way = taken & bits_of(id);
        if (!is_possible(arena, id))
            first = word_start + MP_SEGMENT_MAX_UNITS;
        else if (in_the_way)
            first = word_start + MP_SEGMENT_MAX_UNITS - (uint32_t)__builtin_clzll(in_the_way);
        else if (atomic_compare_exchange_strong(word_of(arena, id), &taken, taken | bits_of(id)))
            return id;
    }
    return 0;
}

struct mp_segment_header *mp_arena_take(struct mp_arena *arena, size_t size_bytes, mp_segment_id *id)
{
    *id = claim(arena, (uint32_t)((size_bytes - 1) / MP_ARENA_UNIT_BYTES + 1));
    struct mp_segment_header *segment = *id ? mp_arena_map(arena, *id) : NULL;
    if (*id && !segment)
        *word_of(arena, *id) &= ~bits_of(*id);
    return segment;
}

void mp_arena_publish(struct mp_arena *arena, struct mp_segment_header *segment, mp_segment_id id)
{
    mp_segment_id newest = arena->header->newest;
    do
        segment->older = newest;
    while (!atomic_compare_exchange_weak(&arena->header->newest, &newest, id));
}

void mp_arena_give_back(struct mp_arena *arena, struct mp_segment_header *segment, mp_segment_id id)
{
    /* The next user counts on zeros. */
    if (madvise(segment, mp_segment_bytes(id), MADV_REMOVE) == 0)
        *word_of(arena, id) &= ~bits_of(id);
    mp_shared_unmap(segment, mp_segment_bytes(id));
}
