/* What a scan knows of the accounts that its blocks are in. None of it changes. */
#ifndef MP_SCAN_ACCOUNTS_H
#define MP_SCAN_ACCOUNTS_H

#include "core/stacks/resolver.h"

enum { MP_SCAN_FRAMES = 16 };

struct mp_scan_account {
    uint32_t id;
    uint32_t callers_id; /* its whole stack, which the accounts of several zones may share */
    uint32_t entry;      /* an enum mp_entry */
    uint32_t frame_count;
    const struct mp_code_address **frames; /* the innermost ones, wrappers included */
};

struct mp_scan_accounts {
    uint32_t limit;    /* above every id */
    uint32_t *numbers; /* by id: an index into `list` */
    uint32_t count;
    struct mp_scan_account *list;
};

/* Only for the account of one of the scan's blocks. */
static inline const struct mp_scan_account *mp_scan_account(const struct mp_scan_accounts *accounts,
                                                            uint32_t id)
{
    return &accounts->list[accounts->numbers[id]];
}

#endif
