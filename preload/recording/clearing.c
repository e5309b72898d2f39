#include "preload/recording/clearing.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/recording/thread.h"
#include "preload/session/real.h"
#include "wire/hash.h"

enum {
    SMALL_BYTES = 4096,      /* touches two pages at most */
    MEDIUM_BYTES = 32 << 10, /* takes less time to read than to ask the kernel about */
    PAGES_A_QUERY = 512,
    SEEN_PAGE_BITS = 1 << 21,
    PROBE_BYTES = 2048, /* too large for glibc's thread cache, which fills nothing */
};

/* How much stack the allocators' usual paths use, and how much ours does for a block that is not small. */
enum { USUAL_STACK_BYTES = 304, DEEP_STACK_BYTES = 1024 };

/*
 * A loop that takes and frees a large scratch buffer would spend all its time here. So each call stack has an
 * allowance of bytes, which grows back by one a nanosecond: a few percent of what a processor can clear.
 */
enum { ALLOWANCE_BYTES = 1 << 30, QUERY_COST_BYTES = 16 << 10, ALLOWANCE_BITS = 10 };

/* Threads share the table without a lock; a race only gives a stack more allowance. */
static struct clearing_allowance {
    _Atomic uint64_t key, whole_at_ns;
} allowances[1 << ALLOWANCE_BITS];

/* A bit for each page that has been in a medium block, wrapping round. A wrong bit only costs time. */
static _Atomic uint8_t seen_pages[SEEN_PAGE_BITS / 8];

/* jemalloc's usable size for each small size, in steps of a word. 0: the allocator must be asked. */
static uint16_t size_classes[MP_SIZE_CLASSES];

bool mp_clearing_glibc_chunks, mp_clearing_is_wanted;
static bool is_on, has_glibc_chunks;
static size_t (*real_usable_size)(void *);
static unsigned page_shift;

#if __has_attribute(zero_call_used_regs)
#define WIPES_REGISTERS __attribute__((noinline, no_stack_protector, zero_call_used_regs("all-gpr")))
#else
#define WIPES_REGISTERS __attribute__((noinline, no_stack_protector))
#endif

/* Volatile, since a memset would be dropped, or made into a string instruction that is slow to start. */
MP_INLINE void wipe(volatile mp_lanes *vectors, size_t size_bytes)
{
#pragma GCC unroll 64
    for (size_t i = 0; i < size_bytes / sizeof *vectors; i++)
        vectors[i] = (mp_lanes){0};
}

/* If clang knows that a function returns its argument, callers keep their own copy and make no tail call. */
MP_INLINE void *opaque(void *block)
{
    __asm__("" : "+r"(block));
    return block;
}

WIPES_REGISTERS void *mp_clear_dead_stack(void *block)
{
    volatile mp_lanes dead[USUAL_STACK_BYTES / sizeof(mp_lanes)];
    wipe(dead, sizeof dead);
    return opaque(block);
}

static WIPES_REGISTERS void *clear_deep_dead_stack(void *block)
{
    volatile mp_lanes dead[DEEP_STACK_BYTES / sizeof(mp_lanes)];
    wipe(dead, sizeof dead);
    return opaque(block);
}

static bool gives_filled_block(void)
{
    unsigned char *block = mp_real.malloc(PROBE_BYTES);
    if (!block)
        return false;
    /* The allocator's own links may lie at either end. */
    const unsigned char *middle = block + PROBE_BYTES / 4;
    bool filled = middle[0] && memcmp(middle, middle + 1, PROBE_BYTES / 2) == 0;
    memset(block, 0, PROBE_BYTES);
    /* tcmalloc allocates in its first call of this, which must therefore not come from a hook. */
    if (real_usable_size)
        real_usable_size(block);
    mp_real.free(block);
    return filled;
}

static void learn_size_classes(void)
{
    /* tcmalloc has nallocx too, but its realloc gives more than that says. */
    size_t (*usable_for)(size_t, int) = mp_real_next("mallocx") ? mp_real_next("nallocx") : NULL;
    if (!is_on || !real_usable_size || !usable_for)
        return;
    for (size_t words = 1; words <= SMALL_BYTES / sizeof(size_t); words++) {
        size_t size = words * sizeof(size_t), usable_bytes = usable_for(size, 0);
        size_classes[words] =
            usable_bytes == usable_for(size - sizeof(size_t) + 1, 0) ? (uint16_t)usable_bytes : 0;
    }
}

void mp_clearing_check_fill(void)
{
    if (!mp_clearing_is_wanted)
        return;
    struct mp_internal_section section = mp_internal_begin();
    /* The second block is a recycled one, which shows a fill that is made on free. */
    gives_filled_block();
    is_on = !gives_filled_block();
    mp_clearing_glibc_chunks = is_on && has_glibc_chunks;
    mp_internal_end(&section);
}

