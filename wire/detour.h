/* A function whose first instructions are replaced by a jump. Addresses are the process's own. */
#ifndef MP_WIRE_DETOUR_H
#define MP_WIRE_DETOUR_H

#include <stdint.h>

enum {
    MP_DETOUR_JUMP_BYTES = 5,
    MP_DETOUR_SLOT_BYTES = 192,
    MP_DETOUR_ORIGINAL_OFFSET = 96, /* where a slot behaves as the function did */
    MP_DETOUR_BYPASSES = 2,
};

/* The farthest that a slot may be from its function, so that it reaches all that the function does. */
#define MP_DETOUR_REACH_BYTES (UINT64_C(1) << 30)

struct mp_code_range {
    uint64_t start, end;
};

struct mp_detour {
    uint64_t function, size_bytes, hook, slot;
    struct mp_code_range bypasses[MP_DETOUR_BYPASSES]; /* calls from there do not reach the hook */
    uint8_t original[MP_DETOUR_JUMP_BYTES],
        jump[MP_DETOUR_JUMP_BYTES]; /* `jump` is all 0 if it cannot be had */
    uint8_t is_required;            /* counts would be wrong without it */
    char name[53];
};

#endif
