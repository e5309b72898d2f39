#include "query/analysis/rounding.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/peak.h"
#include "query/analysis/site_names.h"
#include "query/analysis/size_counts.h"
#include "query/analysis/total_list.h"
#include "query/tables/size_classes.h"

struct site {
    struct mp_rounding_site figures;
    mp_size_counts *costs; /* of each size; NULL until a ranked block has a class */
    /* Those of a block, for the size that turns out to cost most. */
    enum mp_size_classes classes;
    uint64_t address;
};

struct account {
    bool is_met, may_be_aligned;
    struct mp_stack_total ranked;
};

struct search {
    const mp_scope *scope;
    GError **error;
    enum mp_rounded ranked;
    GHashTable *pool_names;
    GArray *sites, *accounts; /* by their number and their id */
    mp_statement *allocator_query;
    GHashTable *classes; /* by process, plus 1 */
    int64_t process_id;  /* the latest that was met, and its classes */
    enum mp_size_classes process_classes;
};

static enum mp_size_classes classes_of_process(struct search *search, int64_t id)
{
    if (id == search->process_id)
        return search->process_classes;
    guint known = GPOINTER_TO_UINT(g_hash_table_lookup(search->classes, GSIZE_TO_POINTER(id)));
    if (!known) {
        mp_statement *row = search->allocator_query;
        sqlite3_reset(row);
        sqlite3_bind_int64(row, 1, id);
        known = 1 + mp_size_classes_of(mp_sql_next(row, search->error) ? mp_sql_text(row, 0) : NULL);
        g_hash_table_insert(search->classes, GSIZE_TO_POINTER(id), GUINT_TO_POINTER(known));
    }
    search->process_id = id;
    return search->process_classes = known - 1;
}

static struct account *current_account(struct search *search, mp_block_cursor *blocks)
{
    int64_t id = mp_block_get(blocks, MP_ALLOCATION_ACCOUNT_ID);
    struct account *account = &MP_SLOT(search->accounts, struct account, id);
    if (G_LIKELY(account->is_met))
        return account;
    struct mp_account_stack stack = mp_stacks_of_account(search->scope->stacks, id, search->error);
    const char *pool = g_hash_table_lookup(search->pool_names, GSIZE_TO_POINTER(blocks->account->pool_id));
    *account = (struct account){.is_met = true,
                                .may_be_aligned = mp_may_be_aligned(stack.entry_point, pool),
                                .ranked = {.pool_id = blocks->account->pool_id,
                                           .stack_id = blocks->account->stack_id,
                                           .callers_id = stack.callers_id}};
    return account;
}

static void add_block(struct search *search, mp_block_cursor *blocks, enum mp_rounded set)
{
    struct account *account = current_account(search, blocks);
    struct site *site = MP_BLOCK_SITE_SLOT(blocks, search->sites, struct site);
    site->figures.pool_id = blocks->account->pool_id;
    site->figures.stack_id = blocks->account->stack_id;
    enum mp_size_classes classes =
        blocks->account->tracked
            ? MP_CLASSES_UNKNOWN
            : classes_of_process(search, mp_block_get(blocks, MP_ALLOCATION_FIRST_PROCESS_ID));
    int64_t size = mp_block_get(blocks, MP_ALLOCATION_SIZE);
    /* Addresses are the slowest column to read. */
    uint64_t address =
        mp_usable_size_needs_address(classes, size) ? mp_block_get(blocks, MP_ALLOCATION_ADDRESS) : 0;
    int64_t usable_size = mp_usable_size(classes, size, address, account->may_be_aligned);
    struct mp_amount amount = mp_block_amount(blocks);
    struct mp_rounding_sum *sum = &site->figures.sums[set];
    mp_amount_add(usable_size == MP_UNKNOWN_SIZE ? &sum->unknown : &sum->known, amount);
    if (usable_size == MP_UNKNOWN_SIZE)
        return;
    int64_t bytes = (int64_t)((uint64_t)(usable_size - size) * (uint64_t)amount.count);
    mp_add(&sum->rounding_bytes, bytes);
    if (set != search->ranked)
        return;
    site->costs = site->costs ? site->costs : mp_size_counts_new();
    mp_size_counts_add(site->costs, size, bytes);
    mp_add(&account->ranked.value, bytes);
    site->classes = classes;
    site->address = address ? address : site->address;
}

static void add_blocks(struct search *search, enum mp_rounded set, int64_t peak_ns)
{
    struct mp_filter filter = mp_filter_all();
    if (set == MP_ROUNDED_AT_PEAK)
        mp_filter_live_at(&filter, (uint64_t)peak_ns);
    else
        filter = mp_filter_window(search->scope, MP_ALLOCATION_ALLOC_NS);
    if (set == MP_ROUNDED_LIVE)
        mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, MP_NEVER_NS, MP_NEVER_NS);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(search->scope, &filter, search->error);
    while (mp_block_cursor_next(blocks)) {
        if (set != MP_ROUNDED_LIVE || mp_block_is_live(blocks))
            add_block(search, blocks, set);
    }
}

