/* What a block that --sample chose stands for. Every total and report of a sampled capture uses this. */
#ifndef MP_STORE_ESTIMATE_H
#define MP_STORE_ESTIMATE_H

#include <stdint.h>

struct mp_estimate {
    uint64_t count, bytes;
};

/* Tracked blocks are never sampled, so they stand for themselves alone. */
struct mp_estimate mp_estimate_block(uint64_t sample_bytes, uint64_t id, uint64_t size);

#endif
