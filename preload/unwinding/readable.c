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
    QUICK_BYTES = MP_STEP_QUICK_SLOTS * 8,
    MAX_GROWTH_BYTES = 1 << 20, /* of the thread's own stack between two walks */
};

/* An entry of other_pages is a page, with this bit and the generation in the bits that it leaves free. */
enum { UNREADABLE = MP_PAGE_BYTES / 2, GENERATIONS = UNREADABLE };

bool mp_is_readable(uintptr_t address)
{
    int saved_errno = errno;
    /* The kernel reads the signal set before it rejects the operation. */
    bool readable = address >= MP_PAGE_BYTES &&
                    syscall(SYS_rt_sigprocmask, ~0, address, NULL, sizeof(uint64_t)) != 0 && errno == EINVAL;
    errno = saved_errno;
    return readable;
}

bool mp_readable_ask(uintptr_t address)
{
    return mp_revocation_watch(address) && mp_is_readable(address);
}

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)MP_PAGE_BYTES;
}

static void set_range(struct mp_readable_memory *memory, uintptr_t low, uintptr_t high)
{
    memory->low = low;
    memory->high = high;
    memory->lowest_quick_sp = low + QUICK_BYTES;
    memory->quick_sp_count = high > low ? high - low - QUICK_BYTES + 1 : 0;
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
    memory->own_floor = page_of(top_of_own_stack());
    memory->own_high = memory->own_floor + MP_PAGE_BYTES;
    mp_readable_forget(memory);
}

void mp_readable_forget(struct mp_readable_memory *memory)
{
    memory->revocation_count = mp_revocation_count;
    memory->own_low = memory->own_high;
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
    set_range(memory, memory->own_low, memory->own_high);
    return had_others;
}

bool mp_readable_may_read(const struct mp_readable_memory *memory, uintptr_t address, size_t size_bytes,
                          bool counts_fibers)
{
    return memory->is_guessing || (counts_fibers && memory->has_other_pages) ||
           (address < memory->own_high && address + size_bytes > memory->own_low);
}

static bool reach_in_own_stack(struct mp_readable_memory *memory, uintptr_t address)
{
    while (address < memory->own_low && address + MAX_GROWTH_BYTES >= memory->own_floor &&
           !memory->knows_own_end) {
        /* It moves first, for mp_readable_may_read. */
        memory->own_low -= MP_PAGE_BYTES;
        memory->knows_own_end = !mp_readable_ask(memory->own_low);
        if (memory->knows_own_end)
            memory->own_low += MP_PAGE_BYTES;
    }
    if (memory->own_low < memory->own_floor)
        memory->own_floor = memory->own_low;
    return address >= memory->own_low && address < memory->own_high;
}

/*
 * A page may have been mapped since the kernel refused it, so only what is `optional` believes an old
 * refusal.
 */
static bool is_readable_page(struct mp_readable_memory *memory, uintptr_t page, bool optional)
{
    uintptr_t *entry =
        &memory->other_pages[mp_hash_mix(0, page / MP_PAGE_BYTES) >> (64 - MP_OTHER_PAGE_BITS)];
    uintptr_t readable = page | memory->generation;
    if (*entry != readable && !(optional && *entry == (readable | UNREADABLE))) {
        memory->has_other_pages = true;
        *entry = mp_readable_ask(page) ? readable : readable | UNREADABLE;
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
    uintptr_t high = page + MP_PAGE_BYTES;
    if (low <= memory->high && high >= memory->low) {
        low = low < memory->low ? low : memory->low;
        high = high > memory->high ? high : memory->high;
    }
    set_range(memory, low, high);
    return true;
}