/* A library may replace only some of these, and then nothing tells whose block an address is. */
static bool is_one_allocator(void)
{
    static const char *const names[] = {"malloc_usable_size", "calloc",         "realloc", "memalign",
                                        "aligned_alloc",      "posix_memalign", "mallocx", "nallocx"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        void *function = mp_real_next(names[i]);
        if (function && !mp_is_allocator_function(function))
            return false;
    }
    return true;
}

void mp_clearing_start(void)
{
    real_usable_size = is_one_allocator() ? mp_real_next("malloc_usable_size") : NULL;
    /* With memory tagging, a chunk's header cannot be read through the block's address. */
    const char *tunables = getenv("GLIBC_TUNABLES");
    has_glibc_chunks =
        mp_real.is_libc && real_usable_size && !(tunables && strstr(tunables, "glibc.mem.tagging"));
    page_shift = (unsigned)__builtin_ctz((unsigned)getpagesize());
    mp_clearing_is_wanted = mp_control->leak_scan && !mp_settings.sample_bytes;
    mp_clearing_check_fill();
    learn_size_classes();
}

static char *page_start(const char *address)
{
    return (char *)((uintptr_t)address >> page_shift << page_shift);
}

static char *earlier(char *one, char *other)
{
    return one < other ? one : other;
}

/* Reading a page that was never written does not make it resident. */
static void clear_if_written(char *start, char *end)
{
    for (char *next; start < end; start = next) {
        next = earlier(page_start(start) + ((size_t)1 << page_shift), end);
        size_t length = (size_t)(next - start);
        if (start[0] || memcmp(start, start + 1, length - 1) != 0)
            memset(start, 0, length);
    }
}

/* For at most PAGES_A_QUERY pages. It spares the others even a read, and returns how many bytes it read. */
static size_t clear_resident(char *start, char *end)
{
    unsigned char resident[PAGES_A_QUERY];
    char *page = page_start(start);
    int saved_errno = errno;
    bool known = !mp_process_is_sandboxed && !mp_process_lacks_mincore &&
                 syscall(SYS_mincore, page, end - page, resident) == 0;
    errno = saved_errno;
    size_t page_bytes = (size_t)1 << page_shift, read_bytes = 0;
    for (size_t i = 0; page < end; i++, page += page_bytes) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the kernel has filled it */
        if (!known || resident[i] & 1) {
            clear_if_written(i ? page : start, earlier(page + page_bytes, end));
            read_bytes += page_bytes;
        }
    }
    return read_bytes;
}

/* Marks the pages, and tells whether all were marked before. */
static bool were_seen(const char *start, const char *end)
{
    bool all = true;
    for (uintptr_t page = (uintptr_t)start >> page_shift; page << page_shift < (uintptr_t)end; page++) {
        _Atomic uint8_t *byte = &seen_pages[page % SEEN_PAGE_BITS / 8];
        if (!(*byte >> page % 8 & 1)) {
            *byte |= (uint8_t)(1 << page % 8);
            all = false;
        }
    }
    return all;
}

/* Not inline, for the same reason as mp_order_system_stamp. */
static __attribute__((noinline)) void clear_large(char *start, char *end, uint32_t slot)
{
    uint64_t key = mp_hash_mix(mp_hash_mix(0, (uintptr_t)mp_self), slot), now_ns = mp_monotonic_ns();
    struct clearing_allowance *allowance = &allowances[key >> (64 - ALLOWANCE_BITS)];
    uint64_t whole_at_ns = allowance->whole_at_ns;
    uint64_t used_bytes = allowance->key == key && whole_at_ns > now_ns ? whole_at_ns - now_ns : 0;
    /* The allocator's links are at the start. */
    if (used_bytes >= ALLOWANCE_BYTES)
        clear_if_written(start, start + MP_TINY_CHUNK_BYTES);
    for (char *next; start < end && used_bytes < ALLOWANCE_BYTES; start = next) {
        next = earlier(page_start(start) + ((size_t)PAGES_A_QUERY << page_shift), end);
        used_bytes += QUERY_COST_BYTES + clear_resident(start, next);
    }
    atomic_store_explicit(&allowance->key, key, memory_order_relaxed);
    atomic_store_explicit(&allowance->whole_at_ns, now_ns + used_bytes, memory_order_relaxed);
}

static __attribute__((noinline)) void *clear_by_page(char *block, size_t start, size_t end, uint32_t slot)
{
    if (end - start > MEDIUM_BYTES)
        clear_large(block + start, block + end, slot);
    else if (end - start <= SMALL_BYTES || were_seen(block + start, block + end))
        clear_if_written(block + start, block + end);
    else
        clear_resident(block + start, block + end);
    return end - start > SMALL_BYTES ? clear_deep_dead_stack(block) : mp_clear_dead_stack(block);
}

static size_t chunk_header(const void *block)
{
    return ((const size_t *)block)[-1];
}

