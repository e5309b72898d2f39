/*
 * --max-size. Moves capture_info.dropped_before_ns forward and deletes what had ended by then. Whatever was
 * live or under way at that time, or came later, stays. Errors are left in `statements`.
 */
#ifndef MP_STORE_SIZE_CAP_H
#define MP_STORE_SIZE_CAP_H

#include "core/store/statements.h"

struct mp_size_cap;

struct mp_size_cap *mp_size_cap_new(struct mp_statements *statements, uint64_t max_bytes);
void mp_size_cap_free(struct mp_size_cap *cap);

/* Whether the file can take that much more without dropping anything. */
bool mp_size_cap_has_room(struct mp_size_cap *cap, uint64_t size_bytes);

/* Drops the oldest events until it can. If what must stay is too large, adds a problem instead. */
void mp_size_cap_make_room(struct mp_size_cap *cap, uint64_t size_bytes);

#endif
