/* The shared memory that a collector and all the processes it records have in common. */
#ifndef MP_WIRE_CONTROL_H
#define MP_WIRE_CONTROL_H

#include <limits.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "wire/futex.h"
#include "wire/names.h"
#include "wire/patience.h"
#include "wire/requests.h"

#define MP_WIRE_VERSION UINT64_C(0x6d656d70726f6606)

/* The variable through which every process of a tree finds its collector. It holds the session's name. */
#define MP_SESSION_VARIABLE "MEMPROF_SESSION"

enum { MP_SESSION_NAME_BYTES = 64, MP_MESSAGE_BYTES = 1024 };

enum mp_session_state { MP_SESSION_RUNNING = 1, MP_SESSION_FAILED, MP_SESSION_FINISHED };

enum mp_mode {
    MP_MODE_RECORDING,
    MP_MODE_PAUSED,  /* only releases are recorded, so that a pause makes no leaks */
    MP_MODE_DORMANT, /* paused from the start: there is nothing to release */
};

enum { MP_MAX_WRAPPER_RANGES = 1 << 19, MP_LARGE_HEAP_FLAGS = 2048, MP_KNOWN_MODULE_BITS = 12 };

struct mp_wrapper_range {
    uint32_t start, end;
};

/* See preload/session/known_modules.h. */
struct mp_known_module {
    uint64_t checksum;
    struct mp_module_answer answer;
};

struct mp_control {
    uint64_t version;
    char name[MP_SESSION_NAME_BYTES];
    _Atomic uint32_t state;
    _Atomic uint32_t failure_told;
    pid_t collector_pid;
    pthread_mutex_t collector_alive; /* robust, and never unlocked: the kernel marks it when its owner dies */

    /* Set by the collector before it lets anybody in. */
    uint32_t depth;
    uint32_t clock; /* the flags of every stamp */
    bool checks_stacks;
    bool callers;     /* stacks go on beyond `depth` */
    bool free_stacks; /* frees have stacks too */
    bool leak_scan;
    bool has_named_functions; /* to hook, in whatever module */
    bool is_observed;         /* `memprof run` tells the user what goes wrong */
    uint64_t sample_bytes;

    /* Read on every event. Any change of the epoch sends each thread through its slow path once. */
    alignas(64) _Atomic uint64_t epoch;
    _Atomic uint32_t mode;
    _Atomic uint32_t stats_round; /* rises when the collector wants the allocators' figures */

    alignas(64) struct mp_signs_of_life signs;

    alignas(64) _Atomic uint32_t doorbell; /* a futex: 1 when the collector should not sleep */
    _Atomic uint16_t busy_processor;       /* 0, or 1 + that of a process's only busy thread */
    _Atomic uint8_t has_module_request;    /* which need not wait for the end of a pass */
    _Atomic uint32_t open_pipes;           /* from popen, whose children cannot be announced */
    _Atomic uint32_t unanswered_processes; /* that went on before the collector gave them an id */
    _Atomic int32_t unread_reserves;       /* see wire/ring.h */
    _Atomic uint64_t missed_processes;     /* that gave up waiting to be let in */
    _Atomic uint64_t events_without_ring;
    _Atomic uint64_t events_in_gaps; /* dropped because the collector did not work */
    _Atomic uint64_t gap_start_stamp, gap_end_stamp;
    _Atomic bool large_heaps[MP_LARGE_HEAP_FLAGS]; /* by process id, wrapping round */

    char failure[MP_MESSAGE_BYTES];
    char output[PATH_MAX];
    struct mp_known_module known_modules[1 << MP_KNOWN_MODULE_BITS];
    struct mp_names names;
    struct mp_wrapper_range wrapper_ranges[MP_MAX_WRAPPER_RANGES];
};

static inline bool mp_collector_is_running(const struct mp_control *control)
{
    int lock_word = __atomic_load_n(&control->collector_alive.__data.__lock, __ATOMIC_RELAXED);
    return control->state == MP_SESSION_RUNNING && !(lock_word & FUTEX_OWNER_DIED);
}

/* Why recording stopped early, or NULL. */
static inline const char *mp_collector_failure(const struct mp_control *control)
{
    if (mp_collector_is_running(control) || control->state == MP_SESSION_FINISHED)
        return NULL;
    return control->state == MP_SESSION_FAILED ? control->failure : "the collector has died";
}

static inline void mp_collector_wake(struct mp_control *control)
{
    if (atomic_exchange(&control->doorbell, 1) == 0)
        mp_futex_wake(&control->doorbell);
}

#endif
