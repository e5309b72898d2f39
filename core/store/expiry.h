/* --keep: when to drop the events that have grown old, and to fold their rows. Errors are left in
 * `statements`. */
#ifndef MP_STORE_EXPIRY_H
#define MP_STORE_EXPIRY_H

#include "core/store/thinning.h"

struct mp_expiry;

/* Free it with g_free. */
struct mp_expiry *mp_expiry_new(struct mp_statements *statements, struct mp_thinning *thinning,
                                uint64_t keep_ns);

/* Goes by capture_info.duration_ns. Call it when the tables agree with each other. */
void mp_expiry_before_commit(struct mp_expiry *expiry);

#endif
