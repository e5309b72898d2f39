#ifndef MP_ANALYSIS_NUMBERS_H
#define MP_ANALYSIS_NUMBERS_H

#include <math.h>
#include <stdint.h>

#include "core/base/amount.h"

/* Negative, zero or positive, for sorting. */
#define MP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* NaN, which prints as an empty cell, if `whole` is 0. */
static inline double mp_share(int64_t part, int64_t whole)
{
    return whole != 0 ? (double)part / (double)whole : NAN;
}

/* The rank, from 1, of a percentile among `count` sorted values. */
static inline int64_t mp_percentile_rank(int64_t count, int percent)
{
    return count / 100 * percent + (count % 100 * percent + 99) / 100;
}

#endif
