/*
 * A number is a head byte and a tail of 0 to 8 bytes. The head's leading ones count the tail's bytes, and its
 * other bits are the number's highest. Neither direction branches, but both touch 8 bytes at the tail.
 */
#ifndef MP_STORE_NUMBER_H
#define MP_STORE_NUMBER_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

enum { MP_MAX_TAIL_BYTES = 8, MP_HEAD_ONLY_LIMIT = 128 };

/* Gives the head and moves *tail past what it wrote. */
static inline uint8_t mp_number_put(uint64_t value, uint8_t **tail)
{
    static const uint8_t tail_bytes_by_top_bit[64] = {
        0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, 4,
        4, 4, 4, 5, 5, 5, 5, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 7, 7, 7, 7, 7, 7, 7, 8, 8, 8, 8, 8, 8, 8, 8};
    unsigned tail_bytes = tail_bytes_by_top_bit[63 ^ __builtin_clzll(value | 1)];
    uint64_t little_endian = htole64(value);
    memcpy(*tail, &little_endian, sizeof little_endian);
    *tail += tail_bytes;
    /* With a full tail the shift wraps to 0, which is harmless: that head is all ones. */
    return (0xff00 >> tail_bytes) | (value >> (tail_bytes * 8 % 64));
}

static inline unsigned mp_number_tail_bytes(uint8_t head)
{
    return __builtin_clz(~((uint32_t)head << 24));
}

static inline uint64_t mp_number_get(uint8_t head, const uint8_t **tail)
{
    static const uint64_t masks[] = {
        0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff, UINT64_MAX};
    unsigned tail_bytes = mp_number_tail_bytes(head);
    uint64_t little_endian;
    memcpy(&little_endian, *tail, sizeof little_endian);
    *tail += tail_bytes;
    uint64_t high = head & (0x7f >> tail_bytes);
    return (le64toh(little_endian) & masks[tail_bytes]) | high << (tail_bytes * 8 % 64);
}

#endif
