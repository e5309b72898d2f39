/*
 * Clearing blocks as they are handed out. A recycled block still holds its last owner's pointers and the
 * allocator's free-list links, and the leak scan would take them for references. A block is cleared up to its
 * usable size, so that realloc need never touch bytes that the program may have used. No page is written
 * that is not resident already, and errno is kept.
 */
#ifndef MP_PRELOAD_RECORDING_CLEARING_H
#define MP_PRELOAD_RECORDING_CLEARING_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "wire/arch.h"

/* The word before a block of glibc's holds the size of its chunk, with flags in the low bits. */
enum { MP_CHUNK_FLAGS = 15, MP_CHUNK_IS_MAPPED = 2, MP_TINY_CHUNK_BYTES = 80 };

/* Blocks are being cleared, and are known to have that word. */
extern MP_HIDDEN bool mp_clearing_glibc_chunks;

/* The options call for it, whatever the program's allocator does. */
extern MP_HIDDEN bool mp_clearing_is_wanted;

/* Small sizes, in steps of a word. */
enum { MP_SIZE_CLASSES = 4096 / sizeof(size_t) + 1 };

void mp_clearing_start(void);

/* Call when the allocator may have begun or ceased to fill blocks with a pattern, which is left alone. */
void mp_clearing_check_fill(void);

/* How many bytes of a live block the program may use; SIZE_MAX if that is unknown or nothing is cleared. */
size_t mp_clearing_usable_bytes(void *block);

/*
 * Each of these returns `block`, which is `size` bytes long. `slot` is its origin slot, by which the time
 * spent on large blocks is limited for each call stack. `is_plain`: only a size was asked for, no alignment.
 */
void *mp_clear_from(void *block, size_t size, uint32_t slot, size_t kept_bytes, bool is_plain);

/* For another allocator's block, between two offsets. One that has a debugging pattern is left alone. */
void *mp_clear_unless_filled(void *block, size_t start, size_t end, uint32_t slot);

/* For a resize that gave a new address. `old_usable_bytes` is from before it. */
void *mp_clear_moved(void *block, size_t size, uint32_t slot, size_t old_usable_bytes, bool is_plain);

/*
 * The allocator and the hook leave copies of the new address below the stack pointer and in scratch
 * registers, where a thread that next waits in a system call would keep them. As a tail call, this wipes the
 * hook's own stack frame too.
 */
void *mp_clear_dead_stack(void *block);

/* Five pieces that overlap cover 16 to 80 bytes in whole words, with no branch on the size to mispredict. */
enum { MP_TINY_PIECES = 5 };

MP_INLINE size_t mp_tiny_stride(size_t length)
{
    return (length - sizeof(mp_lanes)) / (MP_TINY_PIECES - 1);
}

MP_INLINE void mp_clear_tiny(char *start, size_t length)
{
#pragma GCC unroll 5
    for (size_t i = 0; i < MP_TINY_PIECES; i++)
        memset(start + i * mp_tiny_stride(length), 0, sizeof(mp_lanes));
}

MP_INLINE void *mp_clear_new(void *block, size_t size, uint32_t slot, bool is_plain)
{
    if (MP_UNLIKELY(!mp_clearing_glibc_chunks))
        return mp_clear_from(block, size, slot, 0, is_plain);
    size_t chunk_bytes = ((const size_t *)block)[-1] & ~(size_t)MP_CHUNK_FLAGS;
    if (chunk_bytes > MP_TINY_CHUNK_BYTES)
        return mp_clear_from(block, size, slot, 0, is_plain);
    mp_clear_tiny(block, chunk_bytes - sizeof(size_t));
    return mp_clear_dead_stack(block);
}

#endif
