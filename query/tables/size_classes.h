/* How allocators round sizes up: what malloc_usable_size would have said of a recorded block. */
#ifndef MP_TABLES_SIZE_CLASSES_H
#define MP_TABLES_SIZE_CLASSES_H

#include <stdbool.h>
#include <stdint.h>

/* Each in its default build, with pages of 4 KiB. */
enum mp_size_classes {
    MP_CLASSES_UNKNOWN,
    MP_CLASSES_GLIBC,
    MP_CLASSES_JEMALLOC,
    MP_CLASSES_TCMALLOC, /* that of gperftools */
    MP_CLASSES_MIMALLOC, /* of any version; they differ for large blocks */
    MP_CLASSES_MIMALLOC_2,
};

enum { MP_UNKNOWN_SIZE = -1 };

/* For processes.allocator, which may be NULL. Where that names several, no block tells whose it is. */
enum mp_size_classes mp_size_classes_of(const char *allocator);

/* Whether an account's blocks may have asked for an alignment. Either name may be NULL. */
bool mp_may_be_aligned(const char *entry_point, const char *pool);

enum { MP_LEAST_MAPPED_BYTES = 128 << 10 };

static inline bool mp_usable_size_needs_address(enum mp_size_classes classes, int64_t size)
{
    return classes == MP_CLASSES_GLIBC && size >= MP_LEAST_MAPPED_BYTES / 2;
}

/* May give MP_UNKNOWN_SIZE. The address tells whether glibc has mapped the block, and may be 0. */
int64_t mp_usable_size(enum mp_size_classes classes, int64_t size, uint64_t address, bool may_be_aligned);

#endif
