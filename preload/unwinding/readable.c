#include "preload/unwinding/readable.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/unwinding/step.h"
#include "wire/hash.h"

/* One of the others is its low end, with its number of pages in the bits that this leaves free. */
enum { PAGE_BYTES = 4096, MAX_STEP_BYTES = 256 << 10, QUICK_BYTES = MP_STEP_QUICK_SLOTS * 8 };

_Atomic uint32_t mp_readable_unmap_count;

bool mp_is_readable(uintptr_t address)
{
    /* The kernel reads the signal set before it rejects the operation. */
    return address >= PAGE_BYTES && syscall(SYS_rt_sigprocmask, ~0, address, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

static void set_bounds(struct mp_readable_range *range, uintptr_t low, uintptr_t size_bytes)
{
    range->low = low;
    range->size_bytes = size_bytes;
    range->lowest_quick_sp = low + QUICK_BYTES;
    range->quick_sp_count = size_bytes - QUICK_BYTES + 1;
}

static bool extend(struct mp_readable_range *range, uintptr_t address)
{
    uintptr_t page = address & -(uintptr_t)PAGE_BYTES;
    if (address % sizeof(uintptr_t) || !mp_is_readable(page))
        return false;
    uintptr_t low = range->low, high = low + range->size_bytes;
    if (page < low && low - page <= MAX_STEP_BYTES)
        while (low > page && mp_is_readable(low - PAGE_BYTES))
            low -= PAGE_BYTES;
    else if (page >= high && page - high <= MAX_STEP_BYTES)
        while (high <= page && mp_is_readable(high))
            high += PAGE_BYTES;
    bool joined = page >= low && page < high;
    set_bounds(range, joined ? low : page, joined ? high - low : PAGE_BYTES);
    return true;
}

bool mp_readable_read(struct mp_readable_range *range, uintptr_t address, uintptr_t *value)
{
    if (!mp_readable_has(range, address) && !extend(range, address))
        return false;
    *value = *(const uintptr_t *)(address & -sizeof(uintptr_t));
    return true;
}

static uint64_t *other_at(struct mp_readable_range *range, uintptr_t sp)
{
    return &range->others[mp_hash_mix(0, sp / PAGE_BYTES) >> (64 - MP_OTHER_RANGE_BITS)];
}

void mp_readable_forget_others(struct mp_readable_range *range)
{
    if (range->has_others)
        memset(range->others, 0, sizeof range->others);
    range->has_others = false;
}

void mp_readable_enter(struct mp_readable_range *range, uintptr_t sp)
{
    uint32_t unmap_count = mp_readable_unmap_count;
    if (range->unmap_count != unmap_count)
        mp_readable_forget_others(range);
    range->unmap_count = unmap_count;
    if (!sp || mp_readable_has_below(range, sp))
        return;
    uint64_t other = *other_at(range, sp), low = other & -(uint64_t)PAGE_BYTES;
    if (sp - low < other % PAGE_BYTES * PAGE_BYTES)
        set_bounds(range, low, other % PAGE_BYTES * PAGE_BYTES);
    if (!mp_readable_has(range, sp - QUICK_BYTES))
        extend(range, sp - QUICK_BYTES);
}

void mp_readable_leave(struct mp_readable_range *range, uintptr_t sp)
{
    uintptr_t pages = range->size_bytes / PAGE_BYTES;
    *other_at(range, sp) = pages < PAGE_BYTES ? range->low | pages : 0;
    range->has_others = true;
}
