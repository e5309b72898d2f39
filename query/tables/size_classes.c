#include "query/tables/size_classes.h"

#include <glib.h>
#include <string.h>

#include "wire/entry_points.h"

enum { KIB = 1 << 10, MIB = 1 << 20, PAGE_BYTES = 4 * KIB };

#define MOST_BYTES (INT64_C(1) << 56)

/* A library's name, which a version may follow, or that of an allocator that is linked in. */
static const struct {
    const char *name;
    enum mp_size_classes classes;
} allocators[] = {
    {"libc.so.6", MP_CLASSES_GLIBC},
    {"libjemalloc.so", MP_CLASSES_JEMALLOC},
    {"jemalloc", MP_CLASSES_JEMALLOC},
    {"libtcmalloc.so", MP_CLASSES_TCMALLOC},
    {"libtcmalloc_minimal.so", MP_CLASSES_TCMALLOC},
    {"libtcmalloc_and_profiler.so", MP_CLASSES_TCMALLOC},
    {"tcmalloc", MP_CLASSES_TCMALLOC},
    {"libmimalloc.so.2", MP_CLASSES_MIMALLOC_2},
    {"libmimalloc.so", MP_CLASSES_MIMALLOC},
    {"mimalloc", MP_CLASSES_MIMALLOC},
};

enum mp_size_classes mp_size_classes_of(const char *allocator)
{
    for (size_t i = 0; allocator && i < G_N_ELEMENTS(allocators); i++) {
        size_t length = strlen(allocators[i].name);
        if (strncmp(allocator, allocators[i].name, length) == 0 &&
            !allocator[length + strspn(allocator + length, ".0123456789")])
            return allocators[i].classes;
    }
    return MP_CLASSES_UNKNOWN;
}

/* Only the pool tells for mallocx, whose one symbol has both forms, and in format 2, which has no symbols. */
bool mp_may_be_aligned(const char *entry_point, const char *pool)
{
    for (unsigned entry = 0; entry_point && entry < MP_ENTRY_NONE; entry++) {
        if (g_str_equal(entry_point, mp_entry_point(entry).symbol) && !strstr(entry_point, "allocx"))
            return mp_entry_point(entry).is_aligned;
    }
    return g_strcmp0(pool, "aligned") == 0;
}

/* `unit` is a power of two. */
static int64_t round_up(int64_t size, int64_t unit)
{
    return (size + unit - 1) & -unit;
}

/* A chunk has a header of one word. A large one may have a mapping of its own, and two words. */
static int64_t glibc_size(int64_t size, uint64_t address, bool may_be_aligned)
{
    enum { WORD = 8, HEADER = 2 * WORD, LEAST_CHUNK = 32 };
    int64_t chunk = MAX(round_up(size + WORD, HEADER), LEAST_CHUNK);
    if (chunk >= MP_LEAST_MAPPED_BYTES && may_be_aligned)
        return MP_UNKNOWN_SIZE;
    if (chunk >= MP_LEAST_MAPPED_BYTES && (!address || address % PAGE_BYTES == HEADER))
        return round_up(chunk + WORD, PAGE_BYTES) - HEADER;
    return chunk - WORD;
}

/* 8, then by 16, then four classes for each doubling. */
static int64_t quarter_size(int64_t size)
{
    return size <= 8 ? 8 : round_up(size, MAX(INT64_C(1) << g_bit_storage((gulong)size - 1) >> 3, 16));
}

static int64_t tcmalloc_size(int64_t size)
{
    /* Eight for each doubling, less those that would fit no more blocks into their span. */
    static const int32_t middle_classes[] = {
        896,  1024, 1152, 1280, 1408, 1536, 1792,  2048,  2304,  2560,  2816,  3072,  3328,  4096,
        4608, 5120, 6144, 6656, 8192, 9216, 10240, 12288, 13312, 16384, 20480, 24576, 26624, 32768};
    if (size <= 768)
        return size <= 8 ? 8 : round_up(size, size <= 256 ? 16 : size <= 512 ? 32 : 64);
    for (size_t i = 0; size <= 32 * KIB; i++) {
        if (size <= middle_classes[i])
            return middle_classes[i];
    }
    return round_up(size, 8 * KIB);
}

static int64_t mimalloc_2_size(int64_t size)
{
    if (size <= 128 * KIB)
        return quarter_size(size);
    return round_up(size, size <= 512 * KIB ? 64 * KIB
                          : size < 8 * MIB  ? 512 * KIB
                          : size < 32 * MIB ? MIB
                                            : 4 * MIB);
}

int64_t mp_usable_size(enum mp_size_classes classes, int64_t size, uint64_t address, bool may_be_aligned)
{
    /* The others choose a class by the alignment, which is not recorded. */
    if (size < 0 || size > MOST_BYTES || (may_be_aligned && classes != MP_CLASSES_GLIBC))
        return MP_UNKNOWN_SIZE;
    switch (classes) {
    case MP_CLASSES_GLIBC:
        return glibc_size(size, address, may_be_aligned);
    case MP_CLASSES_JEMALLOC:
        return quarter_size(size);
    case MP_CLASSES_TCMALLOC:
        return tcmalloc_size(size);
    case MP_CLASSES_MIMALLOC:
        return size <= 64 * KIB ? quarter_size(size) : MP_UNKNOWN_SIZE;
    case MP_CLASSES_MIMALLOC_2:
        return mimalloc_2_size(size);
    default:
        return MP_UNKNOWN_SIZE;
    }
}
