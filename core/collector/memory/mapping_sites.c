#include "core/collector/memory/mapping_sites.h"

#include "core/base/amount.h"

/* The history has one row for each account and step of time. Steps lengthen as the run does. */
enum { FIRST_STEP_BITS = 20, STEPS_A_DOUBLING_BITS = 9 };

/* What one site has mapped of one kind, in all running processes. */
struct mapped_level {
    int64_t live_bytes, resident_bytes;
    struct mp_level_history *history;
};

/* The same in one process. */
struct mp_mapping_site {
    struct mapped_level *level;
    int64_t live_bytes, peak_bytes, resident_bytes, peak_resident_bytes;
    uint64_t key, measurement;
};

struct mapping_change {
    enum { MAPPED, MEASURED, ENDED } what;
    struct mp_mapping_account *account;
    int64_t bytes;
    uint64_t time_ns, measurement;
};

struct mp_mapping_sites {
    struct mp_store *store;
    struct mp_site_stacks *stacks;
    struct mp_growth *growth;
    GHashTable *by_key, *levels;
    GArray *changes;
    GPtrArray *unwritten, *retired;
    uint32_t account_count;
    uint64_t measurement_count;
};

struct mp_mapping_sites *mp_mapping_sites_new(struct mp_store *store, struct mp_site_stacks *stacks,
                                              struct mp_growth *growth)
{
    struct mp_mapping_sites sites = {.store = store,
                                     .stacks = stacks,
                                     .growth = growth,
                                     .by_key = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                     .levels = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                     .changes = g_array_new(false, false, sizeof(struct mapping_change)),
                                     .unwritten = g_ptr_array_new(),
                                     .retired =
                                         g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref)};
    return g_memdup2(&sites, sizeof sites);
}

void mp_mapping_sites_change(struct mp_mapping_sites *sites, struct mp_mapping_account *account,
                             int64_t bytes, uint64_t time_ns)
{
    struct mapping_change change = {MAPPED, account, bytes, time_ns, 0};
    g_array_append_val(sites->changes, change);
    mp_growth_note_mapping(sites->growth, time_ns);
}

static void change_all(struct mp_mapping_sites *sites, GHashTable *accounts, struct mapping_change change)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, accounts);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&change.account)) {
        change.bytes = (int64_t)change.account->resident_bytes;
        change.account->resident_bytes = 0;
        g_array_append_val(sites->changes, change);
    }
}

void mp_mapping_sites_measure(struct mp_mapping_sites *sites, GHashTable *accounts, uint64_t time_ns)
{
    change_all(sites, accounts,
               (struct mapping_change){
                   .what = MEASURED, .time_ns = time_ns, .measurement = ++sites->measurement_count});
}

void mp_mapping_sites_retire(struct mp_mapping_sites *sites, GHashTable *accounts, uint64_t time_ns)
{
    change_all(sites, accounts, (struct mapping_change){.what = ENDED, .time_ns = time_ns});
    g_ptr_array_add(sites->retired, accounts);
}

static struct mapped_level *find_level(struct mp_mapping_sites *sites, uint32_t key, uint32_t account_id)
{
    struct mapped_level *level = g_hash_table_lookup(sites->levels, GUINT_TO_POINTER(key));
    if (!level) {
        level = g_new(struct mapped_level, 1);
        *level = (struct mapped_level){.history = mp_growth_add_mapping(sites->growth, account_id)};
        g_hash_table_insert(sites->levels, GUINT_TO_POINTER(key), level);
    }
    return level;
}

static void join_site(struct mp_mapping_sites *sites, struct mp_mapping_account *account)
{
    static const char *const kind_names[] = {"anonymous", "shared", "file", "brk"};
    struct mp_site_stack stack = {0};
    mp_site_stacks_find(sites->stacks, account->stack, &stack);
    account->row = (struct mp_mapping_record){.id = ++sites->account_count,
                                              .process_id = account->process_id,
                                              .stack_id = stack.id,
                                              .callers_id = account->stack,
                                              .kind = kind_names[account->kind],
                                              .resident_bytes = -1,
                                              .peak_resident_bytes = -1};
    uint32_t stack_and_kind = stack.id * G_N_ELEMENTS(kind_names) + account->kind;
    uint64_t key = (uint64_t)account->process_id << 32 | stack_and_kind;
    account->site = g_hash_table_lookup(sites->by_key, GSIZE_TO_POINTER(key));
    if (!account->site) {
        struct mp_mapping_site site = {.level = find_level(sites, stack_and_kind, sites->account_count),
                                       .key = key};
        account->site = g_memdup2(&site, sizeof site);
        g_hash_table_insert(sites->by_key, GSIZE_TO_POINTER(key), account->site);
    }
}

static uint64_t start_of_step(uint64_t time_ns)
{
    unsigned bits = MAX(g_bit_storage(time_ns >> STEPS_A_DOUBLING_BITS) - 1, FIRST_STEP_BITS);
    return time_ns >> bits << bits;
}

static void write_level(struct mp_store *store, struct mp_mapping_account *account)
{
    if (account->is_level_unwritten)
        mp_store_mapping_level(store, &account->level);
    account->is_level_unwritten = false;
}

