#include "core/collector/ledger/accounts.h"

#include "core/collector/ledger/zones.h"

/* An account's key packs an origin, a place, a pool and a kind. */
enum { KIND_BITS = 2, POOL_BITS = 16, MAX_POOLS = (1 << POOL_BITS) - 1 };

/* Rewriting an account and its site takes 3 microseconds. This keeps that to an eighth of a core. */
enum { NS_BETWEEN_REWRITES = 24000, ACCOUNTS_A_RUN = 128, MAX_SAVED_NS = 1000000000 };

void mp_accounts_init(struct mp_ledger *ledger)
{
    mp_table_init(&ledger->accounts_by_key);
    mp_table_init(&ledger->sites_by_key);
    ledger->pools_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    ledger->pools = g_ptr_array_new();
    ledger->sites = g_ptr_array_new();
    ledger->accounts = g_ptr_array_new();
    g_ptr_array_add(ledger->accounts, NULL);
    ledger->accounts_written = 1;
    ledger->unwritten_accounts = g_ptr_array_new();
    ledger->changed_accounts = g_ptr_array_new();
}

static struct mp_pool *find_pool(struct mp_ledger *ledger, const char *name)
{
    struct mp_pool *pool = g_hash_table_lookup(ledger->pools_by_name, name);
    if (pool)
        return pool;
    /* Names, arenas and rules cannot reach this; an overwritten ring can. */
    if (ledger->pools->len == MAX_POOLS)
        return ledger->pools->pdata[0];
    pool = g_new0(struct mp_pool, 1);
    pool->name = g_intern_string(name);
    g_ptr_array_add(ledger->pools, pool);
    pool->id = ledger->pools->len;
    g_hash_table_insert(ledger->pools_by_name, (char *)pool->name, pool);
    return pool;
}

struct mp_pool *mp_accounts_named_pool(struct mp_ledger *ledger, uint64_t name_id)
{
    struct mp_pool **pool = &ledger->pools_by_name_id[name_id < MP_NAME_IDS ? name_id : 0];
    if (!*pool)
        *pool = find_pool(ledger, mp_name_text(ledger->names, name_id));
    return *pool;
}

static struct mp_pool *pool_of_origin(struct mp_ledger *ledger, const struct mp_origin *origin)
{
    if (origin->pool)
        return mp_accounts_named_pool(ledger, origin->pool);
    if (origin->rule_pool)
        return find_pool(ledger, origin->rule_pool);
    if (origin->flavor < MP_ENTRY_ARENA)
        return find_pool(ledger, mp_entry_point(origin->flavor).is_aligned ? "aligned" : "heap");
    g_autofree char *name = g_strdup_printf("arena %d", origin->flavor - MP_ENTRY_ARENA);
    return find_pool(ledger, name);
}

static struct mp_site *find_site(struct mp_ledger *ledger, uint32_t stack_id, struct mp_pool *pool,
                                 bool tracked)
{
    uint64_t key = (uint64_t)stack_id << 32 | pool->id << 1 | tracked;
    struct mp_slot *slot = mp_table_probe(&ledger->sites_by_key, key);
    if (slot->key)
        return slot->pointer;
    struct mp_site *site = g_aligned_alloc(1, sizeof *site, alignof(struct mp_site));
    *site = (struct mp_site){.pool = pool,
                             .id = ledger->sites->len + 1,
                             .stack_id = stack_id,
                             .tracked = tracked,
                             .streak_last_frame = -2};
    g_ptr_array_add(ledger->sites, site);
    mp_table_fill(&ledger->sites_by_key, slot, (struct mp_slot){.key = key, .pointer = site});
    return site;
}

static struct mp_account *add_account(struct mp_ledger *ledger, struct mp_origin *origin,
                                      struct mp_place *place, struct mp_pool *pool, enum mp_account_kind kind)
{
    mp_stacks_identify(ledger->stacks, origin);
    struct mp_account *account = g_aligned_alloc0(1, sizeof *account, alignof(struct mp_account));
    account->site = find_site(ledger, origin->stack_id, pool, kind == MP_ACCOUNT_TRACKED);
    account->pool = pool;
    account->id = ledger->accounts->len;
    account->kind = (uint8_t)kind;
    account->origin = origin;
    account->place = place;
    account->next_of_place = place->accounts;
    place->accounts = account;
    g_ptr_array_add(ledger->accounts, account);
    return account;
}

static uint64_t key_of(const struct mp_origin *origin, const struct mp_place *place,
                       const struct mp_pool *pool, enum mp_account_kind kind)
{
    uint64_t key = (uint64_t)origin->id << MP_PLACE_BITS | place->id;
    return (key << POOL_BITS | (pool ? pool->id : 0)) << KIND_BITS | kind;
}

