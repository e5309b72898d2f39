/* --max-size: when to drop the oldest events and to fold old rows. Errors are left in `statements`. */
#ifndef MP_STORE_SIZE_CAP_H
#define MP_STORE_SIZE_CAP_H

#include "core/store/thinning.h"

struct mp_size_cap;

/* Free it with g_free. */
struct mp_size_cap *mp_size_cap_new(struct mp_statements *statements, struct mp_thinning *thinning,
                                    uint64_t max_bytes);

/* Call it before each write. Drops the oldest events until that much more fits. */
void mp_size_cap_make_room(struct mp_size_cap *cap, uint64_t size_bytes);

/* Whether the open transaction has taken its share of the log. */
bool mp_size_cap_needs_commit(const struct mp_size_cap *cap);

/* Makes room for the next transaction. If what must stay is too large, adds a problem. */
void mp_size_cap_before_commit(struct mp_size_cap *cap);

/* The rest is for the end, when no log needs room. */

/* Whether a burst has left the file larger than the cap, though its contents fit. */
bool mp_size_cap_is_bloated(struct mp_size_cap *cap);

bool mp_size_cap_has_room(struct mp_size_cap *cap, uint64_t size_bytes);

/* From now on, a write that would pass the cap fails. */
void mp_size_cap_forbid_growth(struct mp_size_cap *cap);

#endif
