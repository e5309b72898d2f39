#include "core/totals/accounts.h"

#include <string.h>

#include "core/store/schema/heap.h"
#include "wire/entry_points.h"

/* Rewriting an account and its site takes 3 microseconds. This keeps that to an eighth of a core. */
enum { NS_BETWEEN_REWRITES = 24000, ACCOUNTS_A_RUN = 128, MAX_SAVED_NS = 1000000000 };

/* A round of more than a few packs most chunks again, however many it has. */
enum { FEW_ACCOUNTS = 1000, NS_BETWEEN_ROUNDS = 350000000 };

struct mp_account_table *mp_account_table_new(struct mp_pool_table *pools, struct mp_sites *sites,
                                              struct mp_site_stacks *stacks)
{
    struct mp_account_table *table = g_new(struct mp_account_table, 1);
    *table = (struct mp_account_table){.changed = g_ptr_array_new(),
                                       .first_ids = g_array_new(false, true, sizeof(uint32_t)),
                                       .pools = pools,
                                       .sites = sites,
                                       .stacks = stacks,
                                       .written_count = 1,
                                       .unwritten = g_ptr_array_new()};
    mp_account_index_init(&table->by_id);
    table->forgotten = g_aligned_alloc0(1, sizeof *table->forgotten, alignof(struct mp_account));
    table->forgotten->key = (struct mp_account_key){.stack = MP_STACK_CUT, .entry = MP_ENTRY_NONE};
    mp_table_init(&table->by_key);
    return table;
}

struct mp_account *mp_account_table_add(struct mp_account_table *table, const struct mp_account_key *key)
{
    struct mp_account *account = g_aligned_alloc0(1, sizeof *account, alignof(struct mp_account));
    account->id = table->by_id.count;
    account->kind = (uint8_t)key->kind;
    account->key = *key;
    mp_account_index_extend(&table->by_id, account->id + 1);
    table->by_id.accounts[account->id] = account;
    return account;
}

/*
 * The slot of the key's account, or else an empty one. Either way, `*hash` is what that slot is filed under.
 */
static struct mp_slot *probe(const struct mp_account_table *table, const struct mp_account_key *key,
                             uint64_t *hash)
{
    uint64_t words[3];
    _Static_assert(sizeof words == sizeof *key, "no padding");
    memcpy(words, key, sizeof words);
    for (*hash = mp_hash_mix(mp_hash_mix(mp_hash_mix(0, words[0]), words[1]), words[2]) | 1;; *hash += 2) {
        struct mp_slot *slot = mp_table_probe(&table->by_key, *hash);
        if (!slot->key || memcmp(&((struct mp_account *)slot->pointer)->key, key, sizeof *key) == 0)
            return slot;
    }
}

struct mp_account *mp_account_table_find(struct mp_account_table *table, const struct mp_account_key *key,
                                         struct mp_zone_usage *zone)
{
    if (!key->zone_id && mp_stack_has_frames(key->stack)) {
        if (key->stack >= table->first_ids->len)
            g_array_set_size(table->first_ids, key->stack + 1);
        uint32_t *first_id = &g_array_index(table->first_ids, uint32_t, key->stack);
        if (!*first_id)
            *first_id = mp_account_table_add(table, key)->id;
        if (memcmp(&table->by_id.accounts[*first_id]->key, key, sizeof *key) == 0)
            return table->by_id.accounts[*first_id];
    }
    uint64_t hash;
    struct mp_slot *slot = probe(table, key, &hash);
    if (MP_LIKELY(slot->key))
        return slot->pointer;
    struct mp_account *account = mp_account_table_add(table, key);
    if (zone) {
        account->zone = zone;
        account->next_of_zone = zone->accounts;
        zone->accounts = account;
    }
    mp_table_fill(&table->by_key, slot, (struct mp_slot){.key = hash, .pointer = account});
    return account;
}

static void add_usage_to_site(struct mp_site *site, const struct mp_usage *usage)
{
    mp_usage_add(&site->figures.usage, usage);
    site->unwritten = site->pool->changed = true;
}

