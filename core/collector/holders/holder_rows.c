#include "core/collector/holders/holder_rows.h"

#include <string.h>

#include "core/store/schema/holders.h"
#include "core/store/stored_graph.h"

/* Each of them may get one more child for the rest. */
enum { KEPT_HOLDERS = 2000 };
_Static_assert(2 * KEPT_HOLDERS + 2 < MP_MAX_HOLDERS, "ids would run into the next snapshot's");

/* A holder whose blocks are of several types has the name of one only if that has this much of its bytes. */
static const double MAIN_TYPE_SHARE = 0.9;

/* Some of a holder's own blocks. */
struct holder_share {
    uint32_t holder, type_id, account_id;
    struct mp_amount amount;
};

struct holder_sums {
    struct mp_amount own, retained;
    uint32_t shown_as; /* itself, or the holder of the rest */
    uint32_t first_child, next_sibling, number;
    struct holder_share main_account, main_type;
    bool is_kept;
};

struct row_writer {
    struct mp_store *draft;
    int64_t snapshot_id;
    struct mp_holder_table *table;
    const struct mp_shapes *shapes;
    struct holder_sums *sums; /* by holder */
    uint32_t count;           /* of rows so far */
};

static GArray *count_shares(const struct mp_shapes *shapes, const uint32_t *holders, uint32_t block_count)
{
    struct mp_table counts;
    mp_table_init(&counts);
    for (uint32_t block = 0; block < block_count; block++) {
        uint64_t key = (uint64_t)shapes->of_blocks[block] << 32 | holders[block] << 4;
        struct mp_slot *slot = mp_table_probe(&counts, key);
        if (MP_LIKELY(slot->key))
            slot->number++;
        else
            mp_table_fill(&counts, slot, (struct mp_slot){key, .number = 1});
    }
    GArray *shares = g_array_sized_new(false, false, sizeof(struct holder_share), counts.count);
    MP_TABLE_EACH (&counts, slot) {
        const struct mp_shape *shape = mp_shape_at(shapes, (uint32_t)(slot->key >> 32));
        struct holder_share share = {(uint32_t)slot->key >> 4,
                                     shape->type_id,
                                     shape->account_id,
                                     {(int64_t)(slot->number * (uint64_t)shape->amount.bytes),
                                      (int64_t)(slot->number * (uint64_t)shape->amount.count)}};
        g_array_append_val(shares, share);
    }
    mp_table_destroy(&counts);
    return shares;
}

static void add_up(const struct row_writer *writer, const GArray *shares)
{
    for (guint i = 0; i < writer->table->holders->len; i++)
        writer->sums[i].own = writer->sums[i].retained = (struct mp_amount){0, 0};
    for (guint i = 0; i < shares->len; i++) {
        const struct holder_share *share = &g_array_index(shares, struct holder_share, i);
        mp_amount_add(&writer->sums[share->holder].own, share->amount);
    }
    for (guint i = writer->table->holders->len; --i > 0;) {
        mp_amount_add(&writer->sums[i].retained, writer->sums[i].own);
        mp_amount_add(&writer->sums[mp_holder_at(writer->table, i)->parent].retained,
                      writer->sums[i].retained);
    }
}

static int largest_first(const void *left, const void *right, void *data)
{
    const struct holder_sums *sums = data;
    int64_t a = sums[*(const uint32_t *)left].retained.bytes,
            b = sums[*(const uint32_t *)right].retained.bytes;
    return (a < b) - (a > b);
}

/* Those that have blocks. The sort is stable, so a parent comes before its children. */
static GArray *sort_holders(const struct row_writer *writer)
{
    GArray *sorted = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 1; i < writer->table->holders->len; i++)
        if (writer->sums[i].retained.count)
            g_array_append_val(sorted, i);
    g_array_sort_with_data(sorted, largest_first, writer->sums);
    return sorted;
}

static void choose_holders(const struct row_writer *writer)
{
    g_autoptr(GArray) sorted = sort_holders(writer);
    struct mp_path_name rest = {g_string_chunk_insert_const(writer->table->text, "(other)"), "other", NULL};
    writer->sums[0].is_kept = true;
    for (guint i = 0; i < sorted->len; i++) {
        uint32_t holder = g_array_index(sorted, uint32_t, i),
                 parent = mp_holder_at(writer->table, holder)->parent;
        struct holder_sums *sums = &writer->sums[holder];
        sums->is_kept = i < KEPT_HOLDERS && writer->sums[parent].is_kept;
        sums->shown_as = sums->is_kept                  ? holder
                         : writer->sums[parent].is_kept ? mp_holder_child(writer->table, parent, rest, 0)
                                                        : writer->sums[parent].shown_as;
    }
}

static int compare_shares(const void *left, const void *right)
{
    const struct holder_share *a = left, *b = right;
    if (a->holder != b->holder)
        return a->holder < b->holder ? -1 : 1;
    if (a->type_id != b->type_id)
        return a->type_id < b->type_id ? -1 : 1;
    return (a->account_id > b->account_id) - (a->account_id < b->account_id);
}

