#include "query/analysis/holder_tree.h"

#include "query/analysis/snapshot_blocks.h"
#include "query/text/error.h"

static const char *keep_column(const mp_holder_tree *tree, mp_statement *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? g_string_chunk_insert(tree->text, text) : NULL;
}

static int compare_id(const void *id, const void *entry)
{
    return MP_COMPARE(*(const int64_t *)id, (*(struct mp_holder_entry *const *)entry)->id);
}

/* While the entries are in the order in which they were read. */
static struct mp_holder_entry *find_entry(const mp_holder_tree *tree, int64_t id)
{
    struct mp_holder_entry **found =
        tree->entries->len ? bsearch(&id, tree->entries->pdata, tree->entries->len, sizeof *found, compare_id)
                           : NULL;
    return found ? *found : NULL;
}

/* A parent comes before its children. */
static mp_holder_tree *read_tree(sqlite3 *db, const struct mp_snapshot_info *snapshot, GError **error)
{
    mp_snapshot_require_holders(snapshot, error);
    mp_holder_tree *tree = g_new(mp_holder_tree, 1);
    *tree = (mp_holder_tree){.top = {.kind = "heap", .name = "", .path = ""},
                             .entries = g_ptr_array_new_with_free_func(g_free),
                             .text = g_string_chunk_new(1 << 16)};
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error,
                       "SELECT h.id, parent_id, key, coalesce(kind, ''), coalesce(name, ''), coalesce(path, "
                       "''), type, pool_id,"
                       " stack_id, bytes, blocks, retained_bytes, retained_blocks FROM holder_nodes h"
                       " LEFT JOIN accounts a ON a.id = account_id LEFT JOIN site_totals s ON s.id = site_id"
                       " WHERE snapshot_id = %lld ORDER BY h.id LIMIT %d",
                       (long long)snapshot->id, MP_MAX_HOLDERS);
    while (mp_sql_next(row, error)) {
        struct mp_holder_entry *parent = find_entry(tree, sqlite3_column_int64(row, 1));
        struct mp_holder_entry entry = {
            .id = sqlite3_column_int64(row, 0),
            .parent = parent ? parent : &tree->top,
            .key = sqlite3_column_int64(row, 2),
            .kind = keep_column(tree, row, 3),
            .name = keep_column(tree, row, 4),
            .path = keep_column(tree, row, 5),
            .type = keep_column(tree, row, 6),
            .pool_id = sqlite3_column_int64(row, 7),
            .stack_id = sqlite3_column_int64(row, 8),
            .own = {sqlite3_column_int64(row, 9), sqlite3_column_int64(row, 10)},
            .retained = {sqlite3_column_int64(row, 11), sqlite3_column_int64(row, 12)},
        };
        if (!parent)
            mp_amount_add(&tree->top.retained, entry.retained);
        g_ptr_array_add(tree->entries, g_memdup2(&entry, sizeof entry));
    }
    return tree;
}

static int smallest_part_first(const void *left, const void *right)
{
    const struct mp_block_part *a = left, *b = right;
    return MP_COMPARE(a->total.bytes, b->total.bytes);
}

static void keep_chosen_blocks(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                               mp_holder_tree *tree, GError **error)
{
    tree->top.retained = (struct mp_amount){0, 0};
    for (guint i = 0; i < tree->entries->len; i++) {
        struct mp_holder_entry *entry = tree->entries->pdata[i];
        entry->own = entry->retained = tree->top.retained;
    }
    g_autoptr(GArray) parts = mp_snapshot_holdings(scope, snapshot, error);
    g_array_sort(parts, smallest_part_first);
    for (guint i = 0; i < parts->len; i++) {
        const struct mp_block_part *part = &g_array_index(parts, struct mp_block_part, i);
        struct mp_holder_entry *entry = find_entry(tree, part->holder_id);
        if (!entry) {
            mp_fail(error, "the capture is damaged: a block has no holder");
            return;
        }
        mp_amount_add(&entry->own, mp_part_amount(part));
        entry->pool_id = part->total.pool_id;
        entry->stack_id = part->total.stack_id;
    }
    for (guint i = tree->entries->len; i-- > 0;) {
        struct mp_holder_entry *entry = tree->entries->pdata[i];
        mp_amount_add(&entry->retained, entry->own);
        mp_amount_add(&entry->parent->retained, entry->retained);
    }
}

static mp_holder_tree *read_chosen(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                                   GError **error)
{
    mp_holder_tree *tree = read_tree(scope->db, snapshot, error);
    if (mp_scope_narrows_snapshots(scope, error))
        keep_chosen_blocks(scope, snapshot, tree, error);
    return tree;
}

static const char *keep_text(const mp_holder_tree *tree, const char *text)
{
    return text ? g_string_chunk_insert(tree->text, text) : NULL;
}

