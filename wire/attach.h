/*
 * How the collector starts and ends a recording in a process that is already running. It has the process load
 * the shim, and then has one of its threads take the shim through these steps. Addresses are the process's
 * own.
 *
 * A shim that is loaded late is not found by the program's calls. So each function that it hooks gets a
 * *detour*: its first instructions become a jump to a *slot*, which leads to the hook, and which holds those
 * instructions for the hook to call.
 */
#ifndef MP_WIRE_ATTACH_H
#define MP_WIRE_ATTACH_H

#include <limits.h>

#include "wire/detour.h"
#include "wire/functions.h"
#include "wire/handshake.h"

/* `memprof attach` sets it for the collector alone, to the pid. */
#define MP_ATTACH_VARIABLE "MEMPROF_ATTACHING_TO"

/* The shim is loaded as this and a number. Spelt plainly, it would be taken for a library that is opened so
 * later. */
#define MP_ATTACH_PATH_START "/proc/thread-self/./fd/"

/* The name under which the shim exports its struct mp_attach_guide. */
#define MP_ATTACH_GUIDE "memprof_attach_guide"

enum mp_attach_step {
    MP_ATTACH_LIST,                /* fills `detours`, and maps their slots */
    MP_ATTACH_BEGIN,               /* makes a socket pair to greet the collector on. It calls malloc. */
    MP_ATTACH_ACTIVATE,            /* in the same pause as the detours are written */
    MP_ATTACH_DEACTIVATE,          /* in the same pause as they are undone */
    MP_ATTACH_DEACTIVATE_UNLISTED, /* the same, where the list of modules cannot be read */
    MP_ATTACH_RESET, /* unmaps `ranges` and all else, and is as it was loaded. No thread may be inside it. */
};

enum { MP_MAX_DETOURS = 512, MP_MAX_ATTACH_RANGES = 2048 };

/* It outlasts a reset, and a forked child has a copy. So any collector can undo what another has left. */
struct mp_attach_state {
    struct mp_attach_progress {
        uint32_t is_used;   /* since the last reset */
        uint32_t is_active; /* some detours may be in place */
        uint32_t detour_count, range_count;
        uint64_t inodes[MP_SHARED_DESCRIPTORS]; /* of the memory that it shares with the collector */
    } progress;
    struct mp_attach_order {
        uint64_t first_thread_pointer;
        uint64_t go_code_start, go_code_end;
        uint64_t is_sandboxed, checked_filter_count;
        char shim_path[PATH_MAX]; /* for the programs that it starts */
    } order;
    char failure[MP_MESSAGE_BYTES];
    uint64_t found_count; /* the collector fills these for MP_ATTACH_LIST */
    struct mp_found_function found[MP_MAX_FOUND_FUNCTIONS];
    struct mp_detour detours[MP_MAX_DETOURS];
    struct mp_span ranges[MP_MAX_ATTACH_RANGES];
};

struct mp_attach_guide {
    uint64_t version;
    uint64_t state; /* 0 in a shim that was there from the start */
    uint64_t step;  /* of long step(enum mp_attach_step), which returns 1, or 0 with `failure` filled */
    uint64_t after_rest, after_wait; /* as in struct mp_freeze_guide */

    /* The shim's thread-local variables, from the thread pointer; and the values that they start with. */
    int64_t tls_offset;
    uint64_t tls_bytes, tls_image, tls_image_bytes;
};

#endif
