/* Writing the instructions of a slot. */
#ifndef MP_DETOURS_CURSOR_H
#define MP_DETOURS_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Where the next instruction goes. */
struct mp_code_cursor {
    uint8_t *bytes;
    uint64_t address;
    bool is_out_of_reach;
};

static inline void mp_code_put(struct mp_code_cursor *at, const void *bytes, size_t size_bytes)
{
    memcpy(at->bytes, bytes, size_bytes);
    at->bytes += size_bytes;
    at->address += size_bytes;
}

#endif