/* Adds to what the account's site holds, in all processes. */
static void shift_site(struct mp_mapping_sites *sites, const struct mp_mapping_account *account,
                       int64_t live_bytes, int64_t resident_bytes, uint64_t time_ns)
{
    struct mapped_level *level = account->site->level;
    mp_add(&level->live_bytes, live_bytes);
    mp_add(&level->resident_bytes, resident_bytes);
    if (live_bytes)
        mp_growth_set_level(sites->growth, level->history, time_ns, (uint64_t)level->live_bytes);
    if (resident_bytes)
        mp_growth_set_resident(sites->growth, level->history, time_ns, (uint64_t)level->resident_bytes);
}

/* The same for the account's history too. */
static void shift(struct mp_mapping_sites *sites, struct mp_mapping_account *account, int64_t live_bytes,
                  int64_t resident_bytes, uint64_t time_ns)
{
    struct mp_mapping_level_record *level = &account->level;
    time_ns = start_of_step(time_ns);
    if ((int64_t)time_ns != level->time_ns)
        write_level(sites->store, account);
    level->mapping_id = account->row.id;
    level->time_ns = (int64_t)time_ns;
    mp_add(&level->live_bytes, live_bytes);
    mp_add(&level->resident_bytes, resident_bytes);
    account->is_level_unwritten = true;
    shift_site(sites, account, live_bytes, resident_bytes, time_ns);
}

/* Raises a site's peak to `bytes`, and credits the account with the rise. */
static void raise_peak(int64_t *peak_bytes, int64_t bytes, int64_t *credited_bytes)
{
    if (bytes > *peak_bytes) {
        mp_add(credited_bytes, bytes - *peak_bytes);
        *peak_bytes = bytes;
    }
}

static void apply_mapped(struct mp_mapping_sites *sites, const struct mapping_change *change)
{
    struct mp_mapping_account *account = change->account;
    struct mp_mapping_record *row = &account->row;
    struct mp_mapping_site *site = account->site;
    mp_add(&row->total_count, change->bytes > 0);
    mp_add(&row->total_bytes, MAX(change->bytes, 0));
    mp_add(&row->live_bytes, change->bytes);
    row->peak_bytes = MAX(row->peak_bytes, row->live_bytes);
    mp_add(&site->live_bytes, change->bytes);
    raise_peak(&site->peak_bytes, site->live_bytes, &row->site_peak_bytes);
    shift(sites, account, change->bytes, 0, change->time_ns);
}

static void apply_measured(struct mp_mapping_sites *sites, const struct mapping_change *change)
{
    struct mp_mapping_record *row = &change->account->row;
    struct mp_mapping_site *site = change->account->site;
    row->resident_bytes = change->bytes;
    row->peak_resident_bytes = MAX(row->peak_resident_bytes, row->resident_bytes);
    site->resident_bytes =
        (site->measurement == change->measurement ? site->resident_bytes : 0) + change->bytes;
    site->measurement = change->measurement;
    raise_peak(&site->peak_resident_bytes, site->resident_bytes, &row->site_peak_resident_bytes);
    /* Reading through a file is no growth: the kernel can drop those pages. */
    int64_t gained_bytes = change->bytes - change->account->level.resident_bytes;
    if (gained_bytes && change->account->kind != MP_MAPPING_FILE)
        shift(sites, change->account, 0, gained_bytes, change->time_ns);
}

static void apply(struct mp_mapping_sites *sites, const struct mapping_change *change)
{
    struct mp_mapping_account *account = change->account;
    if (!account->site)
        join_site(sites, account);
    if (change->what == ENDED)
        shift_site(sites, account, -account->level.live_bytes, -account->level.resident_bytes,
                   change->time_ns);
    if (change->what == MAPPED)
        apply_mapped(sites, change);
    else if (change->what == MEASURED &&
             (account->row.live_bytes || account->row.resident_bytes > 0 || change->bytes))
        apply_measured(sites, change);
    else
        return;
    if (!account->is_unwritten)
        g_ptr_array_add(sites->unwritten, account);
    account->is_unwritten = true;
}

static void free_sites(struct mp_mapping_sites *sites, GHashTable *accounts)
{
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint64_t));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, accounts);
    for (void *account; g_hash_table_iter_next(&iterator, NULL, &account);)
        g_array_append_val(keys, ((struct mp_mapping_account *)account)->site->key);
    for (guint i = 0; i < keys->len; i++)
        g_hash_table_remove(sites->by_key, GSIZE_TO_POINTER(g_array_index(keys, uint64_t, i)));
}

void mp_mapping_sites_write(struct mp_mapping_sites *sites)
{
    for (guint i = 0; i < sites->changes->len; i++)
        apply(sites, &g_array_index(sites->changes, struct mapping_change, i));
    g_array_set_size(sites->changes, 0);
    for (guint i = 0; i < sites->unwritten->len; i++) {
        struct mp_mapping_account *account = sites->unwritten->pdata[i];
        struct mp_mapping_record row = account->row;
        if (!row.live_bytes)
            row.resident_bytes = 0;
        mp_store_mapping(sites->store, &row);
        write_level(sites->store, account);
        account->is_unwritten = false;
    }
    g_ptr_array_set_size(sites->unwritten, 0);
    for (guint i = 0; i < sites->retired->len; i++)
        free_sites(sites, sites->retired->pdata[i]);
    g_ptr_array_set_size(sites->retired, 0);
}