/* A holder that has gone stays in the tree with nothing, so that the changes add up. */
static void add_earlier(mp_holder_tree *tree, const mp_holder_tree *earlier)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < tree->entries->len; i++) {
        struct mp_holder_entry *entry = tree->entries->pdata[i];
        g_hash_table_insert(by_key, &entry->key, entry);
    }
    tree->top.retained_before = earlier->top.retained;
    for (guint i = 0; i < earlier->entries->len; i++) {
        const struct mp_holder_entry *old = earlier->entries->pdata[i];
        struct mp_holder_entry *entry = g_hash_table_lookup(by_key, &old->key);
        if (!entry) {
            entry = g_new(struct mp_holder_entry, 1);
            *entry = (struct mp_holder_entry){
                .key = old->key,
                .kind = keep_text(tree, old->kind),
                .name = keep_text(tree, old->name),
                .path = keep_text(tree, old->path),
                .type = keep_text(tree, old->type),
                .pool_id = old->pool_id,
                .stack_id = old->stack_id,
                .parent = old->parent->parent ? g_hash_table_lookup(by_key, &old->parent->key) : &tree->top,
            };
            g_ptr_array_add(tree->entries, entry);
            g_hash_table_insert(by_key, &entry->key, entry);
        }
        mp_amount_add(&entry->own_before, old->own);
        mp_amount_add(&entry->retained_before, old->retained);
    }
}

static int least_grown_first(const void *left, const void *right)
{
    const struct mp_holder_entry *a = *(void *const *)left, *b = *(void *const *)right;
    int order = MP_COMPARE(mp_holder_growth(a).bytes, mp_holder_growth(b).bytes);
    order = order ? order : MP_COMPARE(a->retained.bytes, b->retained.bytes);
    return order ? order : MP_COMPARE(b->id, a->id);
}

mp_holder_tree *mp_holder_tree_build(const mp_scope *scope, const struct mp_snapshot_pair *pair,
                                     GError **error)
{
    mp_holder_tree *tree = read_chosen(scope, pair->now, error);
    tree->compares = scope->since != NULL;
    if (pair->before) {
        g_autoptr(mp_holder_tree) earlier = read_chosen(scope, pair->before, error);
        add_earlier(tree, earlier);
    }
    g_ptr_array_sort(tree->entries, least_grown_first);
    for (guint i = 0; i < tree->entries->len; i++) {
        struct mp_holder_entry *entry = tree->entries->pdata[i];
        if (entry->retained.count == 0 && entry->retained_before.count == 0)
            continue;
        entry->next_sibling = entry->parent->first_child;
        entry->parent->first_child = entry;
    }
    return tree;
}

void mp_holder_tree_free(mp_holder_tree *tree)
{
    g_ptr_array_unref(tree->entries);
    g_string_chunk_free(tree->text);
    g_free(tree);
}

struct mp_site_holders {
    GHashTable *by_site; /* a set of struct mp_site_holder */
    GStringChunk *paths;
};

static guint hash_site_and_path(const void *key)
{
    return mp_site_hash(key) ^ g_direct_hash(((const struct mp_site_holder *)key)->path);
}

static gboolean is_same_site_and_path(const void *left, const void *right)
{
    return mp_site_equal(left, right) &&
           ((const struct mp_site_holder *)left)->path == ((const struct mp_site_holder *)right)->path;
}

static struct mp_site_holder *find_or_add(GHashTable *set, struct mp_site_holder key)
{
    struct mp_site_holder *found = g_hash_table_lookup(set, &key);
    if (!found)
        g_hash_table_add(set, found = g_memdup2(&key, sizeof key));
    return found;
}

static void add_snapshot(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                         const mp_site_holders *holders, GHashTable *shares, GError **error)
{
    g_autoptr(mp_holder_tree) tree = read_tree(scope->db, snapshot, error);
    g_autoptr(GArray) parts = mp_snapshot_holdings(scope, snapshot, error);
    for (guint i = 0; i < parts->len; i++) {
        const struct mp_block_part *part = &g_array_index(parts, struct mp_block_part, i);
        const struct mp_holder_entry *entry = find_entry(tree, part->holder_id);
        struct mp_site_holder key = {part->total.pool_id, part->total.stack_id,
                                     g_string_chunk_insert_const(holders->paths, entry ? entry->path : ""), 0,
                                     0};
        struct mp_site_holder *share = find_or_add(shares, key), *site = find_or_add(holders->by_site, key);
        mp_add(&share->bytes, part->total.bytes);
        mp_add(&site->site_bytes, part->total.bytes);
        if (share->bytes > site->bytes) {
            site->path = share->path;
            site->bytes = share->bytes;
        }
    }
}

mp_site_holders *mp_site_holders_find(const mp_scope *scope, const mp_snapshot_choice *choice, GError **error)
{
    if (choice->pairs->len == 0)
        return NULL;
    mp_site_holders *holders = g_new(mp_site_holders, 1);
    *holders = (mp_site_holders){g_hash_table_new_full(mp_site_hash, mp_site_equal, g_free, NULL),
                                 g_string_chunk_new(1 << 12)};
    g_autoptr(GHashTable) shares =
        g_hash_table_new_full(hash_site_and_path, is_same_site_and_path, g_free, NULL);
    /* Single blocks would cost more than the whole of `growth`, and may have been dropped. */
    mp_scope of_any_time = mp_scope_of_summary(scope);
    for (guint i = 0; i < choice->pairs->len; i++)
        add_snapshot(&of_any_time, mp_snapshot_pair_at(choice, i)->now, holders, shares, error);
    return holders;
}

void mp_site_holders_free(mp_site_holders *holders)
{
    g_hash_table_unref(holders->by_site);
    g_string_chunk_free(holders->paths);
    g_free(holders);
}

const struct mp_site_holder *mp_site_holder_of(const mp_site_holders *holders, int64_t pool_id,
                                               int64_t stack_id)
{
    return g_hash_table_lookup(holders->by_site, (int64_t[]){pool_id, stack_id});
}