struct mp_account *mp_accounts_find(struct mp_ledger *ledger, struct mp_origin *origin,
                                    struct mp_place *place, struct mp_pool *pool, enum mp_account_kind kind)
{
    uint64_t key = key_of(origin, place, pool, kind);
    struct mp_slot *slot = mp_table_probe(&ledger->accounts_by_key, key);
    if (MP_LIKELY(slot->key))
        return slot->pointer;
    struct mp_account *account =
        pool ? add_account(ledger, origin, place, pool, kind)
             : mp_accounts_find(ledger, origin, place, pool_of_origin(ledger, origin), kind);
    mp_table_fill(&ledger->accounts_by_key, mp_table_probe(&ledger->accounts_by_key, key),
                  (struct mp_slot){.key = key, .pointer = account});
    return account;
}

void mp_accounts_free(struct mp_ledger *ledger, struct mp_account *account, struct mp_place *other_place)
{
    struct mp_origin *origin = account->origin;
    const struct mp_pool *pools[] = {account->pool, NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(pools); i++) {
        struct mp_slot *slot =
            mp_table_probe(&ledger->accounts_by_key, key_of(origin, account->place, pools[i], account->kind));
        if (slot->key && slot->pointer == account)
            mp_table_remove(&ledger->accounts_by_key, slot);
    }
    if (origin->account == account) {
        origin->account = NULL;
        origin->place = NULL;
    }
    struct mp_account *like = mp_accounts_find(ledger, origin, other_place, account->pool, account->kind);
    ledger->accounts->pdata[account->id] = like;
    g_aligned_free(account);
}

static struct mp_counts counts_of(const struct mp_account *account)
{
    struct mp_amount total = account->total, ended = account->ended;
    return (struct mp_counts){total, {total.count - ended.count, total.bytes - ended.bytes}};
}

static void add_difference(struct mp_counts *sum, const struct mp_counts *now, const struct mp_counts *before)
{
    sum->total.count += now->total.count - before->total.count;
    sum->total.bytes += now->total.bytes - before->total.bytes;
    sum->live.count += now->live.count - before->live.count;
    sum->live.bytes += now->live.bytes - before->live.bytes;
}

void mp_accounts_gather(struct mp_ledger *ledger)
{
    for (guint i = 0; i < ledger->changed_accounts->len; i++) {
        struct mp_account *account = ledger->changed_accounts->pdata[i];
        struct mp_site *site = account->site;
        struct mp_counts counts = counts_of(account);
        add_difference(&site->counts, &counts, &account->gathered);
        add_difference(&site->pool->counts, &counts, &account->gathered);
        add_difference(&account->place->counts, &counts, &account->gathered);
        account->gathered = counts;
        mp_zones_touch(ledger, account->place);
        site->pool->changed = site->unwritten = true;
        if (!account->unwritten && account->id < ledger->accounts_written)
            g_ptr_array_add(ledger->unwritten_accounts, account);
        account->unwritten = true;
        account->changed = false;
    }
    g_ptr_array_set_size(ledger->changed_accounts, 0);
}

static void write_site(const struct mp_ledger *ledger, const struct mp_site *site)
{
    struct mp_store *store = ledger->store;
    /* Under sampling, nobody knows what the thread allocated in between. */
    uint64_t temporary_count = ledger->sample_bytes ? 0 : site->temporary_count;
    const struct mp_counts *counts = &site->counts;
    const struct mp_amount *leaks = site->leaks;
    if (!counts->total.count) {
        /* Every block from here was moved to another pool. */
        mp_store_row(store, "DELETE FROM site_totals WHERE id = ?", "i", (int64_t)site->id);
        return;
    }
    mp_store_row(store,
                 "REPLACE INTO site_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                 "?, ?, ?, ?, ?)",
                 "iiiiiiiiiiiiiiiiiiiiiinn", (int64_t)site->id, (int64_t)site->pool->id,
                 (int64_t)site->stack_id, (int64_t)site->tracked, counts->live.bytes, counts->live.count,
                 MAX(site->peak, site->held), counts->total.bytes, counts->total.count, temporary_count,
                 site->regrown.count, site->regrown.bytes, leaks[MP_LEAK_LOST].bytes,
                 leaks[MP_LEAK_LOST].count, leaks[MP_LEAK_INDIRECT].bytes, leaks[MP_LEAK_INDIRECT].count,
                 leaks[MP_LEAK_REACHABLE].bytes, leaks[MP_LEAK_REACHABLE].count, site->held, site->changed_ns,
                 site->saved_at_peak, site->saved_at_pool_peak, site->streak_first_frame,
                 site->streak_last_frame);
}

