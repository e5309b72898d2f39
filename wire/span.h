/* A range of addresses. */
#ifndef MP_WIRE_SPAN_H
#define MP_WIRE_SPAN_H

#include <stdint.h>

struct mp_span {
    uint64_t start, end; /* the end is not in it */
};

#endif
