/* What a scan knows of the accounts that its blocks are in. None of it changes. */
#ifndef MP_SCAN_ACCOUNTS_H
#define MP_SCAN_ACCOUNTS_H

#include "core/base/table.h"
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

    const struct mp_resolver *resolver; /* only asked how many addresses have names */
    int64_t names_deadline_us;          /* after that, a verdict no longer waits for one */
};

/* Lists the accounts that the blocks are in, with only their ids. `limit` must be set. */
void mp_scan_accounts_list(struct mp_scan_accounts *accounts, const struct mp_slot *blocks, size_t count);
void mp_scan_accounts_destroy(struct mp_scan_accounts *accounts);

/* Returns once all their frames have names. */
void mp_scan_accounts_wait_for_names(const struct mp_scan_accounts *accounts);

/* The path of the module that called the allocator, or NULL. */
const char *mp_scan_account_module(const struct mp_scan_account *account);

/* Whether a block may come from operator new[]. */
bool mp_scan_accounts_may_be_array(const struct mp_scan_accounts *accounts, const struct mp_block *block);

/* Whether an account's blocks are the elements of a std::vector or a std::deque. It may take a while. */
bool mp_scan_accounts_is_sequence(const struct mp_scan_accounts *accounts, uint32_t id);

/* Only for the account of one of the scan's blocks. */
static inline const struct mp_scan_account *mp_scan_account(const struct mp_scan_accounts *accounts,
                                                            uint32_t id)
{
    return &accounts->list[accounts->numbers[id]];
}

#endif
