/* The one hash of whole words that the shim and the collector use. */
#ifndef MP_WIRE_HASH_H
#define MP_WIRE_HASH_H

#include "wire/arch.h"

/* 2^64 divided by the golden ratio. The high bits of a product with it spread a run of numbers evenly. */
#define MP_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Adds a value to the hash of a sequence. Use the result's high bits. */
MP_INLINE uint64_t mp_hash_mix(uint64_t hash, uint64_t value)
{
    return ((hash << 29 | hash >> 35) ^ value) * MP_GOLDEN_RATIO;
}

#endif
