#include "query/analysis/block_choice.h"

#include "query/analysis/ids.h"
#include "query/text/error.h"

void mp_block_choice_init(struct mp_block_choice *choice, const mp_scope *scope, GError **error)
{
    bool by_process = mp_scope_chooses_whole_processes(scope, error);
    *choice = (struct mp_block_choice){.scope = *scope,
                                       .pools = mp_id_set_new(scope->pool_ids),
                                       .zone_nodes = mp_id_set_new(scope->zone_node_ids),
                                       .threads = mp_id_set_new(by_process ? NULL : scope->thread_ids),
                                       .processes = mp_id_set_new(by_process ? scope->process_ids : NULL),
                                       .accounts = mp_capture_accounts(scope->capture),
                                       .error = error};
}

void mp_block_choice_clear(struct mp_block_choice *choice)
{
    GHashTable *sets[] = {choice->pools, choice->zone_nodes, choice->threads, choice->processes};
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
        g_clear_pointer(&sets[i], g_hash_table_unref);
}

bool mp_block_choice_has_account(struct mp_block_choice *choice, uint64_t id)
{
    if (id >= (uint64_t)choice->accounts->id_limit)
        id = 0; /* which fails to load */
    const struct mp_stored_account *account = &choice->accounts->by_id[id];
    g_autoptr(GError) failure = NULL;
    if (!account->loaded && !mp_accounts_load(choice->accounts, (int64_t)id, &failure))
        return mp_fail(choice->error, "%s", failure->message);
    return mp_id_set_has(choice->pools, account->pool_id) &&
           mp_id_set_has(choice->zone_nodes, account->zone_node_id) &&
           mp_scope_chooses_account(&choice->scope, (int64_t)id, account->stack_id, account->tracked,
                                    choice->error);
}