static void write_account(const struct mp_ledger *ledger, const struct mp_account *account)
{
    const struct mp_counts *counts = &account->gathered;
    mp_store_row(ledger->store, "REPLACE INTO accounts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "iiiziiiii",
                 (int64_t)account->id, (int64_t)account->site->id, (int64_t)account->origin->exact_stack_id,
                 (int64_t)account->place->id, counts->live.bytes, counts->live.count, counts->total.bytes,
                 counts->total.count, account->lost_bytes);
}

/* The store is fastest with many rows of one table in a row. */
static void write_accounts(const struct mp_ledger *ledger, struct mp_account **accounts, size_t count)
{
    for (struct mp_account **run = accounts, **end; run != accounts + count; run = end) {
        end = run + MIN(accounts + count - run, ACCOUNTS_A_RUN);
        for (struct mp_account **account = run; account != end; account++)
            write_account(ledger, *account);
        for (struct mp_account **account = run; account != end; account++) {
            if ((*account)->site->unwritten)
                write_site(ledger, (*account)->site);
            (*account)->unwritten = (*account)->site->unwritten = false;
        }
    }
}

static void write_peak(struct mp_ledger *ledger, uint32_t pool_id, struct mp_gauge *gauge)
{
    mp_gauge_settle(gauge, &ledger->latest_peak_ns);
    const struct mp_rise *rise = &gauge->at_peak;
    if (gauge->peak)
        mp_store_row(ledger->store, "REPLACE INTO peak_moments VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "iiiiiiii",
                     (int64_t)pool_id, gauge->peak, rise->time_ns, rise->allocation_id, rise->size,
                     (int64_t)rise->account_id, (int64_t)rise->thread_id, rise->frame);
}

static void write_sizes(struct mp_store *store, struct mp_pool *pool)
{
    for (int bucket = 0; bucket < MP_SIZE_BUCKETS; bucket++) {
        struct mp_amount now = pool->sizes[bucket], *written = &pool->sizes_written[bucket];
        if (now.count == written->count && now.bytes == written->bytes)
            continue;
        *written = now;
        int64_t min_size = (INT64_C(1) << bucket) / 2;
        if (now.count)
            mp_store_row(store, "REPLACE INTO size_buckets VALUES (?, ?, ?, ?)", "iiii", (int64_t)pool->id,
                         min_size, now.count, now.bytes);
        else
            mp_store_row(store, "DELETE FROM size_buckets WHERE pool_id = ? AND min_size = ?", "ii",
                         (int64_t)pool->id, min_size);
    }
}

static void write_pool(struct mp_ledger *ledger, struct mp_pool *pool)
{
    struct mp_store *store = ledger->store;
    write_sizes(store, pool);
    const struct mp_counts *counts = &pool->counts;
    if (!counts->total.count) {
        mp_store_row(store, "DELETE FROM pool_totals WHERE id = ?", "i", (int64_t)pool->id);
        return;
    }
    mp_store_row(store, "REPLACE INTO pool_totals VALUES (?, ?, ?, ?, ?, ?)", "itiiii", (int64_t)pool->id,
                 pool->name, counts->live.bytes, counts->live.count, counts->total.bytes,
                 counts->total.count);
    write_peak(ledger, pool->id, &pool->gauge);
}

void mp_accounts_write(struct mp_ledger *ledger, uint64_t time_ns, bool thorough)
{
    mp_accounts_gather(ledger);
    /* Events refer to their accounts, so the new ones cannot wait. */
    write_accounts(ledger, (struct mp_account **)ledger->accounts->pdata + ledger->accounts_written,
                   ledger->accounts->len - ledger->accounts_written);
    ledger->accounts_written = ledger->accounts->len;

    uint64_t saved_ns = MIN(time_ns - ledger->rewritten_ns, MAX_SAVED_NS);
    guint count = ledger->unwritten_accounts->len;
    if (!thorough) {
        count = MIN(count, saved_ns / NS_BETWEEN_REWRITES);
        ledger->rewritten_ns = time_ns - saved_ns + (uint64_t)count * NS_BETWEEN_REWRITES;
    }
    if (count) {
        write_accounts(ledger, (struct mp_account **)ledger->unwritten_accounts->pdata, count);
        g_ptr_array_remove_range(ledger->unwritten_accounts, 0, count);
    }
    for (guint i = 0; i < ledger->pools->len; i++) {
        struct mp_pool *pool = ledger->pools->pdata[i];
        if (pool->changed)
            write_pool(ledger, pool);
        pool->changed = false;
    }
    write_peak(ledger, 0, &ledger->heap);
}
