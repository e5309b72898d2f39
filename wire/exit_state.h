/* What an exiting process tells the leak scan. Addresses are the process's own. */
#ifndef MP_WIRE_EXIT_STATE_H
#define MP_WIRE_EXIT_STATE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    MP_SAVED_REGISTERS = 11,
    MP_MAX_SIGNAL_VALUES = 32,
    MP_MAX_SUPPRESSION_BYTES = 16 << 20,
    MP_PARKING_SIGNAL = 33, /* glibc's own, for setuid: it lets no program block it */
};

/* The function that called exit. */
struct mp_exit_caller {
    uint64_t sp;
    uint64_t registers[MP_SAVED_REGISTERS];
};

/* Where glibc keeps its descriptors of threads. */
struct mp_thread_layout {
    uint64_t with_own_stacks, with_given_stacks, cached; /* the heads of its lists */
    uint32_t size_bytes;
    uint32_t link_offset, tid_offset, result_offset;
    uint32_t last_known_offset; /* the bounds of the stack come after it */
};

struct mp_exit_state {
    struct mp_exit_caller caller;
    uint64_t thread_pointer, first_thread_pointer;
    uint64_t tls_bytes_below, tls_bytes_above; /* of a thread pointer */
    int64_t signal_stack_offset;               /* from a thread pointer to a stack_t */
    int64_t allocator_tls_offset;              /* likewise, to its caches */
    uint64_t allocator_tls_bytes;
    struct mp_thread_layout threads;
    uint64_t fiber_return; /* where a fiber's function returns to; 0 without fibers */
    uint64_t arguments;    /* on the first stack, above all its frames */
    uint64_t environment;
    uint64_t signal_values[MP_MAX_SIGNAL_VALUES]; /* that sigqueue sent with signals that are still pending */
    uint64_t parking_code;                        /* in the shim */
    uint64_t loader, libc, allocator;             /* an address in each */
    int32_t tid;
    uint32_t single_threaded, mappings_missed;
    uint32_t parks_on_signal; /* the parking code handles MP_PARKING_SIGNAL */
};

/* Whether a library of that file name is known to keep nothing but an allocator's bookkeeping. */
static inline bool mp_is_dedicated_allocator(const char *name)
{
    static const char *const prefixes[] = {"libjemalloc", "libtcmalloc", "libmimalloc"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

#endif