static void join_shares(const struct row_writer *writer, GArray *shares)
{
    struct holder_share *all = (struct holder_share *)shares->data;
    for (guint i = 0; i < shares->len; i++)
        all[i].holder = writer->sums[all[i].holder].shown_as;
    g_array_sort(shares, compare_shares);
    guint count = 0;
    for (guint i = 0; i < shares->len; i++) {
        if (count && compare_shares(&all[count - 1], &all[i]) == 0)
            mp_amount_add(&all[count - 1].amount, all[i].amount);
        else
            all[count++] = all[i];
    }
    g_array_set_size(shares, count);
}

static void keep_larger(struct holder_share *largest, struct holder_share share)
{
    if (!largest->holder || share.amount.bytes > largest->amount.bytes)
        *largest = share;
}

static void find_main_shares(const struct row_writer *writer, const GArray *shares)
{
    struct holder_share of_type = {0};
    for (guint i = 0; i < shares->len; i++) {
        struct holder_share share = g_array_index(shares, struct holder_share, i);
        keep_larger(&writer->sums[share.holder].main_account, share);
        if (share.holder == of_type.holder && share.type_id == of_type.type_id)
            mp_amount_add(&of_type.amount, share.amount);
        else
            of_type = share;
        keep_larger(&writer->sums[share.holder].main_type, of_type);
    }
}

static const char *type_of(const struct row_writer *writer, uint32_t index)
{
    const struct mp_type *declared = mp_holder_at(writer->table, index)->name.type;
    const struct holder_sums *sums = &writer->sums[index];
    if (declared && declared->role == MP_ROLE_CONTAINER)
        return declared->name;
    const struct mp_type *container =
        mp_path_name_at(&writer->shapes->families, mp_holder_at(writer->table, index)->family)->type;
    if (container && declared)
        return container->name;
    if (sums->main_type.type_id &&
        (double)sums->main_type.amount.bytes >= MAIN_TYPE_SHARE * (double)sums->own.bytes)
        return mp_path_name_at(&writer->shapes->type_names, sums->main_type.type_id)->text;
    return declared && declared->role == MP_ROLE_OWNER ? declared->name : NULL;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = mp_hash_mix(hash, (guchar)*text);
    return mp_hash_mix(hash, 0);
}

static void write_subtree(struct row_writer *writer, uint32_t index, const char *parent_path,
                          uint64_t parent_hash)
{
    const struct mp_holder *holder = mp_holder_at(writer->table, index);
    struct holder_sums *sums = &writer->sums[index];
    bool needs_space = holder->parent && !g_str_equal(holder->name.kind, "member");
    g_autofree char *path = g_strconcat(parent_path, needs_space ? " " : "", holder->name.text, NULL);
    uint64_t hash = hash_text(parent_hash, holder->name.text);
    sums->number = ++writer->count;
    for (uint32_t child = sums->first_child; child; child = writer->sums[child].next_sibling)
        write_subtree(writer, child, path, hash);
    /* JavaScript and other readers of JSON keep 53 bits. */
    MP_STORE(writer->draft, holder, .snapshot_id = writer->snapshot_id,
             .id = mp_holder_id(writer->snapshot_id, sums->number),
             .parent_id =
                 holder->parent ? mp_holder_id(writer->snapshot_id, writer->sums[holder->parent].number) : 0,
             .last_id = mp_holder_id(writer->snapshot_id, writer->count), .key = (int64_t)(hash >> 11),
             .kind = holder->name.kind, .name = holder->name.text, .path = path,
             .type = type_of(writer, index), .account_id = sums->main_account.account_id,
             .blocks = sums->own.count, .bytes = sums->own.bytes, .retained_blocks = sums->retained.count,
             .retained_bytes = sums->retained.bytes);
}

static void write_tree(struct row_writer *writer)
{
    g_autoptr(GArray) sorted = sort_holders(writer);
    for (guint i = sorted->len; i-- > 0;) {
        uint32_t holder = g_array_index(sorted, uint32_t, i);
        struct holder_sums *parent = &writer->sums[mp_holder_at(writer->table, holder)->parent];
        writer->sums[holder].next_sibling = parent->first_child;
        parent->first_child = holder;
    }
    for (uint32_t child = writer->sums[0].first_child; child; child = writer->sums[child].next_sibling)
        write_subtree(writer, child, "", 0);
}

void mp_holder_rows_write(struct mp_store *draft, int64_t snapshot_id, struct mp_holder_table *table,
                          const struct mp_shapes *shapes, uint32_t *holders, uint32_t block_count)
{
    g_autofree struct holder_sums *sums = g_new0(struct holder_sums, table->holders->len + KEPT_HOLDERS + 1);
    struct row_writer writer = {draft, snapshot_id, table, shapes, sums, 0};
    g_autoptr(GArray) shares = count_shares(shapes, holders, block_count);
    add_up(&writer, shares);
    choose_holders(&writer);
    join_shares(&writer, shares);
    add_up(&writer, shares);
    find_main_shares(&writer, shares);
    write_tree(&writer);
    for (guint i = 0; i < shares->len; i++) {
        const struct holder_share *share = &g_array_index(shares, struct holder_share, i);
        MP_STORE(draft, holder_account, .snapshot_id = snapshot_id,
                 .holder_id = mp_holder_id(snapshot_id, sums[share->holder].number),
                 .type_id = share->type_id, .account_id = share->account_id, .blocks = share->amount.count,
                 .bytes = share->amount.bytes);
    }
    for (uint32_t block = 0; block < block_count; block++)
        holders[block] = sums[sums[holders[block]].shown_as].number;
}
