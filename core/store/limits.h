/* What keeps a capture from growing. */
#ifndef MP_STORE_LIMITS_H
#define MP_STORE_LIMITS_H

#include <stdint.h>

/* --max-size and --keep. 0 is no limit. */
struct mp_store_limits {
    uint64_t max_bytes, keep_ns;
};

#endif