void mp_account_add_to_site(const struct mp_account *account)
{
    struct mp_site *site = account->site;
    const struct mp_figures *figures = &account->figures;
    add_usage_to_site(site, &figures->usage);
    if (account->key.rule_stack)
        mp_usage_add(&site->pool->usage, &figures->usage);
    mp_add(&site->figures.temporary_count, figures->temporary_count);
    mp_amount_add(&site->figures.regrown, figures->regrown);
    for (int kind = 0; kind < MP_LEAK_KINDS; kind++)
        mp_amount_add(&site->figures.leaks[kind], figures->leaks[kind]);
}

struct mp_pool *mp_account_find_site(const struct mp_account *account, struct mp_site_stacks *stacks,
                                     struct mp_pool_table *pools, struct mp_site_stack *stack)
{
    const char *rule_pool;
    if (!mp_site_stacks_rule_pool(stacks, account->key.rule_stack, &rule_pool) ||
        !mp_site_stacks_find(stacks, account->key.stack, stack))
        return NULL;
    return rule_pool ? mp_pool_table_find(pools, rule_pool) : mp_pool_table_get(pools, account->key.pool_id);
}

bool mp_account_table_join_site(struct mp_account_table *table, struct mp_account *account)
{
    if (account->site)
        return true;
    struct mp_site_stack stack;
    struct mp_pool *pool = mp_account_find_site(account, table->stacks, table->pools, &stack);
    if (!pool)
        return false;
    struct mp_site *site = mp_sites_find(table->sites, pool, stack.id, account->kind == MP_ACCOUNT_TRACKED);
    account->site = site;
    account->exact_stack_id = stack.exact_id;
    mp_account_add_to_site(account);
    return true;
}

static void add_usage(const struct mp_account_table *table, struct mp_account *account,
                      const struct mp_usage *usage)
{
    mp_usage_add(&account->figures.usage, usage);
    if (account->site)
        add_usage_to_site(account->site, usage);
    /* Unless a rule has a say, the pool is known without names. */
    if (account->site || !account->key.rule_stack)
        mp_usage_add(
            &(account->site ? account->site->pool : mp_pool_table_get(table->pools, account->key.pool_id))
                 ->usage,
            usage);
    if (account->zone) {
        mp_usage_add(&account->zone->usage, usage);
        mp_zone_usage_touch(account->zone);
    }
}

void mp_account_add_live(struct mp_account_table *table, struct mp_account *account, struct mp_amount amount)
{
    add_usage(table, account, &(struct mp_usage){.live = amount});
    mp_account_touch(table, account);
}

void mp_account_add_regrown(struct mp_account *account, struct mp_amount old_block)
{
    mp_amount_add(&account->figures.regrown, old_block);
    if (account->site)
        mp_amount_add(&account->site->figures.regrown, old_block);
}

void mp_account_add_leak(struct mp_account *account, enum mp_leak_kind kind, struct mp_amount amount)
{
    mp_amount_add(&account->figures.leaks[kind], amount);
    if (account->site)
        mp_amount_add(&account->site->figures.leaks[kind], amount);
}

void mp_account_gather_temporaries(struct mp_account *account)
{
    account->figures.temporary_count += account->temporary_count;
    if (account->site)
        account->site->figures.temporary_count += account->temporary_count;
    account->temporary_count = 0;
}

void mp_account_table_gather(struct mp_account_table *table)
{
    for (guint i = 0; i < table->changed->len; i++) {
        struct mp_account *account = table->changed->pdata[i];
        struct mp_amount gain = mp_amount_less(account->allocated, account->freed);
        add_usage(table, account,
                  &(struct mp_usage){.total = account->allocated, .unfreed = gain, .live = gain});
        account->allocated = account->freed = (struct mp_amount){0};
        mp_account_gather_temporaries(account);
        if (!account->unwritten && account->id < table->written_count)
            g_ptr_array_add(table->unwritten, account);
        account->unwritten = true;
        account->changed = false;
    }
    g_ptr_array_set_size(table->changed, 0);
}

static void free_account(struct mp_account_table *table, struct mp_account *account)
{
    uint64_t hash;
    struct mp_slot *slot = probe(table, &account->key, &hash);
    if (slot->key)
        mp_table_remove(&table->by_key, slot);
    account->key.zone_id = 0;
    struct mp_account *like = mp_account_table_find(table, &account->key, NULL);
    mp_account_index_retire(&table->by_id, account->id, like);
    g_aligned_free(account);
}

