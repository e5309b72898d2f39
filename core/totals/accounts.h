/*
 * Accounts: where blocks are counted. What tells two apart is known without a single name, so counting never
 * waits for debug information. An account joins its site once its stack has names.
 *
 * An event adds to a few counters of its account. Those are gathered into the figures of the account, its
 * site, pool and zone when they are needed.
 */
#ifndef MP_TOTALS_ACCOUNTS_H
#define MP_TOTALS_ACCOUNTS_H

#include "core/base/table.h"
#include "core/stacks/site_stacks.h"
#include "core/totals/account_index.h"
#include "core/totals/sites.h"

enum mp_account_kind {
    MP_ACCOUNT_HEAP,
    MP_ACCOUNT_ADOPTED, /* heap blocks that the program also reports through memprof_track_alloc */
    MP_ACCOUNT_TRACKED, /* blocks of its own allocator */
};

/* It has no padding, as it is hashed and compared whole. */
struct mp_account_key {
    uint32_t stack;
    uint32_t rule_stack; /* the stack on which pool rules decide, or 0 if they have no say */
    uint32_t zone_id;    /* of a zone node, or 0 */
    uint16_t kind;
    uint16_t is_own;        /* from the program's own malloc or operator new */
    uint16_t pool_id;       /* unless a rule gives another */
    uint16_t scope_name_id; /* of the pool scope that the blocks were allocated in, or 0 */
    uint32_t entry;         /* an enum mp_entry */
};

/* The part of a zone node that its accounts keep up to date. */
struct mp_zone_usage {
    struct mp_usage usage;
    struct mp_account *accounts; /* a list */
    uint32_t id;
    bool changed;
    GPtrArray *changed_zones; /* where it is listed when it changes */
};

struct mp_account {
    alignas(64) struct mp_site *site;  /* NULL until its stack has names */
    struct mp_amount allocated, freed; /* these and the next: since it was gathered */
    uint16_t temporary_count;
    uint8_t kind;
    bool changed;
    uint32_t id;
    struct mp_level level; /* an event touches no cache line beyond its first two words */

    struct mp_figures figures;
    struct mp_account_key key;
    struct mp_zone_usage *zone; /* NULL outside zones */
    struct mp_account *next_of_zone;
    uint32_t exact_stack_id;
    uint16_t pin_count; /* while it is not 0, the account may still change although it has no blocks */
    bool unwritten;
};

struct mp_account_table {
    struct mp_account_index by_id;
    struct mp_account *forgotten; /* with the id 0 and no stack; stands for those that were freed long ago */
    GPtrArray *changed;
    GArray *first_ids; /* uint32_t, by stack: its first account outside zones, which is then found without
                          hashing */
    struct mp_table by_key; /* the others */
    struct mp_pool_table *pools;
    struct mp_sites *sites;
    struct mp_site_stacks *stacks;

    guint written_count;    /* the accounts from this id on have no row yet */
    GPtrArray *unwritten;   /* those whose row is out of date, the stalest first */
    uint64_t rewritten_ns;  /* the time that rewriting them has used up */
    uint64_t next_round_ns; /* until then only a few are rewritten */
};

struct mp_account_table *mp_account_table_new(struct mp_pool_table *pools, struct mp_sites *sites,
                                              struct mp_site_stacks *stacks);

/* Adds it if it is new. `zone` is the one that the key names, or NULL. */
struct mp_account *mp_account_table_find(struct mp_account_table *table, const struct mp_account_key *key,
                                         struct mp_zone_usage *zone);

/* Adds one with the next id, whether or not another has that key. */
struct mp_account *mp_account_table_add(struct mp_account_table *table, const struct mp_account_key *key);

/* The pool and the frames of its site. NULL while a name that this needs is missing. */
struct mp_pool *mp_account_find_site(const struct mp_account *account, struct mp_site_stacks *stacks,
                                     struct mp_pool_table *pools, struct mp_site_stack *stack);

/* Gives the account its site. False while a name that this needs is missing. */
bool mp_account_table_join_site(struct mp_account_table *table, struct mp_account *account);

/* Adds what it counted before it had its site. */
void mp_account_add_to_site(const struct mp_account *account);

/*
 * Frees the accounts of a zone that nothing can be added to, and returns true, unless one may still change.
 * For a while their ids then lead to their likes outside zones.
 */
bool mp_account_table_free_zone(struct mp_account_table *table, struct mp_zone_usage *zone);

/*
 * Brings all figures up to date. Sites, and under rules also pools, lack the accounts that have no names yet.
 */
void mp_account_table_gather(struct mp_account_table *table);

/*
 * All accounts that have had a block must have their sites. Unless it is `thorough`, it rewrites the rows of
 * accounts and sites at a limited rate, the stalest first.
 */
void mp_account_table_write(struct mp_account_table *table, struct mp_store *store, uint64_t time_ns,
                            bool thorough);

/* Adds to what counts as live, or takes from it, apart from any allocation or free. */
void mp_account_add_live(struct mp_account_table *table, struct mp_account *account, struct mp_amount amount);

/* These two leave it to the caller to touch the account. */
void mp_account_add_regrown(struct mp_account *account, struct mp_amount old_block);
void mp_account_add_leak(struct mp_account *account, enum mp_leak_kind kind, struct mp_amount amount);

/* The slow path of mp_account_count_free. */
void mp_account_gather_temporaries(struct mp_account *account);

MP_INLINE struct mp_account *mp_account_table_get(const struct mp_account_table *table, uint32_t id)
{
    struct mp_account *account = table->by_id.accounts[id];
    return MP_LIKELY(account) ? account : table->forgotten;
}

/* Call on any change to an account or its site. */
MP_INLINE void mp_account_touch(struct mp_account_table *table, struct mp_account *account)
{
    if (MP_UNLIKELY(!account->changed)) {
        account->changed = true;
        g_ptr_array_add(table->changed, account);
    }
}

/* A negative amount takes a block away, as if it had never been there. */
MP_INLINE void mp_account_count_allocation(struct mp_account_table *table, struct mp_account *account,
                                           struct mp_amount amount)
{
    mp_amount_add(&account->allocated, amount);
    mp_account_touch(table, account);
}

MP_INLINE void mp_account_count_free(struct mp_account_table *table, struct mp_account *account,
                                     struct mp_amount amount, bool is_temporary)
{
    mp_amount_add(&account->freed, amount);
    if (MP_UNLIKELY((account->temporary_count += is_temporary) == UINT16_MAX))
        mp_account_gather_temporaries(account);
    mp_account_touch(table, account);
}

MP_INLINE void mp_zone_usage_touch(struct mp_zone_usage *zone)
{
    if (MP_UNLIKELY(!zone->changed)) {
        zone->changed = true;
        g_ptr_array_add(zone->changed_zones, zone);
    }
}

#endif
