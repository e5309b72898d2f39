/* Looks at what blocks hold as they are handed out. The argument names the check. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common.h"

enum { DIRT = 0xd1, DATA = 0x77, SLOTS = 64, WAYS = 10 };

static bool is_all(const void *block, size_t start, size_t end, int byte)
{
    const volatile unsigned char *bytes = block;
    for (size_t i = start; i < end; i++)
        if (bytes[i] !=
            byte) /* NOLINT(clang-analyzer-core.UndefinedBinaryOperatorResult): that is the point */
            return false;
    return true;
}

static void *fill(void *block, int byte)
{
    return keep(memset(block, byte, malloc_usable_size(block)));
}

static void *find(const char *name)
{
    return keep(dlsym(RTLD_DEFAULT, name));
}

static bool has_jemalloc(void)
{
    extern __attribute__((weak)) void *mallocx(size_t, int);
    return mallocx != NULL;
}

static void *allocate(unsigned way, size_t size)
{
    void *block = NULL;
    switch (way) {
    case 0:
        return calloc(1, size);
    case 1:
        return realloc(NULL, size);
    case 2:
        return posix_memalign(&block, 64, size) ? NULL : block;
    case 3:
        return aligned_alloc(32, size);
    case 4:
        return memalign(256, size);
    case 5:
        return valloc(size);
    case 6:
        return pvalloc(size);
    case 7:
        return has_jemalloc() ? ((void *(*)(size_t, int))find("mallocx"))(size, 0) : malloc(size);
    case 8:
        return ((void *(*)(size_t))find("_Znwm"))(size);
    default:
        return malloc(size);
    }
}

static size_t random_size(uint64_t *seed)
{
    uint64_t limit = UINT64_C(16) << next_random(seed) % 15;
    return 1 + next_random(seed) % limit;
}

/* All that was usable survives a growth, and what is added is clear. */
static void *grow(void *block, size_t more, unsigned way)
{
    size_t usable = malloc_usable_size(fill(block, DATA));
    if (way == 0 && has_jemalloc())
        ((size_t(*)(void *, size_t, size_t, int))find("xallocx"))(block, usable + more, 0, 0);
    else if (way == 1 && has_jemalloc())
        block = keep(((void *(*)(void *, size_t, int))find("rallocx"))(block, usable + more, 0));
    else
        block = keep(realloc(block, usable + more));
    CHECK(is_all(block, 0, usable, DATA));
    CHECK(is_all(block, usable, malloc_usable_size(block), 0));
    return block;
}

static void check_cleared(void)
{
    static void *slots[SLOTS];
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        void **slot = &slots[next_random(&seed) % SLOTS];
        free(*slot);
        errno = EDOM;
        void *block = keep(allocate(next_random(&seed) % WAYS, random_size(&seed)));
        CHECK(errno == EDOM);
        CHECK(is_all(block, 0, malloc_usable_size(block), 0));
        if (round % 3 == 0)
            block = grow(block, random_size(&seed), next_random(&seed) % 4);
        *slot = fill(block, DIRT);
    }
}

/* Each small size is cleared to its end and no further, whether the block is new, grown or shrunk. */
static void check_every_size(void)
{
    for (size_t size = 1; size <= 4200; size++) {
        void *blocks[6];
        for (size_t i = 0; i < 6; i++)
            blocks[i] = fill(keep(malloc(size)), DIRT);
        for (size_t i = 0; i < 6; i += 2)
            free(blocks[i]);
        blocks[0] = keep(malloc(size));
        blocks[2] = keep(realloc(keep(malloc(1)), size));
        blocks[4] = keep(realloc(keep(malloc(3 * size)), size));
        for (size_t i = 0; i < 6; i++)
            CHECK(is_all(blocks[i], 0, i % 2 ? size : malloc_usable_size(blocks[i]), i % 2 ? DIRT : 0));
        for (size_t i = 0; i < 6; i++)
            free(fill(blocks[i], DIRT));
    }
}

static void check_left_alone(void)
{
    free(fill(malloc(200), DIRT));
    void *block = keep(malloc(200));
    CHECK(is_all(block, 32, 160, DIRT));
    free(block);
}

static void check_filled(int byte)
{
    void *block = keep(malloc(3000));
    CHECK(is_all(block, 0, 3000, byte));
    free(block);
}

static long resident_mib(void)
{
    char text[128];
    FILE *file = keep(fopen("/proc/self/statm", "r"));
    CHECK(fgets(text, sizeof text, file));
    fclose(file);
    return strtol(strchr(text, ' '), NULL, 10) * getpagesize() >> 20;
}

/*
 * Each size makes 128 MiB of blocks, fresh and then recycled, of which only an allocator's headers are
 * written.
 */
static void check_untouched(void)
{
    static void *blocks[2048];
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    long before_mib = resident_mib();
    for (size_t size = 64 << 10; size <= 128 << 20; size *= 4) {
        size_t count = (128 << 20) / size;
        for (size_t i = 0; i < count; i++)
            blocks[i] = keep(malloc(size));
        CHECK(resident_mib() - before_mib < 32);
        for (size_t i = 0; i < count; i++)
            free(blocks[i]);
    }
}

/* jemalloc keeps no headers between blocks, so even small ones may leave their pages untouched. */
static void check_small_untouched(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (size_t size = 64; size <= 4096; size *= 8) {
        long before_mib = resident_mib();
        for (size_t i = 0; i < (32 << 20) / size; i++)
            keep(malloc(size));
        CHECK(resident_mib() - before_mib < 24);
    }
}

SITE void *take_scratch(void)
{
    return keep(malloc(4 << 20));
}

/* A loop over a large buffer is given up on, but not the next user of its memory. */
static void check_scratch_loop(void)
{
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    free(fill(take_scratch(), DIRT));
    bool left_alone = false;
    for (int round = 0; round < 100000 && !left_alone; round++) {
        char *scratch = take_scratch();
        left_alone = !is_all(scratch, 3 << 20, (3 << 20) + 1, 0);
        scratch[3 << 20] = 1;
        free(keep(scratch));
    }
    CHECK(left_alone);
    void *kept = keep(malloc(4 << 20));
    CHECK(is_all(kept, 0, 4 << 20, 0));
    free(kept);
}

static void forbid_mincore(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mincore, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "cleared") == 0) {
        check_cleared();
    } else if (strcmp(argv[1], "left-alone") == 0) {
        check_left_alone();
    } else if (strcmp(argv[1], "filled") == 0) {
        check_filled(0xa5);
    } else if (strcmp(argv[1], "mallopt") == 0) {
        mallopt(M_PERTURB, 0x5a);
        check_filled(0xa5);
        mallopt(M_PERTURB, 0);
        check_filled(0);
    } else if (strcmp(argv[1], "untouched") == 0) {
        check_untouched();
    } else if (strcmp(argv[1], "small-untouched") == 0) {
        check_small_untouched();
    } else if (strcmp(argv[1], "every-size") == 0) {
        check_every_size();
    } else if (strcmp(argv[1], "scratch-loop") == 0) {
        check_scratch_loop();
    } else {
        CHECK(strcmp(argv[1], "sandboxed") == 0);
        forbid_mincore();
        check_cleared();
    }
    return 0;
}
