/*
 * A suppression hides the blocks that it matches and all that those hold, but it is given only when the
 * capture is read. So each unreachable block gets a *group*: the set of its *holders*, which are the account
 * and kind of itself and of every unreachable block that leads to it. A group is stored as one holder, or as
 * the union of two earlier groups. Equal sets share a group, so a list of any length needs only a few.
 */
#ifndef MP_SCAN_GROUPS_H
#define MP_SCAN_GROUPS_H

#include <glib.h>

#include "core/base/amount.h"
#include "core/store/leak_kind.h"
#include "core/store/schema/record.h"

/* Those of one scan, or of a whole capture. Ids count from 1, and 0 is the empty set. */
struct mp_groups *mp_groups_new(void);
void mp_groups_free(struct mp_groups *groups);

/* `kind` is lost, indirect or unknown. */
uint32_t mp_groups_of_holder(struct mp_groups *groups, uint32_t account_id, enum mp_leak_kind kind);

uint32_t mp_groups_unite(struct mp_groups *groups, uint32_t one, uint32_t other);

/*
 * Adds a scan's groups to the capture's, a few thousand at each call, and appends to `ids` the uint32_t that
 * each has there. True once that is done; `more` is then only fit to be freed.
 */
bool mp_groups_import(struct mp_groups *groups, struct mp_groups *more, GArray *ids);

/* Adds to the totals of a group. */
void mp_groups_count(struct mp_groups *groups, uint32_t group, enum mp_leak_kind kind, uint32_t account_id,
                     struct mp_amount amount);

/* Has a group written although it has no totals. */
void mp_groups_use(struct mp_groups *groups, uint32_t group);

/* Writes what has changed. */
void mp_groups_write(struct mp_groups *groups, struct mp_store *store);

#endif
