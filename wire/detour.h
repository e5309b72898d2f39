/* A function whose first instructions are replaced by a jump. Addresses are the process's own. */
#ifndef MP_WIRE_DETOUR_H
#define MP_WIRE_DETOUR_H

#include <stdint.h>

#include "wire/span.h"

enum {
    MP_DETOUR_SLOT_BYTES = 192,
    MP_DETOUR_ORIGINAL_OFFSET = 112, /* where a slot behaves as the function did */
    MP_DETOUR_BYPASSES = 2,
};

/* The reach is the farthest that a slot may be from its function, so that it reaches all that the function
 * does. */
#ifdef __aarch64__
enum { MP_DETOUR_JUMP_BYTES = 4 };
#define MP_DETOUR_REACH_BYTES (UINT64_C(120) << 20)
#else
enum { MP_DETOUR_JUMP_BYTES = 5 };
#define MP_DETOUR_REACH_BYTES (UINT64_C(1) << 30)
#endif

/* How a slot goes on to its hook. */
enum mp_detour_style {
    MP_DETOUR_PLAIN,             /* unless the caller is in a bypass; only on x86-64 */
    MP_DETOUR_WITH_ARGUMENT,     /* with `context` as the sixth */
    MP_DETOUR_KEEPING_REGISTERS, /* with `context` where wire/arch_wrap.h expects it */
};

struct mp_detour {
    uint64_t function, size_bytes, hook, slot, context;
    struct mp_span bypasses[MP_DETOUR_BYPASSES]; /* calls from there do not reach the hook */
    uint8_t original[MP_DETOUR_JUMP_BYTES],
        jump[MP_DETOUR_JUMP_BYTES]; /* `jump` is all 0 if it cannot be had */
    uint8_t is_required;            /* counts would be wrong without it */
    uint8_t style;
    char name[52];
};

#endif
