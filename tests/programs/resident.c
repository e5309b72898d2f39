/* Holds known amounts of each part of the resident memory, and maps and unmaps in every way. */
#include <sys/mman.h>

#include "common.h"

enum { MIB = 1 << 20, BLOCK_BYTES = 2048, BLOCKS = 24 * MIB / BLOCK_BYTES, RW = PROT_READ | PROT_WRITE };

static char globals[4 * MIB];
static char *blocks[BLOCKS];

static char *touch(void *memory, size_t size)
{
    CHECK(memory != MAP_FAILED);
    return keep(memset(memory, 1, size));
}

#define MAP(name, size, flags, fd) \
    SITE char *name(void *address) \
    { \
        return keep(mmap(address, size, RW, flags, fd, 0)); \
    }

static int file;
MAP(half_touched, 32 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1)
MAP(shared, 2 * MIB, MAP_SHARED | MAP_ANONYMOUS, -1)
MAP(of_file, 20 * MIB, MAP_SHARED, file)
MAP(cut_up, 10 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1)
MAP(laid_over, 2 * MIB, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1)
MAP(before_move, MIB, MAP_PRIVATE, file)
MAP(churned, MIB - 1, MAP_PRIVATE | MAP_ANONYMOUS, -1)

SITE void moved(void *old)
{
    CHECK(mremap(old, MIB, 3 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}

SITE void from_break(void)
{
    CHECK((intptr_t)sbrk(3 * MIB) != -1 && (intptr_t)sbrk(-MIB) != -1);
}

static void *churn(void *unused)
{
    for (int i = 0; i < 500; i++)
        CHECK(munmap(churned(NULL), MIB - 1) == 0);
    return unused;
}

int main(void)
{
    file = memfd_create("file", 0);
    CHECK(ftruncate(file, 20 * MIB) == 0);
    touch(half_touched(NULL), 16 * MIB);
    touch(shared(NULL), 2 * MIB);
    touch(of_file(NULL), 20 * MIB);
    touch(globals, sizeof globals);

    char *pieces = cut_up(NULL);
    CHECK(munmap(pieces + MIB, MIB) == 0 && munmap(pieces + 1, MIB) == -1 && errno == EINVAL);
    laid_over(pieces + 5 * MIB);
    moved(before_move(NULL));
    from_break();
    run_threads(4, churn);

    touch(malloc(64 * MIB), 2 * MIB);
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = touch(malloc(BLOCK_BYTES), BLOCK_BYTES);
    for (int i = 0; i < BLOCKS; i += 2)
        free(blocks[i]);
    checkpoint("ready");
    return 0;
}
