/*
 * What the account of an allocation says about it. Each is read when it is first met, so that a narrow window
 * costs little in a large capture, and then kept, so that a run of analyses reads it once.
 */
#ifndef MP_TABLES_ACCOUNTS_H
#define MP_TABLES_ACCOUNTS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/statements.h"

struct mp_stored_account {
    int64_t site_id, pool_id, stack_id, zone_node_id;
    uint32_t site; /* counts from 0, in the order in which the sites were met */
    bool tracked;
    bool loaded;
};

/* For one version of the file. */
struct mp_accounts {
    struct mp_statements statements;
    GHashTable *site_numbers; /* from 1 */
    int64_t id_limit;
    struct mp_stored_account *by_id;
};

/* A failure shows when an account is loaded. */
struct mp_accounts *mp_accounts_new(sqlite3 *db);
void mp_accounts_free(struct mp_accounts *accounts);

/* Fills by_id[id], for an id below the limit. No account has the id 0. */
bool mp_accounts_load(struct mp_accounts *accounts, int64_t id, GError **error);

#endif
