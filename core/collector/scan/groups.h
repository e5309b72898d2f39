/*
 * A suppression hides the blocks that it matches and all that those hold, but it is given only when the
 * capture is read. So each unreachable block gets a *group*: the set of its *holders*, which are the account
 * and kind of itself and of every unreachable block that leads to it. A group is stored as one holder, or as
 * the union of two earlier groups. Equal sets share a group, so a list of any length needs only a few.
 */
#ifndef MP_SCAN_GROUPS_H
#define MP_SCAN_GROUPS_H

#include "core/base/block.h"
#include "core/store/leak_kind.h"
#include "core/store/record.h"

/* Those of a whole capture. Ids count from 1, and 0 is the empty set. */
struct mp_groups *mp_groups_new(void);

/* `kind` is lost, indirect or unknown. */
uint32_t mp_groups_of_holder(struct mp_groups *groups, uint32_t account_id, enum mp_leak_kind kind);

uint32_t mp_groups_unite(struct mp_groups *groups, uint32_t one, uint32_t other);

/* Adds a block to the totals of its group. */
void mp_groups_count(struct mp_groups *groups, uint32_t group, enum mp_leak_kind kind,
                     const struct mp_block *block);

/* Writes what has changed. */
void mp_groups_write(struct mp_groups *groups, struct mp_store *store);

#endif
