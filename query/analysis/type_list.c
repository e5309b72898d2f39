#include "query/analysis/type_list.h"

#include "query/analysis/snapshot_blocks.h"

struct type_sums {
    GArray *entries;
    GHashTable *positions; /* from 1, by evidence and type */
    bool is_narrowed;
};

static void clear_entry(void *data)
{
    struct mp_type_entry *entry = data;
    g_free(entry->type);
    g_free(entry->evidence);
}

/* The same type on other evidence is another row, so that a guess never adds to a fact. */
static struct mp_type_entry *entry_for(const struct type_sums *sums, const char *type, const char *evidence)
{
    char *key = g_strconcat(evidence ? evidence : "", ":", type, NULL);
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(sums->positions, key));
    if (position == 0) {
        struct mp_type_entry entry = {.type = g_strdup(type),
                                      .evidence = g_strdup(evidence),
                                      .retained_bytes = sums->is_narrowed ? -1 : 0};
        position = g_array_append_val(sums->entries, entry)->len;
    }
    g_hash_table_insert(sums->positions, key, GUINT_TO_POINTER(position));
    return &g_array_index(sums->entries, struct mp_type_entry, position - 1);
}

/* From type ids to struct mp_amount. */
static GHashTable *chosen_amounts(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                                  GError **error)
{
    GHashTable *amounts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) parts = mp_snapshot_holdings(scope, snapshot, error);
    for (guint i = 0; i < parts->len; i++) {
        const struct mp_block_part *part = &g_array_index(parts, struct mp_block_part, i);
        struct mp_amount *amount = g_hash_table_lookup(amounts, GSIZE_TO_POINTER(part->type_id));
        if (!amount)
            g_hash_table_insert(amounts, GSIZE_TO_POINTER(part->type_id),
                                amount = g_new0(struct mp_amount, 1));
        mp_amount_add(amount, mp_part_amount(part));
    }
    return amounts;
}

static void add_snapshot(const mp_scope *scope, const struct type_sums *sums,
                         const struct mp_snapshot_info *snapshot, bool is_earlier, GError **error)
{
    mp_snapshot_require_holders(snapshot, error);
    g_autoptr(GHashTable) chosen = sums->is_narrowed ? chosen_amounts(scope, snapshot, error) : NULL;
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, error,
        "SELECT id, type, evidence, bytes, blocks, retained_bytes FROM type_totals WHERE snapshot_id = %lld",
        (long long)snapshot->id);
    while (mp_sql_next(row, error)) {
        struct mp_amount whole = {sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4)};
        const struct mp_amount *amount =
            chosen ? g_hash_table_lookup(chosen, GSIZE_TO_POINTER(sqlite3_column_int64(row, 0))) : &whole;
        if (!amount)
            continue;
        struct mp_type_entry *entry = entry_for(sums, (const char *)sqlite3_column_text(row, 1),
                                                (const char *)sqlite3_column_text(row, 2));
        mp_amount_add(is_earlier ? &entry->before : &entry->amount, *amount);
        if (!is_earlier && !chosen)
            mp_add(&entry->retained_bytes, sqlite3_column_int64(row, 5));
    }
}

static int most_grown_first(const void *left, const void *right)
{
    const struct mp_type_entry *a = left, *b = right;
    int order =
        MP_COMPARE(mp_amount_less(b->amount, b->before).bytes, mp_amount_less(a->amount, a->before).bytes);
    return order ? order : g_strcmp0(a->type, b->type);
}

GArray *mp_type_list(const mp_scope *scope, const mp_snapshot_choice *choice, GError **error)
{
    g_autoptr(GHashTable) positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct type_sums sums = {g_array_new(FALSE, FALSE, sizeof(struct mp_type_entry)), positions,
                             mp_scope_narrows_snapshots(scope, error)};
    g_array_set_clear_func(sums.entries, clear_entry);
    for (guint i = 0; i < choice->pairs->len; i++) {
        const struct mp_snapshot_pair *pair = mp_snapshot_pair_at(choice, i);
        add_snapshot(scope, &sums, pair->now, false, error);
        if (pair->before)
            add_snapshot(scope, &sums, pair->before, true, error);
    }
    for (guint i = sums.entries->len; i-- > 0;) {
        const struct mp_type_entry *entry = &g_array_index(sums.entries, struct mp_type_entry, i);
        if (entry->amount.bytes == entry->before.bytes && entry->amount.count == entry->before.count)
            g_array_remove_index_fast(sums.entries, i);
    }
    g_array_sort(sums.entries, most_grown_first);
    return sums.entries;
}
