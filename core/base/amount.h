/* A number of blocks and their bytes. */
#ifndef MP_BASE_AMOUNT_H
#define MP_BASE_AMOUNT_H

#include <stdint.h>

struct mp_amount {
    int64_t bytes, count;
};

/* Sums wrap, since a damaged capture or an overwritten ring may hold any number. */
static inline void mp_add(int64_t *sum, int64_t value)
{
    *sum = (int64_t)((uint64_t)*sum + (uint64_t)value);
}

static inline void mp_amount_add(struct mp_amount *sum, struct mp_amount more)
{
    mp_add(&sum->bytes, more.bytes);
    mp_add(&sum->count, more.count);
}

static inline struct mp_amount mp_amount_less(struct mp_amount amount, struct mp_amount part)
{
    return (struct mp_amount){(int64_t)((uint64_t)amount.bytes - (uint64_t)part.bytes),
                              (int64_t)((uint64_t)amount.count - (uint64_t)part.count)};
}

#endif