static int costliest_first(const void *left, const void *right, void *ranked)
{
    const struct mp_rounding_site *a = left, *b = right;
    const enum mp_rounded order[] = {*(enum mp_rounded *)ranked, MP_ROUNDED_ALLOCATED};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        if (a->sums[order[i]].rounding_bytes != b->sums[order[i]].rounding_bytes)
            return MP_COMPARE(b->sums[order[i]].rounding_bytes, a->sums[order[i]].rounding_bytes);
    }
    return a->stack_id != b->stack_id ? MP_COMPARE(a->stack_id, b->stack_id)
                                      : MP_COMPARE(a->pool_id, b->pool_id);
}

/* Frees what the site points to. */
static void add_site(mp_rounding *rounding, struct site *site)
{
    struct mp_rounding_site *figures = &site->figures;
    figures->size = site->costs ? mp_size_counts_commonest(site->costs) : MP_UNKNOWN_SIZE;
    figures->usable_size = mp_usable_size(site->classes, figures->size, site->address, false);
    g_clear_pointer(&site->costs, mp_size_counts_free);
    for (int set = 0; set < MP_ROUNDED_SETS; set++) {
        mp_amount_add(&rounding->sums[set].known, figures->sums[set].known);
        mp_amount_add(&rounding->sums[set].unknown, figures->sums[set].unknown);
        mp_add(&rounding->sums[set].rounding_bytes, figures->sums[set].rounding_bytes);
    }
    g_array_append_vals(rounding->sites, figures, figures->pool_id != 0);
}

mp_rounding *mp_rounding_find(const mp_scope *scope, enum mp_rounded ranked, GError **error)
{
    struct mp_peak peak;
    if (!mp_peak_find(scope, &peak, error))
        return NULL;
    g_autoptr(mp_rounding) rounding = g_new0(mp_rounding, 1);
    rounding->sites = g_array_new(FALSE, FALSE, sizeof(struct mp_rounding_site));
    rounding->by_callers = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    int64_t dropped_before_ns = mp_capture_facts_read(scope->db, error).dropped_before_ns;
    rounding->is_dropped[MP_ROUNDED_ALLOCATED] = scope->from_ns < dropped_before_ns;
    rounding->is_dropped[MP_ROUNDED_AT_PEAK] =
        (peak.summary_id < 0 ? scope->from_ns : peak.time_ns) < dropped_before_ns;
    rounding->ranked = rounding->is_dropped[ranked] ? MP_ROUNDED_LIVE : ranked;

    g_autoptr(GHashTable) pool_names = mp_pool_names(scope->db, error);
    g_autoptr(GHashTable) classes = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) sites = g_array_new(FALSE, TRUE, sizeof(struct site));
    g_autoptr(GArray) accounts = g_array_new(FALSE, TRUE, sizeof(struct account));
    g_autoptr(mp_statement) query =
        mp_sql_prepare(scope->db, error, "SELECT allocator FROM processes WHERE id = ?");
    struct search search = {scope,    error, rounding->ranked, pool_names, sites,
                            accounts, query, classes,          0,          MP_CLASSES_UNKNOWN};
    for (int set = 0; set < MP_ROUNDED_SETS; set++) {
        if (!rounding->is_dropped[set])
            add_blocks(&search, set, peak.time_ns);
    }
    for (guint i = 0; i < sites->len; i++)
        add_site(rounding, &g_array_index(sites, struct site, i));
    g_array_sort_with_data(rounding->sites, costliest_first, &rounding->ranked);
    for (guint i = 0; i < accounts->len; i++) {
        const struct mp_stack_total *total = &g_array_index(accounts, struct account, i).ranked;
        g_array_append_vals(rounding->by_callers, total, total->value > 0);
    }
    return *error ? NULL : g_steal_pointer(&rounding);
}

void mp_rounding_free(mp_rounding *rounding)
{
    g_array_unref(rounding->sites);
    g_array_unref(rounding->by_callers);
    g_free(rounding);
}

char *mp_rounding_allocators(const mp_scope *scope, bool only_unknown, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(only_unknown ? " AND usable_size(allocator, 1) IS NULL" : "");
    mp_where_in(chosen, "id", scope->process_ids);
    return mp_sql_string(scope->db, error,
                         "SELECT group_concat(allocator, '; ') FROM (SELECT allocator FROM processes"
                         " WHERE total_count > 0%s GROUP BY 1 ORDER BY min(id) LIMIT 5)",
                         chosen->str);
}
