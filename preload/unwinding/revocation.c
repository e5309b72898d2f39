#include "preload/unwinding/revocation.h"

#include <errno.h>
#include <sys/mman.h>

#include "preload/session/internal.h"
#include "wire/futex.h"

enum { NOTICES = 32, WATCH_WORDS = 1 << 17, MAX_WAITS = 10000, WAIT_US = 50 };

/* A notice is the first page, the number of pages, and this bit while the kernel is making the change. */
enum { FIRST_PAGE_SHIFT = 28, MAX_PAGES = (1 << (FIRST_PAGE_SHIFT - 1)) - 1, UNDER_WAY = MAX_PAGES + 1 };

/*
 * A walker sets its page's bit and then reads the notices; a revoker posts its notice and then reads the
 * bits. So at least one of them sees the other.
 */
static struct revocation_board {
    _Atomic uint64_t notices[NOTICES];
    _Atomic uint32_t used_notices;         /* a bit for each that has ever been posted */
    _Atomic uint64_t watched[WATCH_WORDS]; /* pages that lie 32 GiB apart share a bit */
} * board;

_Atomic uint32_t mp_revocation_count;

bool mp_revocation_init(void)
{
    struct revocation_board *pages = mp_pages_wiped_on_fork(sizeof *board);
    /* A huge page would make resident the many parts that are never touched. */
    if (pages)
        madvise(pages, sizeof *board, MADV_NOHUGEPAGE);
    board = pages;
    return pages != NULL;
}

/* True if any of them was watched. */
static bool stop_watching(uint64_t page, uint64_t count)
{
    bool found = false;
    for (uint64_t end = page + (count < WATCH_WORDS * 64 ? count : WATCH_WORDS * 64); page < end;
         page = (page | 63) + 1) {
        _Atomic uint64_t *word = &board->watched[page / 64 % WATCH_WORDS];
        uint64_t bits = (end - page < 64 ? (UINT64_C(1) << (end - page)) - 1 : UINT64_MAX) << page % 64;
        if (*word & bits) {
            *word &= ~bits;
            found = true;
        }
    }
    return found;
}

struct mp_revocation mp_revocation_announce(uintptr_t address, size_t size_bytes)
{
    struct mp_revocation revocation = {0};
    if (!board || !size_bytes)
        return revocation;
    uint64_t page = address / MP_PAGE_BYTES,
             count = (address % MP_PAGE_BYTES + size_bytes - 1) / MP_PAGE_BYTES + 1;
    revocation.pages = page << FIRST_PAGE_SHIFT | (count < MAX_PAGES ? count : MAX_PAGES);
    for (unsigned i = 0; i < NOTICES && !revocation.notice; i++) {
        if (!(board->used_notices >> i & 1))
            board->used_notices |= 1u << i;
        if (atomic_compare_exchange_strong(&board->notices[i], &(uint64_t){0}, revocation.pages))
            revocation.notice = &board->notices[i];
    }
    revocation.is_watched = stop_watching(page, count);
    if (revocation.is_watched)
        mp_revocation_count++;
    return revocation;
}

void mp_revocation_begin(struct mp_revocation *revocation)
{
    revocation->pages |= UNDER_WAY;
    if (revocation->notice)
        atomic_store_explicit(revocation->notice, revocation->pages, memory_order_release);
}

void mp_revocation_end(const struct mp_revocation *revocation)
{
    if (revocation->notice)
        atomic_compare_exchange_strong(revocation->notice, &(uint64_t){revocation->pages}, 0);
}

static bool covers(uint64_t notice, uint64_t page)
{
    return page - (notice >> FIRST_PAGE_SHIFT) < (notice & MAX_PAGES);
}

bool mp_revocation_watch(uintptr_t address)
{
    uint64_t page = address / MP_PAGE_BYTES;
    board->watched[page / 64 % WATCH_WORDS] |= UINT64_C(1) << page % 64;
    int saved_errno = errno, waits = 0;
    _Atomic uint64_t *notice = board->notices;
    for (uint32_t used = board->used_notices; used; used >>= 1, notice++) {
        /* The pages may be unmapped already, and in use as a new stack. Only the kernel knows, afterwards. */
        for (uint64_t pages; covers(pages = *notice, page) && pages & UNDER_WAY;) {
            /* Its thread may have left through a signal handler. */
            if (++waits > MAX_WAITS)
                atomic_compare_exchange_strong(notice, &pages, 0);
            else
                mp_sleep_us(WAIT_US);
        }
        errno = saved_errno;
        if (covers(*notice, page))
            return false;
    }
    return true;
}
