#include "preload/unwinding/readable.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/unwinding/step.h"
#include "wire/hash.h"

enum {
    PAGE_BYTES = 4096,
    QUICK_BYTES = MP_STEP_QUICK_SLOTS * 8,
    MAX_GROWTH_BYTES = 1 << 20, /* of the thread's own stack between two walks */
};

/* An entry of other_pages is a page, with this bit and the generation in the bits that it leaves free. */
enum { UNREADABLE = PAGE_BYTES / 2, GENERATIONS = UNREADABLE };

_Atomic uint32_t mp_readable_unmap_count;

bool mp_is_readable(uintptr_t address)
{
    int saved_errno = errno;
    /* The kernel reads the signal set before it rejects the operation. */
    bool readable = address >= PAGE_BYTES &&
                    syscall(SYS_rt_sigprocmask, ~0, address, NULL, sizeof(uint64_t)) != 0 && errno == EINVAL;
    errno = saved_errno;
    return readable;
}

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)PAGE_BYTES;
}

static void set_range(struct mp_readable_memory *memory, uintptr_t low, uintptr_t high)
{
    memory->low = low;
    memory->high = high;
    memory->lowest_quick_sp = low + QUICK_BYTES;
    memory->quick_sp_count = high - low - QUICK_BYTES + 1;
}

/*
 * The kernel puts its random bytes at the top of the first stack, and glibc a thread's descriptor at the top
 * of the others.
 */
static uintptr_t top_of_own_stack(void)
{
    /* It is kept, since after a fork any thread has the id of its process. */
    static _Atomic pthread_t first_thread;
    if (!first_thread && gettid() == getpid())
        first_thread = pthread_self();
    return pthread_equal(pthread_self(), first_thread) ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();
}

void mp_readable_init(struct mp_readable_memory *memory)
{
    memory->own_low = page_of(top_of_own_stack());
    memory->own_high = memory->own_low + PAGE_BYTES;
    memory->knows_own_end = false;
    mp_readable_forget_others(memory);
}

bool mp_readable_forget_others(struct mp_readable_memory *memory)
{
    bool had_others = memory->has_other_pages;
    if (had_others && ++memory->generation == GENERATIONS) {
        memset(memory->other_pages, 0, sizeof memory->other_pages);
        memory->generation = 0;
    }
    memory->has_other_pages = memory->has_strayed = false;
    memory->unmap_count = mp_readable_unmap_count;
    set_range(memory, memory->own_low, memory->own_high);
    return had_others;
}

static bool reach_in_own_stack(struct mp_readable_memory *memory, uintptr_t address)
{
    while (address < memory->own_low && memory->own_low - address <= MAX_GROWTH_BYTES &&
           !memory->knows_own_end) {
        memory->knows_own_end = !mp_is_readable(memory->own_low - PAGE_BYTES);
        if (!memory->knows_own_end)
            memory->own_low -= PAGE_BYTES;
    }
    return mp_readable_is_own_stack(memory, address);
}

/*
 * A page may have been mapped since the kernel refused it, so only what is `optional` believes an old
 * refusal.
 */
static bool is_readable_page(struct mp_readable_memory *memory, uintptr_t page, bool optional)
{
    uintptr_t *entry = &memory->other_pages[mp_hash_mix(0, page / PAGE_BYTES) >> (64 - MP_OTHER_PAGE_BITS)];
    uintptr_t readable = page | memory->generation;
    if (*entry != readable && !(optional && *entry == (readable | UNREADABLE))) {
        *entry = mp_is_readable(page) ? readable : readable | UNREADABLE;
        memory->has_other_pages = true;
    }
    return page && *entry == readable;
}

bool mp_readable_check(struct mp_readable_memory *memory, uintptr_t address)
{
    if (address % sizeof(uintptr_t))
        return false;
    uintptr_t page = page_of(address), lowest_page = page_of(address - QUICK_BYTES);
    if (lowest_page >= memory->low && lowest_page <= page && page < memory->high)
        return true;
    if (reach_in_own_stack(memory, address)) {
        reach_in_own_stack(memory, lowest_page);
        set_range(memory, memory->own_low, memory->own_high);
        return true;
    }
    if (!is_readable_page(memory, page, false))
        return false;
    uintptr_t low = is_readable_page(memory, lowest_page, true) ? lowest_page : page;
    uintptr_t high = page + PAGE_BYTES;
    if (low <= memory->high && high >= memory->low) {
        low = low < memory->low ? low : memory->low;
        high = high > memory->high ? high : memory->high;
    }
    set_range(memory, low, high);
    return true;
}
