#include "core/collector/ledger/inheritance.h"

struct mp_inheritance *mp_inheritance_new(void)
{
    struct mp_inheritance *inheritance = g_new0(struct mp_inheritance, 1);
    inheritance->children = g_ptr_array_new();
    inheritance->released = g_hash_table_new(NULL, NULL);
    inheritance->released_tracked = g_hash_table_new(NULL, NULL);
    return inheritance;
}

void mp_inheritance_free(struct mp_inheritance *inheritance)
{
    g_clear_pointer(&inheritance->spans, g_array_unref);
    g_clear_pointer(&inheritance->listed, g_array_unref);
    g_ptr_array_unref(inheritance->children);
    g_hash_table_unref(inheritance->released);
    g_hash_table_unref(inheritance->released_tracked);
    g_free(inheritance);
}

const struct mp_block *mp_inheritance_release(struct mp_inheritance *inheritance, uint64_t address)
{
    const struct mp_block *block = NULL;
    for (const struct mp_inheritance *link = inheritance; link->parent && !block;
         link = link->parent->inheritance) {
        block = mp_blocks_find(&link->parent->blocks, address);
        if (block && !mp_inheritance_covers(link, block))
            block = NULL;
    }
    /* The parent may have freed its copy. The bound keeps stray frees from filling the set. */
    bool may_be_listed = inheritance->spans && inheritance->count > 0;
    if ((!block && !may_be_listed) || !g_hash_table_add(inheritance->released, (void *)address))
        return NULL;
    inheritance->count--;
    return block;
}

void mp_inheritance_list(const struct mp_inheritance *inheritance, GArray *spans)
{
    for (guint i = 0; inheritance->spans && i < inheritance->spans->len; i++) {
        const struct mp_span *span = &g_array_index(inheritance->spans, struct mp_span, i);
        if (!g_hash_table_contains(inheritance->released, (void *)span->start))
            g_array_append_vals(spans, span, 1);
    }
}

/* The youngest has the most, and passes them on to the others if it ends before them. */
struct mp_process *mp_inheritance_heir(const struct mp_process *process)
{
    const GPtrArray *children = process->inheritance->children;
    struct mp_process *heir = NULL;
    for (guint i = 0; i < children->len; i++) {
        struct mp_process *child = children->pdata[i];
        if (!child->ended && (!heir || child->inheritance->last_id >= heir->inheritance->last_id))
            heir = child;
    }
    return heir;
}

/* Leaves in the heir's list only what is not among its own blocks now. */
static void drop_taken_spans(struct mp_process *heir)
{
    struct mp_inheritance *inheritance = heir->inheritance;
    if (!inheritance->spans && inheritance->count > 0)
        return;
    GArray *spans = g_array_new(false, false, sizeof(struct mp_span));
    mp_inheritance_list(inheritance, spans);
    for (guint i = spans->len; i-- > 0;)
        if (mp_blocks_find(&heir->blocks, g_array_index(spans, struct mp_span, i).start))
            g_array_remove_index_fast(spans, i);
    g_clear_pointer(&inheritance->spans, g_array_unref);
    g_clear_pointer(&inheritance->listed, g_array_unref);
    inheritance->spans = spans;
}

static void add_all(GHashTable *set, GHashTable *more)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, more);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);)
        g_hash_table_add(set, key);
}

static void set_parent(struct mp_process *child, struct mp_process *parent)
{
    child->inheritance->parent = parent;
    if (parent)
        g_ptr_array_add(parent->inheritance->children, child);
}

void mp_inheritance_end(struct mp_process *process)
{
    struct mp_inheritance *own = process->inheritance;
    struct mp_process *heir = mp_inheritance_heir(process);
    if (own->parent)
        g_ptr_array_remove(own->parent->inheritance->children, process);
    for (guint i = 0; i < own->children->len; i++) {
        struct mp_process *child = own->children->pdata[i];
        set_parent(child, child == heir ? own->parent : heir);
    }
    g_ptr_array_set_size(own->children, 0);
    if (!heir)
        return;
    drop_taken_spans(heir);
    if (own->parent) {
        /* Of its grandparent's blocks, the heir has only those that its parent had. */
        heir->inheritance->last_id = own->last_id;
        add_all(heir->inheritance->released, own->released);
        add_all(heir->inheritance->released_tracked, own->released_tracked);
    }
}
