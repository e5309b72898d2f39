/* Gives back the pages of rings whose threads are idle, or nearly so. wire/ring.h has the protocol. */
#ifndef MP_INTAKE_RING_TRIMMING_H
#define MP_INTAKE_RING_TRIMMING_H

#include "core/collector/intake/ring_reader.h"
#include "wire/control.h"

/* It begins zeroed. */
struct mp_ring_trimming {
    uint64_t due_ns;
    bool has_asked;
};

/* Call it between passes over the `readers`. */
void mp_ring_trimming_poll(struct mp_ring_trimming *trimming, const GPtrArray *readers,
                           struct mp_control *control);

#endif
