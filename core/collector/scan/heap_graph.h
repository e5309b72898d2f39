/* Every pointer to a block that a snapshot found. Blocks are numbered in order of address. */
#ifndef MP_SCAN_HEAP_GRAPH_H
#define MP_SCAN_HEAP_GRAPH_H

#include "core/collector/scan/remote_unwinder.h"
#include "core/collector/scan/scan.h"

enum mp_root_kind {
    MP_ROOT_GLOBAL,       /* in a loaded file's data */
    MP_ROOT_STACK,        /* in a thread's stack, or its signal stack */
    MP_ROOT_REGISTER,     /* or what a thread that has ended returned */
    MP_ROOT_THREAD_LOCAL, /* in a thread's static storage, or glibc's descriptor of it */
    MP_ROOT_ENVIRONMENT,  /* or the program's arguments */
    MP_ROOT_MAPPING,      /* in memory that the program mapped */
    MP_ROOT_INHERITED,    /* in a block of the parent's */
    MP_ROOT_KERNEL,       /* given to epoll, a timer, a signal or a pipe */
    MP_ROOT_RUNTIME,      /* the loader or the allocator has the block for itself */
    MP_ROOT_UNRECORDED,   /* in heap memory that is no recorded block, and may be free */
};

struct mp_root_edge {
    uint64_t address; /* of the pointer; 0 if it is in no memory */
    uint32_t block;
    uint32_t kind : 4;    /* an enum mp_root_kind */
    uint32_t thread : 26; /* its number in `threads`, from 1; or 0 */
    uint32_t is_interior : 1;
    uint32_t is_stale : 1; /* for the holders to set */
};

/* A stack frame. Its variables lie from `sp` up to the next one's. */
struct mp_root_frame {
    uint64_t sp, pc;                        /* for a caller, `pc` lies inside the call */
    uint64_t registers[MP_DWARF_REGISTERS]; /* in callers, only those that a call preserves are right */
};

struct mp_root_thread {
    pid_t tid; /* in the process's own pid namespace */
    uint64_t thread_pointer;
    char *name;     /* may be NULL */
    GArray *frames; /* innermost first; empty where stacks cannot be walked */
};

/* Set in an edge's offset if it points past the start of its target. Longer offsets are cut to the maximum.
 */
#define MP_EDGE_INTERIOR (UINT32_C(1) << 31)
#define MP_EDGE_MAX_OFFSET (MP_EDGE_INTERIOR - 1)

/* Whoever is given it may g_free any of its plain arrays early, and set that member to NULL. */
struct mp_heap_graph {
    uint32_t block_count;
    struct mp_slot *blocks;
    struct mp_verdict *verdicts;

    /* The edges of block i are those from edge_ends[i] up to edge_ends[i + 1]: by offset, but unaligned ones
     * later. */
    uint32_t *edge_ends, *targets, *offsets;

    GArray *roots;   /* of struct mp_root_edge */
    GArray *threads; /* of struct mp_root_thread */
};

void mp_heap_graph_init(struct mp_heap_graph *graph);
void mp_heap_graph_destroy(struct mp_heap_graph *graph);

#endif
