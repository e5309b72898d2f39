#include "query/analysis/block_parts.h"

enum { RECENT_PARTS = 1024 };

struct mp_part_sums {
    GHashTable *set;
    struct mp_block_part *recent[RECENT_PARTS]; /* by hash, which saves most blocks the look-up */
};

static guint hash_part(const void *key)
{
    const struct mp_block_part *part = key;
    return ((guint)part->account_id * 1000003 + (guint)part->holder_id) * 1000003 + (guint)part->type_id;
}

static gboolean is_same_part(const void *left, const void *right)
{
    const struct mp_block_part *a = left, *b = right;
    return a->account_id == b->account_id && a->holder_id == b->holder_id && a->type_id == b->type_id;
}

mp_part_sums *mp_part_sums_new(void)
{
    mp_part_sums *sums = g_new0(mp_part_sums, 1);
    sums->set = g_hash_table_new_full(hash_part, is_same_part, g_free, NULL);
    return sums;
}

struct mp_block_part *mp_part_sums_find(mp_part_sums *sums, const struct mp_block_part *key)
{
    struct mp_block_part **recent = &sums->recent[hash_part(key) % RECENT_PARTS];
    if (*recent && is_same_part(*recent, key))
        return *recent;
    *recent = g_hash_table_lookup(sums->set, key);
    if (!*recent)
        g_hash_table_add(sums->set, *recent = g_memdup2(key, sizeof *key));
    return *recent;
}

void mp_part_add(struct mp_block_part *part, struct mp_amount amount)
{
    mp_add(&part->total.bytes, amount.bytes);
    mp_add(&part->total.count, amount.count);
    part->total.value = part->total.bytes;
}

void mp_part_sums_add_block(mp_part_sums *sums, const mp_scope *scope, mp_block_cursor *blocks, int kind,
                            int64_t group_id, GError **error)
{
    struct mp_block_part key = {
        .account_id = blocks->account - blocks->accounts, .kind = kind, .group_id = group_id};
    struct mp_block_part *part = mp_part_sums_find(sums, &key);
    if (part->total.count == 0) {
        part->total.pool_id = blocks->account->pool_id;
        part->total.stack_id = blocks->account->stack_id;
        part->total.callers_id = mp_stacks_of_account(scope->stacks, key.account_id, error).callers_id;
        part->total.tracked = blocks->account->tracked;
    }
    mp_part_add(part, mp_block_amount(blocks));
}

void mp_part_sums_end(mp_part_sums *sums, GArray *parts)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, sums->set);
    for (void *part; g_hash_table_iter_next(&each, &part, NULL);)
        g_array_append_vals(parts, part, 1);
    g_hash_table_unref(sums->set);
    g_free(sums);
}
