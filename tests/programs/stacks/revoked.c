/*
 * For x86-64. Allocates on stacks beside memory that is readable at first and then is not. Its argument is a
 * seed, and it prints how many blocks of 7,301 bytes it has allocated.
 */
#include <alloca.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "common.h"

enum { PAGE_BYTES = 4096, PAGES = 32, AREA_BYTES = PAGES * PAGE_BYTES, LOWEST_TOP = 16, ROUNDS = 400 };
enum { REPEATS = 40 }; /* enough for the shim to remember a stack */
enum { GUARD_INSTALL = 102 };

static uint64_t seed;
static _Atomic long block_count;

SITE void allocate(void)
{
    for (int i = 0; i < REPEATS; i++, block_count++)
        free(keep(malloc(7301)));
}

SITE void recurse(int depth)
{
    keep(alloca(600));
    if (depth)
        recurse(depth - 1);
    else
        allocate();
    keep(&seed);
}

SITE void deep(void)
{
    recurse(40);
    keep(&seed);
}

/* Each runs a job on the stack at `top`, and each leads a walk on to what lies above that. */
typedef void starter(void *top, void (*job)(void));
starter with_tables, with_same_tables, with_large_frame, with_frame_pointer, with_expression;

#define SWITCH(name, before, setup, after) \
    __asm__(".text\n" #name ":\n" before "\npush %rbx; push %rbp; mov %rsp, %rbx; mov %rdi, %rsp\n" setup \
            "\ncall *%rsi; mov %rbx, %rsp; pop %rbp; pop %rbx; ret\n" after)

SWITCH(with_tables, ".cfi_startproc", "", ".cfi_endproc");
SWITCH(with_same_tables, ".cfi_startproc", "", ".cfi_endproc");
SWITCH(with_large_frame, ".cfi_startproc", ".cfi_def_cfa_offset 6000", ".cfi_endproc");
SWITCH(with_frame_pointer, "", "lea 64(%rsp), %rbp", "");
/* The caller's sp is the word at the top. */
SWITCH(with_expression, ".cfi_startproc", ".cfi_escape 0x0f, 3, 0x77, 0, 0x06", ".cfi_endproc");

static char *map_area(void *address, int protection)
{
    char *area =
        mmap(address, AREA_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
    CHECK(area != MAP_FAILED);
    return area;
}

/* No hook sees it, as none sees the C library's own. */
static long bare_call(long number, void *address, size_t size_bytes)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(address), "S"(size_bytes), "d"(0L)
                     : "rcx", "r11", "memory");
    return number;
}

enum way { PROTECT, UNMAP, MAP_OVER, MOVE, KEY, GUARD, BY_NUMBER, BARE_PROTECT, BARE_UNMAP, WAYS };

