#include "core/collector/memory/mapping_sites.h"

#include "core/base/amount.h"
#include "core/store/schema/memory.h"

struct mp_mapping_site {
    struct mp_mapping_record row;
    uint64_t key, measurement;
    bool changed;
};

struct change {
    struct mp_mapping_account *account;
    int64_t bytes;
    uint64_t time_ns;
    uint64_t measurement; /* if it is not 0, `bytes` are resident ones */
};

struct mp_mapping_sites {
    struct mp_store *store;
    struct mp_site_stacks *stacks;
    GHashTable *by_key;
    GArray *changes;
    GPtrArray *changed, *retired;
    uint32_t site_count;
    uint64_t measurement_count;
};

struct mp_mapping_sites *mp_mapping_sites_new(struct mp_store *store, struct mp_site_stacks *stacks)
{
    struct mp_mapping_sites sites = {.store = store,
                                     .stacks = stacks,
                                     .by_key = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                     .changes = g_array_new(false, false, sizeof(struct change)),
                                     .changed = g_ptr_array_new(),
                                     .retired =
                                         g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref)};
    return g_memdup2(&sites, sizeof sites);
}

void mp_mapping_sites_change(struct mp_mapping_sites *sites, struct mp_mapping_account *account,
                             int64_t bytes, uint64_t time_ns)
{
    struct change change = {account, bytes, time_ns, 0};
    g_array_append_val(sites->changes, change);
}

void mp_mapping_sites_measure(struct mp_mapping_sites *sites, GHashTable *accounts)
{
    sites->measurement_count++;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, accounts);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        struct mp_mapping_account *account = value;
        struct change change = {account, (int64_t)account->resident_bytes, 0, sites->measurement_count};
        g_array_append_val(sites->changes, change);
        account->resident_bytes = 0;
    }
}

void mp_mapping_sites_retire(struct mp_mapping_sites *sites, GHashTable *accounts)
{
    g_ptr_array_add(sites->retired, accounts);
}

static struct mp_mapping_site *find_site(struct mp_mapping_sites *sites,
                                         const struct mp_mapping_account *account)
{
    static const char *const kind_names[] = {"anonymous", "shared", "file", "brk"};
    struct mp_site_stack stack = {0};
    mp_site_stacks_find(sites->stacks, account->stack, &stack);
    uint64_t key = (uint64_t)account->process_id << 32 | stack.id << 2 | account->kind;
    struct mp_mapping_site *site = g_hash_table_lookup(sites->by_key, GSIZE_TO_POINTER(key));
    if (!site) {
        site = g_new(struct mp_mapping_site, 1);
        *site = (struct mp_mapping_site){.row = {.id = ++sites->site_count,
                                                 .process_id = account->process_id,
                                                 .stack_id = stack.id,
                                                 .callers_id = account->stack,
                                                 .kind = kind_names[account->kind],
                                                 .resident_bytes = -1,
                                                 .peak_resident_bytes = -1},
                                         .key = key};
        g_hash_table_insert(sites->by_key, GSIZE_TO_POINTER(key), site);
    }
    return site;
}

static void apply(struct mp_mapping_sites *sites, const struct change *change)
{
    if (!change->account->site)
        change->account->site = find_site(sites, change->account);
    struct mp_mapping_site *site = change->account->site;
    struct mp_mapping_record *row = &site->row;
    if (!change->measurement) {
        mp_add(&row->total_count, change->bytes > 0);
        mp_add(&row->total_bytes, MAX(change->bytes, 0));
        mp_add(&row->live_bytes, change->bytes);
        row->peak_bytes = MAX(row->peak_bytes, row->live_bytes);
    } else if (row->live_bytes || change->bytes) {
        row->resident_bytes =
            (site->measurement == change->measurement ? row->resident_bytes : 0) + change->bytes;
        row->peak_resident_bytes = MAX(row->peak_resident_bytes, row->resident_bytes);
        site->measurement = change->measurement;
    } else {
        return;
    }
    if (!site->changed)
        g_ptr_array_add(sites->changed, site);
    site->changed = true;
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

void mp_mapping_sites_write(struct mp_mapping_sites *sites, uint64_t time_ns G_GNUC_UNUSED)
{
    for (guint i = 0; i < sites->changes->len; i++)
        apply(sites, &g_array_index(sites->changes, struct change, i));
    g_array_set_size(sites->changes, 0);
    for (guint i = 0; i < sites->changed->len; i++) {
        struct mp_mapping_site *site = sites->changed->pdata[i];
        struct mp_mapping_record row = site->row;
        if (!row.live_bytes)
            row.resident_bytes = 0;
        mp_store_mapping(sites->store, &row);
        site->changed = false;
    }
    g_ptr_array_set_size(sites->changed, 0);
    for (guint i = 0; i < sites->retired->len; i++)
        free_sites(sites, sites->retired->pdata[i]);
    g_ptr_array_set_size(sites->retired, 0);
}
