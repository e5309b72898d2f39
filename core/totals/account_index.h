/*
 * Accounts by id. With a thread for each request most ids are soon retired, so a page of the index on which
 * all have long been retired takes no memory.
 */
#ifndef MP_TOTALS_ACCOUNT_INDEX_H
#define MP_TOTALS_ACCOUNT_INDEX_H

#include <glib.h>
#include <stdint.h>

struct mp_account_index {
    struct mp_account **accounts; /* NULL for an id that has none yet, or none any more */
    uint32_t count;               /* with the id 0, which is no account's */
    size_t capacity;
    GArray *retired_counts; /* by page */
    GQueue retired_pages;   /* that still take memory, the oldest first */
};

void mp_account_index_init(struct mp_account_index *index);
void mp_account_index_destroy(struct mp_account_index *index);
void mp_account_index_extend(struct mp_account_index *index, uint32_t count);

/* For the next tens of thousands of retirements at least, the id leads to `successor`. */
void mp_account_index_retire(struct mp_account_index *index, uint32_t id, struct mp_account *successor);

#endif
