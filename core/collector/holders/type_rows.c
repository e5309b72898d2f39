#include "core/collector/holders/type_rows.h"

#include "core/store/schema/holders.h"

struct type_sums {
    struct mp_amount amount;
    int64_t retained_bytes;
    unsigned evidence;
    uint32_t open_blocks; /* among the present one and its dominators */
};

static char *evidence_text(unsigned evidence)
{
    static const char *const names[] = {"vtable", "allocator", "declared"};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (evidence >> i & 1)
            g_string_append(g_string_append(text, text->len ? ", " : ""), names[i]);
    return g_string_free(text, !evidence);
}

/* Walks the tree. A type retains the bytes that go by while the walk is below one of its blocks. */
static void add_up(const struct mp_dominators *tree, const struct mp_shapes *shapes, uint32_t block_count,
                   struct type_sums *sums)
{
    g_autofree uint32_t *children = g_new0(uint32_t, tree->count);
    g_autofree uint32_t *siblings = g_new0(uint32_t, tree->count);
    g_autofree uint32_t *numbers = g_new0(uint32_t, tree->count); /* of shapes; 0 for a root */
    for (uint32_t at = tree->count; --at > 0;) {
        siblings[at] = children[tree->dominators[at]];
        children[tree->dominators[at]] = at;
        numbers[at] = shapes->of_blocks[MIN(tree->nodes[at], block_count)];
    }
    int64_t passed_bytes = 0;
    for (uint32_t at = children[0]; at;) {
        const struct mp_shape *shape = mp_shape_at(shapes, numbers[at]);
        struct type_sums *type = &sums[shape->type_id];
        if (numbers[at] && type->open_blocks++ == 0)
            mp_add(&type->retained_bytes, -passed_bytes);
        mp_amount_add(&type->amount, shape->amount);
        mp_add(&passed_bytes, shape->amount.bytes);
        type->evidence |= shape->evidence;
        uint32_t next = children[at];
        for (; at && !next; at = tree->dominators[at]) {
            type = &sums[mp_shape_at(shapes, numbers[at])->type_id];
            if (numbers[at] && --type->open_blocks == 0)
                mp_add(&type->retained_bytes, passed_bytes);
            next = siblings[at];
        }
        at = next;
    }
}

void mp_type_rows_write(struct mp_store *draft, int64_t snapshot_id, const struct mp_dominators *tree,
                        const struct mp_shapes *shapes, uint32_t block_count)
{
    g_autofree struct type_sums *sums = g_new0(struct type_sums, shapes->type_names.list->len);
    add_up(tree, shapes, block_count, sums);
    for (uint32_t id = 0; id < shapes->type_names.list->len; id++) {
        g_autofree char *evidence = evidence_text(id ? sums[id].evidence : 0);
        if (sums[id].amount.count)
            MP_STORE(draft, type_total, .snapshot_id = snapshot_id, .id = id,
                     .type = id ? mp_path_name_at(&shapes->type_names, id)->text : NULL, .evidence = evidence,
                     .blocks = sums[id].amount.count, .bytes = sums[id].amount.bytes,
                     .retained_bytes = sums[id].retained_bytes);
    }
}
