/* What an exiting process tells the leak scan. Addresses are the process's own. */
#ifndef MP_WIRE_EXIT_STATE_H
#define MP_WIRE_EXIT_STATE_H

#include <stdint.h>

enum { MP_SAVED_REGISTERS = 11 };

/* The function that called exit. */
struct mp_exit_caller {
    uint64_t sp;
    uint64_t registers[MP_SAVED_REGISTERS];
};

struct mp_exit_state {
    struct mp_exit_caller caller;
    uint64_t thread_pointer, first_thread_pointer;
    uint64_t tls_bytes_below, tls_bytes_above; /* of a thread pointer */
    uint64_t arguments;                        /* on the first stack, above all its frames */
    uint64_t environment;
    uint64_t parking_code;            /* in the shim */
    uint64_t loader, libc, allocator; /* an address in each */
    int32_t tid;
    uint32_t single_threaded, mappings_missed;
};

#endif
