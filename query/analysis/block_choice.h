/*
 * Which blocks a scope chooses, for walks and replays of single events.
 *
 * --process alone goes by a block's process, which changes when a forked child takes the block over. Threads
 * and zones never change process, so beside --thread or --zone it only says whose those are.
 */
#ifndef MP_ANALYSIS_BLOCK_CHOICE_H
#define MP_ANALYSIS_BLOCK_CHOICE_H

#include "query/analysis/scope.h"
#include "query/tables/accounts.h"

struct mp_block_choice {
    mp_scope scope;
    GHashTable *pools, *zone_nodes, *threads, *processes; /* id sets; NULL chooses all */
    struct mp_accounts *accounts;
    GError **error;
};

/* Failures, also later ones, go to `error`. */
void mp_block_choice_init(struct mp_block_choice *choice, const mp_scope *scope, GError **error);
void mp_block_choice_clear(struct mp_block_choice *choice);

/* Also loads choice->accounts->by_id[id]. It may run SQL, so callers remember the answer. */
bool mp_block_choice_has_account(struct mp_block_choice *choice, uint64_t id);

#endif