bool mp_account_table_free_zone(struct mp_account_table *table, struct mp_zone_usage *zone)
{
    for (const struct mp_account *account = zone->accounts; account; account = account->next_of_zone)
        if (account->changed || account->unwritten || account->pin_count || account->figures.usage.live.count)
            return false;
    for (struct mp_account *account = zone->accounts, *next; account; account = next) {
        next = account->next_of_zone;
        free_account(table, account);
    }
    return true;
}

static void write_account(const struct mp_account_table *table, struct mp_store *store,
                          const struct mp_account *account)
{
    const struct mp_account_key *key = &account->key;
    MP_STORE(store, account, .id = account->id, .site_id = account->site->id,
             .exact_stack_id = account->exact_stack_id, .place_id = key->zone_id, .callers_id = key->stack,
             .entry_point = mp_entry_point(key->entry).symbol, .rule_callers_id = key->rule_stack,
             .default_pool = key->rule_stack ? mp_pool_table_get(table->pools, key->pool_id)->name : NULL,
             MP_FIGURES_VALUES(account->figures, account->level));
}

/* The store is fastest with many rows of one table in a row, and with rising ids. */
static void write_accounts(struct mp_account_table *table, struct mp_store *store,
                           struct mp_account **accounts, size_t count)
{
    for (struct mp_account **run = accounts, **end; run != accounts + count; run = end) {
        end = run + MIN(accounts + count - run, ACCOUNTS_A_RUN);
        for (struct mp_account **account = run; account != end; account++)
            if (mp_account_table_join_site(table, *account))
                write_account(table, store, *account);
        for (struct mp_account **account = run; account != end; account++) {
            struct mp_site *site = (*account)->site;
            if (site && site->unwritten) {
                mp_site_write(site, store);
                site->unwritten = false;
            }
            (*account)->unwritten = false;
        }
    }
}

/* A counting sort by the high bits of the ids, which is all that the store's chunks need. */
static void order_by_id(const struct mp_account_table *table, struct mp_account **accounts, size_t count)
{
    enum { SHIFT = 10 };
    size_t bin_count = (table->by_id.count >> SHIFT) + 1;
    g_autofree uint32_t *starts = g_new0(uint32_t, bin_count + 1);
    g_autofree struct mp_account **given = g_memdup2(accounts, count * sizeof *accounts);
    for (size_t i = 0; i < count; i++)
        starts[(given[i]->id >> SHIFT) + 1]++;
    for (size_t bin = 1; bin < bin_count; bin++)
        starts[bin] += starts[bin - 1];
    for (size_t i = 0; i < count; i++)
        accounts[starts[given[i]->id >> SHIFT]++] = given[i];
}

/* How many of the stalest rows a commit that is not thorough has time for. */
static guint take_time_to_rewrite(struct mp_account_table *table, uint64_t time_ns)
{
    uint64_t saved_ns = MIN(time_ns - table->rewritten_ns, MAX_SAVED_NS);
    guint count = MIN(table->unwritten->len, saved_ns / NS_BETWEEN_REWRITES);
    if (count > FEW_ACCOUNTS && time_ns < table->next_round_ns)
        return 0;
    if (count > FEW_ACCOUNTS)
        table->next_round_ns = time_ns + NS_BETWEEN_ROUNDS;
    table->rewritten_ns = time_ns - saved_ns + (uint64_t)count * NS_BETWEEN_REWRITES;
    return count;
}

void mp_account_table_write(struct mp_account_table *table, struct mp_store *store, uint64_t time_ns,
                            bool thorough)
{
    mp_account_table_gather(table);
    guint count = thorough ? table->unwritten->len : take_time_to_rewrite(table, time_ns);
    if (count) {
        order_by_id(table, (struct mp_account **)table->unwritten->pdata, count);
        write_accounts(table, store, (struct mp_account **)table->unwritten->pdata, count);
        g_ptr_array_remove_range(table->unwritten, 0, count);
    }
    /* Events refer to their accounts, so the new ones cannot wait. */
    write_accounts(table, store, table->by_id.accounts + table->written_count,
                   table->by_id.count - table->written_count);
    table->written_count = table->by_id.count;
}
