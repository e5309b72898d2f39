#include "core/store/estimate.h"

#include <math.h>

struct mp_estimate mp_estimate_block(uint64_t sample_bytes, uint64_t id, uint64_t size)
{
    double blocks = size ? -1 / expm1(-(double)size / (double)sample_bytes) : 1;
    /* Rounded up or down by the id, so that it is unbiased and comes out the same when the block is freed. */
    double dither = (double)(id * UINT64_C(0x9e3779b97f4a7c15) >> 11) / 0x1p53;
    return (struct mp_estimate){(uint64_t)(blocks + dither), (uint64_t)round(blocks * (double)size)};
}
