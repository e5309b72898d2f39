#include "query/analysis/site_grouping.h"

struct mp_site_grouping {
    int64_t depth, last_stack_id;
    GHashTable *lines;     /* a set of frames, one for those that read the same */
    GArray *line_of_frame; /* the one in `lines`, by a frame's number */
    GHashTable *stack_ids; /* by the GBytes of a row of those */
    GPtrArray *key;
    GArray *new_stacks;
};

static guint hash_line(const void *key)
{
    const struct mp_stack_frame *frame = key;
    return frame->function_number * 2654435761U + (*frame->file ? (guint)frame->line : (guint)frame->address);
}

/* Without line information, only equal addresses are the same. */
static gboolean same_line(const void *left, const void *right)
{
    const struct mp_stack_frame *a = left, *b = right;
    return a->function == b->function && a->file == b->file && a->line == b->line &&
           a->inlined == b->inlined && a->module_path == b->module_path &&
           (*a->file || a->address == b->address);
}

static void add_to_key(mp_site_grouping *grouping, const struct mp_stack_frame *frame)
{
    void **line = &MP_SLOT(grouping->line_of_frame, void *, frame->number);
    if (!*line && !(*line = g_hash_table_lookup(grouping->lines, frame)))
        g_hash_table_add(grouping->lines, *line = (void *)frame);
    g_ptr_array_add(grouping->key, *line);
}

/* The id that `key` has, or else `new_id`, which it gets. */
static int64_t take_key(mp_site_grouping *grouping, int64_t new_id)
{
    g_autoptr(GBytes) key = g_bytes_new(grouping->key->pdata, grouping->key->len * sizeof(void *));
    g_ptr_array_set_size(grouping->key, 0);
    void *id;
    if (g_hash_table_lookup_extended(grouping->stack_ids, key, NULL, &id))
        return (int64_t)GPOINTER_TO_SIZE(id);
    g_hash_table_insert(grouping->stack_ids, g_steal_pointer(&key), GSIZE_TO_POINTER(new_id));
    return new_id;
}

mp_site_grouping *mp_site_grouping_new(sqlite3 *db, mp_stacks *stacks, int64_t depth, GError **error)
{
    mp_site_grouping *grouping = g_new(mp_site_grouping, 1);
    *grouping = (mp_site_grouping){
        .depth = depth,
        .last_stack_id = mp_sql_integer(db, error, "SELECT min(max(id), 1 << 62) FROM stack_rows"),
        .lines = g_hash_table_new(hash_line, same_line),
        .line_of_frame = g_array_new(FALSE, TRUE, sizeof(void *)),
        .stack_ids = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .key = g_ptr_array_new(),
        .new_stacks = g_array_new(FALSE, FALSE, sizeof(struct mp_new_stack)),
    };
    g_autoptr(mp_statement) recorded = mp_sql_prepare(db, error, "SELECT stack_id FROM site_totals");
    while (mp_sql_next(recorded, error)) {
        const GPtrArray *frames = mp_stacks_frames(stacks, sqlite3_column_int64(recorded, 0), error);
        for (guint i = 0; i < frames->len; i++)
            add_to_key(grouping, frames->pdata[i]);
        take_key(grouping, sqlite3_column_int64(recorded, 0));
    }
    return grouping;
}

void mp_site_grouping_free(mp_site_grouping *grouping)
{
    g_hash_table_unref(grouping->lines);
    g_array_unref(grouping->line_of_frame);
    g_hash_table_unref(grouping->stack_ids);
    g_ptr_array_unref(grouping->key);
    g_array_unref(grouping->new_stacks);
    g_free(grouping);
}

int64_t mp_site_grouping_apply(mp_site_grouping *grouping, const struct mp_stack *whole, bool *is_short)
{
    struct mp_new_stack site = {grouping->last_stack_id + 1, mp_stack_after_wrappers(whole), 0};
    bool has_only_wrappers = site.first->frame->wrapper;
    int64_t depth = 0;
    for (const struct mp_stack *stack = site.first;
         stack && stack->frame->location_id && depth < grouping->depth; stack = stack->callers) {
        add_to_key(grouping, stack->frame);
        site.frame_count++;
        depth += !stack->frame->inlined;
    }
    *is_short = whole->is_cut && (depth < grouping->depth || has_only_wrappers);
    int64_t stack_id = take_key(grouping, site.stack_id);
    if (stack_id == site.stack_id) {
        grouping->last_stack_id++;
        g_array_append_val(grouping->new_stacks, site);
    }
    return stack_id;
}

const GArray *mp_site_grouping_new_stacks(const mp_site_grouping *grouping)
{
    return grouping->new_stacks;
}
