#include "core/collector/allocators/families.h"

#include <stddef.h>

#include "wire/entry_points.h"

#define GIVES(point, ...) \
    { \
        MP_FUNCTION_ALLOCATES, .entry = MP_ENTRY_##point, __VA_ARGS__ \
    }
#define RESIZES(point, ...) \
    { \
        MP_FUNCTION_RESIZES, .entry = MP_ENTRY_##point, __VA_ARGS__ \
    }
#define NEW(point) GIVES(point, .size = 1, .traits = MP_TRAIT_MAY_THROW)
#define FREES \
    { \
        MP_FUNCTION_RELEASES, .block = 1 \
    }
#define ONLY(name) \
    { \
        .role = MP_FUNCTION_##name \
    }

const struct mp_known_function mp_c_functions[] = {
    {"malloc", GIVES(MALLOC, .size = 1)},
    {"free", FREES},
    {"cfree", FREES},
    {"free_sized", FREES},
    {"free_aligned_sized", FREES},
    {"calloc", GIVES(CALLOC, .count = 1, .size = 2, .traits = MP_TRAIT_ZEROES)},
    {"realloc", RESIZES(REALLOC, .block = 1, .size = 2)},
    {"reallocf", RESIZES(REALLOC, .block = 1, .size = 2)},
    {"reallocarray", RESIZES(REALLOCARRAY, .block = 1, .count = 2, .size = 3)},
    {"aligned_alloc", GIVES(ALIGNED_ALLOC, .size = 2)},
    {"memalign", GIVES(MEMALIGN, .size = 2)},
    {"posix_memalign", GIVES(POSIX_MEMALIGN, .block = 1, .size = 3, .traits = MP_TRAIT_GIVES_ERROR)},
    {"valloc", GIVES(VALLOC, .size = 1)},
    {"pvalloc", GIVES(PVALLOC, .size = 1)},
    {"malloc_usable_size", ONLY(USABLE_SIZE)},
    {0},
};

const struct mp_known_function mp_jemalloc_functions[] = {
    {"mallocx", GIVES(MALLOCX, .size = 1, .flags = 2)},
    {"rallocx", RESIZES(RALLOCX, .block = 1, .size = 2, .flags = 3)},
    {"xallocx", RESIZES(XALLOCX, .block = 1, .size = 2, .flags = 4, .traits = MP_TRAIT_GIVES_SIZE)},
    {"dallocx", FREES},
    {"sdallocx", FREES},
    /* Redis adds these to its copy. */
    {"malloc_with_usize", GIVES(MALLOC, .size = 1)},
    {"calloc_with_usize", GIVES(CALLOC, .count = 1, .size = 2, .traits = MP_TRAIT_ZEROES)},
    {"realloc_with_usize", RESIZES(REALLOC, .block = 1, .size = 2)},
    {"free_with_usize", FREES},
    {"sallocx", ONLY(USABLE_SIZE)},
    {"nallocx", ONLY(SIZE_CLASS)},
    {"mallctl", ONLY(CONTROL)},
    {0},
};

const char *const mp_jemalloc_mappers[] = {"os_pages_*",         "*je_pages_*",        "pages_*",
                                           "*extent_alloc_dss*", "*extent_alloc_mmap", NULL};

const struct mp_known_function mp_operators[] = {
    {"_Znwm", NEW(NEW)},
    {"_Znam", NEW(NEW_ARRAY)},
    {"_ZnwmRKSt9nothrow_t", NEW(NEW_NOTHROW)},
    {"_ZnamRKSt9nothrow_t", NEW(NEW_ARRAY_NOTHROW)},
    {"_ZnwmSt11align_val_t", NEW(NEW_ALIGNED)},
    {"_ZnamSt11align_val_t", NEW(NEW_ARRAY_ALIGNED)},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", NEW(NEW_ALIGNED_NOTHROW)},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", NEW(NEW_ARRAY_ALIGNED_NOTHROW)},
    {"_ZdlPv", FREES},
    {"_ZdaPv", FREES},
    {"_ZdlPvm", FREES},
    {"_ZdaPvm", FREES},
    {"_ZdlPvRKSt9nothrow_t", FREES},
    {"_ZdaPvRKSt9nothrow_t", FREES},
    {"_ZdlPvSt11align_val_t", FREES},
    {"_ZdaPvSt11align_val_t", FREES},
    {"_ZdlPvmSt11align_val_t", FREES},
    {"_ZdaPvmSt11align_val_t", FREES},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", FREES},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", FREES},
    {0},
};

/* Most of mimalloc's functions have a twin that takes a heap first, and two that take an alignment last. */
#define IN_ANY_HEAP(name, signature) \
    {name, signature(0)}, \
    { \
        "heap_" name, signature(1) \
    }
#define IN_ALL_FORMS(name, plain, aligned) \
    IN_ANY_HEAP(name, plain), IN_ANY_HEAP(name "_aligned", aligned), IN_ANY_HEAP(name "_aligned_at", aligned)
