#include "query/tables/accounts.h"

#include "core/base/sparse.h"
#include "core/store/format.h"

/* Accounts that were made together tend to be used together, and the next row costs less than a search. */
enum { IDS_AT_ONCE = 8 };

struct mp_accounts *mp_accounts_new(sqlite3 *db)
{
    struct mp_accounts *accounts = g_new(struct mp_accounts, 1);
    mp_statements_init(&accounts->statements, db);
    int64_t last_id = mp_statements_run_sql(&accounts->statements, "SELECT max(id) FROM accounts");
    accounts->site_numbers = g_hash_table_new(NULL, NULL);
    accounts->id_limit = CLAMP(last_id, 0, MP_MAX_ROW_ID) + 1;
    accounts->by_id = mp_sparse_resize(NULL, 0, accounts->id_limit * sizeof *accounts->by_id);
    return accounts;
}

void mp_accounts_free(struct mp_accounts *accounts)
{
    mp_statements_clear(&accounts->statements);
    g_hash_table_unref(accounts->site_numbers);
    mp_sparse_free(accounts->by_id, accounts->id_limit * sizeof *accounts->by_id);
    g_free(accounts);
}

static uint32_t number_site(GHashTable *numbers, int64_t site_id)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, GSIZE_TO_POINTER(site_id)));
    if (number == 0) {
        number = g_hash_table_size(numbers) + 1;
        g_hash_table_insert(numbers, GSIZE_TO_POINTER(site_id), GUINT_TO_POINTER(number));
    }
    return number - 1;
}

bool mp_accounts_load(struct mp_accounts *accounts, int64_t id, GError **error)
{
    int64_t first_id = id - id % IDS_AT_ONCE;
    sqlite3_stmt *row =
        MP_BIND(&accounts->statements,
                "SELECT a.id, s.id, s.pool_id, s.stack_id, a.place_id, s.tracked"
                " FROM accounts a JOIN site_totals s ON s.id = a.site_id WHERE a.id >= ? AND a.id < ?",
                MAX(first_id, 1), first_id + IDS_AT_ONCE);
    while (mp_statements_step(&accounts->statements, row)) {
        int64_t found_id = sqlite3_column_int64(row, 0), site_id = sqlite3_column_int64(row, 1);
        if (found_id < 1 || found_id >= accounts->id_limit)
            continue;
        accounts->by_id[found_id] = (struct mp_stored_account){
            .site_id = site_id,
            .pool_id = sqlite3_column_int64(row, 2),
            .stack_id = sqlite3_column_int64(row, 3),
            .zone_node_id = sqlite3_column_int64(row, 4),
            .site = number_site(accounts->site_numbers, site_id),
            .tracked = sqlite3_column_int(row, 5),
            .loaded = true,
        };
    }
    if (!accounts->by_id[id].loaded)
        mp_statements_fail(&accounts->statements, SQLITE_CORRUPT,
                           "the capture is damaged: an allocation has no account");
    return mp_statements_check(&accounts->statements, error);
}
