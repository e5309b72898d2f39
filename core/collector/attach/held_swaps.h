/*
 * The swaps that a process has looked up before an attach. They have no symbols, but the library that did the
 * lookup keeps them in its tables.
 */
#ifndef MP_ATTACH_HELD_SWAPS_H
#define MP_ATTACH_HELD_SWAPS_H

#include "core/collector/attach/target.h"
#include "wire/swaps.h"

struct mp_held_swap {
    uint64_t address; /* in some code. The process runs meanwhile, so it may be a stale word. */
    enum mp_swap swap;
};

/* Appends those that `module`, which has the swap `exported`, may have handed out. */
void mp_held_swaps_find(const struct mp_target *target, const struct mp_target_module *module,
                        enum mp_swap exported, GArray *held);

#endif