static void take_away(enum way way, char *start, size_t size_bytes)
{
    static char *elsewhere;
    elsewhere = elsewhere ? elsewhere : map_area(NULL, PROT_NONE);
    switch (way) {
    case GUARD:
        if (madvise(start, size_bytes, GUARD_INSTALL) == 0)
            return;
        /* fall through */
    case PROTECT:
        CHECK(mprotect(start, size_bytes, PROT_NONE) == 0);
        return;
    case UNMAP:
        CHECK(munmap(start, size_bytes) == 0);
        return;
    case MAP_OVER:
        CHECK(mmap(start, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == start);
        return;
    case MOVE:
        CHECK(mremap(start, size_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
        return;
    case KEY:
        CHECK(pkey_mprotect(start, size_bytes, PROT_NONE, -1) == 0);
        return;
    case BY_NUMBER:
        CHECK(syscall(SYS_mprotect, start, size_bytes, PROT_NONE) == 0);
        return;
    default:
        CHECK(bare_call(way == BARE_UNMAP ? SYS_munmap : SYS_mprotect, start, size_bytes) == 0);
    }
}

SITE uintptr_t return_address(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

/* With zeros, rubbish, pointers up the stack, or return addresses. */
static void fill(char *area, int kind)
{
    for (uintptr_t *word = (uintptr_t *)area; (char *)word < area + AREA_BYTES; word++) {
        uintptr_t values[] = {0, 0x5a5a5a5a5a5a5a58, (uintptr_t)(word + 100), return_address()};
        *word = values[kind];
    }
}

/* `start` runs a job on the whole area, on a part of it, and again on that part once the rest has gone. */
static void shrink(starter *start, enum way way, int filling)
{
    char *area = map_area(NULL, PROT_READ | PROT_WRITE), *end = area + AREA_BYTES;
    char *edge = area + (LOWEST_TOP + next_random(&seed) % 8) * PAGE_BYTES;
    char *top = edge - next_random(&seed) % 3 * 16;
    start(end, deep);
    fill(area, filling);
    start(top, allocate);
    take_away(way, edge, (size_t)(end - edge));
    start(top, allocate);
    start(top, deep);
    /* The shim may have mapped something in the hole. */
    bool has_hole = way == UNMAP || way == MOVE || way == BARE_UNMAP;
    CHECK(munmap(area, (size_t)((has_hole ? edge : end) - area)) == 0);
}

static void shrink_at_random(void)
{
    static starter *const starters[] = {with_tables, with_large_frame, with_frame_pointer, with_expression};
    /* Each is first seen to be wrong. `mislead` has the other case. */
    for (int i = 0; i < 4; i++)
        shrink(starters[i], next_random(&seed) % WAYS, (int)(next_random(&seed) % 3));
    for (int round = 0; round < ROUNDS; round++)
        shrink(starters[next_random(&seed) % 4], next_random(&seed) % WAYS, (int)(next_random(&seed) % 4));
}

/* The first walk finds return addresses above the top, so nothing shows that the tables are wrong. */
static void mislead(enum way way)
{
    char *area = map_area(NULL, PROT_READ | PROT_WRITE), *top = area + AREA_BYTES / 2;
    fill(area, 3);
    with_same_tables(top, allocate);
    take_away(way, top, AREA_BYTES / 2);
    with_same_tables(top, allocate);
}

static void detach_above(void)
{
    char *area = map_area(NULL, PROT_READ | PROT_WRITE), *top = area + AREA_BYTES / 2;
    int id = shmget(IPC_PRIVATE, AREA_BYTES / 2, 0600);
    CHECK(shmat(id, top, SHM_REMAP) == top && shmctl(id, IPC_RMID, NULL) == 0);
    fill(area, 3);
    with_same_tables(top, allocate);
    CHECK(shmdt(top) == 0);
    with_same_tables(top, allocate);
}

SITE void protect_callers(char *page)
{
    keep(alloca(2 * PAGE_BYTES));
    for (int i = 0; i < 3; i++) {
        CHECK(mprotect(page, PAGE_BYTES, i == 1 ? PROT_NONE : PROT_READ | PROT_WRITE) == 0);
        allocate();
    }
    free(keep(malloc(7302)));
}

SITE void leave_a_gap(char *page)
{
    keep(alloca(2 * PAGE_BYTES));
    protect_callers(page);
    keep(page);
}

/* This function's own return address is protected for a while. */
SITE void protect_own_stack(void)
{
    char *page = (char *)((uintptr_t)__builtin_frame_address(0) & -(uintptr_t)PAGE_BYTES);
    keep(alloca(PAGE_BYTES));
    leave_a_gap(page);
    keep(page);
}

SITE void *thread_main(void *unused)
{
    keep(alloca(4 * PAGE_BYTES));
    protect_own_stack();
    keep(&seed);
    return unused;
}

static char *contested;
static _Atomic bool is_over;

/* One thread walks while the other keeps taking away what is above its stack. */
static void *contest(void *index)
{
    char *top = contested + AREA_BYTES / 2;
    for (int round = 0; index && round < 1000; round++)
        with_tables(top, allocate);
    is_over |= index != NULL;
    while (!is_over)
        CHECK(mprotect(top, AREA_BYTES / 2, PROT_NONE) == 0 && mprotect(top, AREA_BYTES / 2, PROT_READ) == 0);
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    seed = strtoull(argv[1], NULL, 10);
    if (seed % 8 == BARE_PROTECT)
        detach_above();
    else
        mislead(seed % 8);
    shrink_at_random();
    thread_main(NULL);
    run_in_thread_and_child(thread_main);
    block_count += 3 * REPEATS; /* the child's */
    fill(contested = map_area(NULL, PROT_READ | PROT_WRITE), 3);
    run_threads(2, contest);
    printf("%ld\n", block_count);
    return 0;
}