#define MI_MALLOC(n) GIVES(MALLOC, .size = (n) + 1)
#define MI_MALLOC_ALIGNED(n) GIVES(MEMALIGN, .size = (n) + 1)
#define MI_ZALLOC(n) GIVES(CALLOC, .size = (n) + 1, .traits = MP_TRAIT_ZEROES)
#define MI_CALLOC(n) GIVES(CALLOC, .count = (n) + 1, .size = (n) + 2, .traits = MP_TRAIT_ZEROES)
#define MI_MALLOCN(n) GIVES(MALLOC, .count = (n) + 1, .size = (n) + 2)
#define MI_CALLOC_ALIGNED(n) GIVES(MEMALIGN, .count = (n) + 1, .size = (n) + 2)
#define MI_REALLOC(n) RESIZES(REALLOC, .block = (n) + 1, .size = (n) + 2)
#define MI_REALLOCN(n) RESIZES(REALLOCARRAY, .block = (n) + 1, .count = (n) + 2, .size = (n) + 3)
#define MI_PATH(n) GIVES(MALLOC, .block = (n) + 2, .traits = MP_TRAIT_GIVES_STRING)
#define MI_STRING(n) GIVES(MALLOC, .traits = MP_TRAIT_GIVES_STRING)

static const struct mp_known_function mimalloc_functions[] = {
    IN_ALL_FORMS("malloc", MI_MALLOC, MI_MALLOC_ALIGNED),
    IN_ALL_FORMS("zalloc", MI_ZALLOC, MI_MALLOC_ALIGNED),
    IN_ALL_FORMS("calloc", MI_CALLOC, MI_CALLOC_ALIGNED),
    IN_ALL_FORMS("realloc", MI_REALLOC, MI_REALLOC),
    IN_ALL_FORMS("rezalloc", MI_REALLOC, MI_REALLOC),
    IN_ANY_HEAP("recalloc", MI_REALLOCN),
    IN_ANY_HEAP("recalloc_aligned", MI_REALLOCN),
    {"recalloc_aligned_at", MI_REALLOCN(0)},
    IN_ANY_HEAP("malloc_small", MI_MALLOC),
    IN_ANY_HEAP("mallocn", MI_MALLOCN),
    IN_ANY_HEAP("reallocn", MI_REALLOCN),
    IN_ANY_HEAP("reallocf", MI_REALLOC),
    IN_ANY_HEAP("strdup", MI_STRING),
    IN_ANY_HEAP("strndup", MI_STRING),
    IN_ANY_HEAP("realpath", MI_PATH),
    {"zalloc_small", MI_ZALLOC(0)},
    {"expand", MI_REALLOC(0)},
    {"new", NEW(NEW)},
    {"new_nothrow", NEW(NEW_NOTHROW)},
    {"new_aligned", NEW(NEW_ALIGNED)},
    {"new_aligned_nothrow", NEW(NEW_ALIGNED_NOTHROW)},
    {"new_n", GIVES(NEW_ARRAY, .count = 1, .size = 2, .traits = MP_TRAIT_MAY_THROW)},
    {"heap_alloc_new", GIVES(NEW, .size = 2, .traits = MP_TRAIT_MAY_THROW)},
    {"heap_alloc_new_n", GIVES(NEW_ARRAY, .count = 2, .size = 3, .traits = MP_TRAIT_MAY_THROW)},
    {"free_size", FREES},
    {"free_aligned", FREES},
    {"free_size_aligned", FREES},
    {"heap_destroy", ONLY(DESTROYS_HEAP)},
    {"heap_visit_blocks", ONLY(VISITS_HEAP)},
    {"usable_size", ONLY(USABLE_SIZE)},
    {0},
};

static const struct mp_known_function tcmalloc_functions[] = {
    {"malloc_skip_new_handler", GIVES(MALLOC, .size = 1)},
    {"new", NEW(NEW)},
    {"newarray", NEW(NEW_ARRAY)},
    {"new_nothrow", NEW(NEW_NOTHROW)},
    {"newarray_nothrow", NEW(NEW_ARRAY_NOTHROW)},
    {"new_aligned", NEW(NEW_ALIGNED)},
    {"newarray_aligned", NEW(NEW_ARRAY_ALIGNED)},
    {"new_aligned_nothrow", NEW(NEW_ALIGNED_NOTHROW)},
    {"newarray_aligned_nothrow", NEW(NEW_ARRAY_ALIGNED_NOTHROW)},
    {"delete", FREES},
    {"delete_sized", FREES},
    {"delete_nothrow", FREES},
    {"delete_aligned", FREES},
    {"delete_sized_aligned", FREES},
    {"delete_aligned_nothrow", FREES},
    {"deletearray", FREES},
    {"deletearray_sized", FREES},
    {"deletearray_nothrow", FREES},
    {"deletearray_aligned", FREES},
    {"deletearray_sized_aligned", FREES},
    {"deletearray_aligned_nothrow", FREES},
    {"malloc_size", ONLY(USABLE_SIZE)},
    {0},
};

static const struct mp_known_function tbb_functions[] = {
    {"aligned_malloc", GIVES(MEMALIGN, .size = 1)},
    {"aligned_realloc", RESIZES(REALLOC, .block = 1, .size = 2)},
    {"aligned_free", FREES},
    {"msize", ONLY(USABLE_SIZE)},
    {0},
};

static const char *const mimalloc_mappers[] = {"mi_unix_mmap*", "unix_mmap*", "_mi_prim_*",
                                               "mi_os_*",       "_mi_os_*",   NULL};
static const char *const tcmalloc_mappers[] = {"_ZN16SbrkSysAllocator*", "_ZN16MmapSysAllocator*", NULL};
static const char *const no_mappers[] = {NULL};

const struct mp_family mp_families[] = {
    {"mimalloc", "mi_", {"mi_process_init", "_mi_malloc_generic"}, mimalloc_functions, mimalloc_mappers},
    {"tcmalloc", "tc_", {"tc_malloc_size", "tc_set_new_mode"}, tcmalloc_functions, tcmalloc_mappers},
    {"tbbmalloc", "scalable_", {"scalable_msize", "scalable_malloc"}, tbb_functions, no_mappers},
    {0},
};
