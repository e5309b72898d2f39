#include "preload/window.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/rule.h"
#include "wire/hash.h"

/* One of the others is its low end, with its number of pages in the bits that this leaves free. */
enum { PAGE_BYTES = 4096, MAX_STEP_BYTES = 256 << 10, QUICK_BYTES = MP_RULE_QUICK_SLOTS * 8 };

_Atomic uint32_t mp_window_unmap_count;

bool mp_is_readable(uintptr_t address)
{
    /* The kernel reads the signal set before it rejects the operation. */
    return address >= PAGE_BYTES && syscall(SYS_rt_sigprocmask, ~0, address, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

static void place(struct mp_window *window, uintptr_t low, uintptr_t size_bytes)
{
    window->low = low;
    window->size_bytes = size_bytes;
    window->lowest_quick_sp = low + QUICK_BYTES;
    window->quick_sp_count = size_bytes - QUICK_BYTES + 1;
}

static bool extend(struct mp_window *window, uintptr_t address)
{
    uintptr_t page = address & -(uintptr_t)PAGE_BYTES;
    if (address % sizeof(uintptr_t) || !mp_is_readable(page))
        return false;
    uintptr_t low = window->low, high = low + window->size_bytes;
    if (page < low && low - page <= MAX_STEP_BYTES)
        while (low > page && mp_is_readable(low - PAGE_BYTES))
            low -= PAGE_BYTES;
    else if (page >= high && page - high <= MAX_STEP_BYTES)
        while (high <= page && mp_is_readable(high))
            high += PAGE_BYTES;
    bool joined = page >= low && page < high;
    place(window, joined ? low : page, joined ? high - low : PAGE_BYTES);
    return true;
}

bool mp_window_read(struct mp_window *window, uintptr_t address, uintptr_t *value)
{
    if (!mp_window_has(window, address) && !extend(window, address))
        return false;
    *value = *(const uintptr_t *)(address & -sizeof(uintptr_t));
    return true;
}

static uint64_t *other_at(struct mp_window *window, uintptr_t sp)
{
    return &window->others[mp_hash_mix(0, sp / PAGE_BYTES) >> (64 - MP_OTHER_WINDOW_BITS)];
}

void mp_window_forget_others(struct mp_window *window)
{
    if (window->has_others)
        memset(window->others, 0, sizeof window->others);
    window->has_others = false;
}

void mp_window_enter(struct mp_window *window, uintptr_t sp)
{
    uint32_t unmap_count = mp_window_unmap_count;
    if (window->unmap_count != unmap_count)
        mp_window_forget_others(window);
    window->unmap_count = unmap_count;
    if (!sp || mp_window_has_below(window, sp))
        return;
    uint64_t other = *other_at(window, sp), low = other & -(uint64_t)PAGE_BYTES;
    if (sp - low < other % PAGE_BYTES * PAGE_BYTES)
        place(window, low, other % PAGE_BYTES * PAGE_BYTES);
    if (!mp_window_has(window, sp - QUICK_BYTES))
        extend(window, sp - QUICK_BYTES);
}

void mp_window_leave(struct mp_window *window, uintptr_t sp)
{
    uintptr_t pages = window->size_bytes / PAGE_BYTES;
    *other_at(window, sp) = pages < PAGE_BYTES ? window->low | pages : 0;
    window->has_others = true;
}
