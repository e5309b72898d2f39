/* The functions that the collector finds in a module's symbol table, for the shim to hook. */
#ifndef MP_WIRE_FUNCTIONS_H
#define MP_WIRE_FUNCTIONS_H

#include <stdint.h>

enum mp_function_role {
    /* These get a detour. */
    MP_FUNCTION_ALLOCATES,
    MP_FUNCTION_RESIZES,
    MP_FUNCTION_RELEASES,
    MP_FUNCTION_DESTROYS_HEAP, /* mimalloc's, with all its blocks */
    MP_FUNCTION_ENDS_FRAME,
    MP_FUNCTION_SWAPS,          /* `entry` is an enum mp_swap */
    MP_FUNCTION_LOOKS_UP_SWAPS, /* those of the interface `entry`, by the name in the argument `block` */
    MP_FUNCTION_TELLS_OF_LOADS, /* the loader's, for debuggers */
    /* These are only called or recognized. */
    MP_FUNCTION_USABLE_SIZE,
    MP_FUNCTION_SIZE_CLASS, /* nallocx */
    MP_FUNCTION_CONTROL,    /* mallctl */
    MP_FUNCTION_VISITS_HEAP,
    MP_FUNCTION_MAPS, /* gets the allocator's memory from the system */
    MP_FUNCTION_SUPPRESSIONS,
    /* In place of all the functions of an allocator. `text` says why. */
    MP_FUNCTION_REFUSED,
};

enum mp_function_trait {
    MP_TRAIT_ZEROES = 1,
    MP_TRAIT_MAY_THROW = 2,    /* or call the program's new-handler */
    MP_TRAIT_GIVES_ERROR = 4,  /* as posix_memalign, whose `block` says where the address goes */
    MP_TRAIT_GIVES_STRING = 8, /* which is new, unless it is the argument `block` */
    MP_TRAIT_GIVES_SIZE = 16,  /* as xallocx */
};

/* Arguments are counted from 1, and 0 is none. A size is `size` times `count`. `flags` are jemalloc's. */
struct mp_signature {
    uint8_t role, size, count, block, flags, traits;
    uint16_t entry;
};

enum { MP_MAX_ARGUMENT = 16, MP_MAX_POOL_BYTES = 64 };

enum mp_allocator_kind {
    MP_ALLOCATOR_NONE,
    MP_ALLOCATOR_KNOWN,   /* such as jemalloc: compiled by itself, and never built on malloc */
    MP_ALLOCATOR_OWN,     /* some other malloc or operator new */
    MP_ALLOCATOR_TRACKED, /* named by --track */
};

/* The functions of one allocator follow each other, and have the same `group`. */
struct mp_found_function {
    uint64_t address;
    uint32_t size_bytes;
    uint16_t group;
    uint8_t kind;
    uint8_t is_malloc : 1;  /* by that very name */
    uint8_t is_partial : 1; /* no hook sees some calls of its group, as where they are inlined */
    struct mp_signature signature;
    char text[168]; /* the allocator's name, or the pool's */
};

enum mp_search_scope {
    MP_SEARCH_ALL,
    MP_SEARCH_BUT_STANDARD_NAMES, /* for a module whose malloc and operators are hooked by their names */
    MP_SEARCH_NAMED,              /* only swaps, and what the user has named */
    MP_SEARCH_LOADER,             /* only MP_FUNCTION_TELLS_OF_LOADS */
    MP_SEARCH_ONE_SWAP,           /* only the swap at a given address, which needs no symbol */
};

enum { MP_MAX_FOUND_FUNCTIONS = 512 };

#endif