static size_t chunk_usable_bytes(const void *block)
{
    size_t header = chunk_header(block);
    return (header & ~(size_t)MP_CHUNK_FLAGS) - (header & MP_CHUNK_IS_MAPPED ? 2 : 1) * sizeof header;
}

size_t mp_clearing_usable_bytes(void *block)
{
    if (mp_clearing_glibc_chunks)
        return chunk_usable_bytes(block);
    /* tcmalloc answers 0 until its constructor has run. */
    size_t usable_bytes = is_on && real_usable_size ? real_usable_size(block) : 0;
    return usable_bytes ? usable_bytes : SIZE_MAX;
}

/* As clear_if_written, for one word or a length that suits mp_clear_tiny, inside one page. */
MP_INLINE void clear_tiny_if_written(char *start, size_t length)
{
    if (length == sizeof(uint64_t)) {
        if (memcmp(start, &(uint64_t){0}, sizeof(uint64_t)) != 0)
            memset(start, 0, sizeof(uint64_t));
        return;
    }
    mp_lanes written = {0};
#pragma GCC unroll 5
    for (size_t i = 0; i < MP_TINY_PIECES; i++) {
        mp_lanes piece;
        memcpy(&piece, start + i * mp_tiny_stride(length), sizeof piece);
        written |= piece;
    }
    if (mp_lane_bits(written != 0))
        mp_clear_tiny(start, length);
}

static __attribute__((noinline)) void *clear_other_block(void *block, size_t size, uint32_t slot,
                                                         size_t kept_bytes)
{
    size_t end = real_usable_size ? real_usable_size(block) : size;
    return kept_bytes < end ? clear_by_page(block, kept_bytes, end, slot) : mp_clear_dead_stack(block);
}

static void *clear_chunk(void *block, uint32_t slot, size_t kept_bytes)
{
    size_t end = chunk_usable_bytes(block);
    /* A mapped chunk comes fresh from the kernel. */
    if (chunk_header(block) & MP_CHUNK_IS_MAPPED || kept_bytes >= end)
        return mp_clear_dead_stack(block);
    if (end - kept_bytes > SMALL_BYTES)
        return clear_by_page(block, kept_bytes, end, slot);
    /* glibc has written a header at each end, so these pages are resident. */
    memset((char *)block + kept_bytes, 0, end - kept_bytes);
    return mp_clear_dead_stack(block);
}

MP_INLINE void *clear_between(void *block, size_t kept_bytes, size_t end, uint32_t slot)
{
    if (kept_bytes >= end)
        return mp_clear_dead_stack(block);
    char *start = (char *)block + kept_bytes;
    size_t length = end - kept_bytes;
    if (length > MP_TINY_CHUNK_BYTES || length % sizeof(size_t) ||
        page_start(start) != page_start(start + length - 1))
        return clear_by_page(block, kept_bytes, end, slot);
    clear_tiny_if_written(start, length);
    return mp_clear_dead_stack(block);
}

void *mp_clear_unless_filled(void *block, size_t start, size_t end, uint32_t slot)
{
    uint64_t last = 0;
    if (end >= start + sizeof last && end - start <= SMALL_BYTES)
        memcpy(&last, (char *)block + end - sizeof last, sizeof last);
    else if (end > start)
        memcpy(&last, (char *)block + start, end - start < sizeof last ? 1 : sizeof last);
    /* jemalloc's, mimalloc's, tcmalloc's, and the one that most engines use. */
    bool is_filled = last == UINT64_C(0xa5a5a5a5a5a5a5a5) || last == UINT64_C(0xd0d0d0d0d0d0d0d0) ||
                     last == UINT64_C(0xabababababababab) || last == UINT64_C(0xcdcdcdcdcdcdcdcd);
    return is_filled ? mp_clear_dead_stack(block) : clear_between(block, start, end, slot);
}

void *mp_clear_from(void *block, size_t size, uint32_t slot, size_t kept_bytes, bool is_plain)
{
    if (mp_clearing_glibc_chunks)
        return clear_chunk(block, slot, kept_bytes);
    if (!is_on)
        return block;
    size_t end =
        is_plain && size <= SMALL_BYTES ? size_classes[(size + sizeof(size_t) - 1) / sizeof(size_t)] : 0;
    if (!end)
        return clear_other_block(block, size, slot, kept_bytes);
    return clear_between(block, kept_bytes, end, slot);
}

void *mp_clear_moved(void *block, size_t size, uint32_t slot, size_t old_usable_bytes, bool is_plain)
{
    /* A block that moves as it shrinks brings only `size` bytes along. */
    bool shrank = size < old_usable_bytes && old_usable_bytes != SIZE_MAX &&
                  mp_clearing_usable_bytes(block) < old_usable_bytes;
    return mp_clear_from(block, size, slot, shrank ? size : old_usable_bytes, is_plain);
}
