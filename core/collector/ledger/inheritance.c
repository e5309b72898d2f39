#include "core/collector/ledger/inheritance.h"

struct mp_inheritance *mp_inheritance_new(bool is_forked)
{
    struct mp_inheritance *inheritance = g_new0(struct mp_inheritance, 1);
    inheritance->children = g_ptr_array_new();
    inheritance->tables = g_ptr_array_new_with_free_func(mp_blocks_free);
    inheritance->is_partial = is_forked;
    inheritance->released_tracked = g_hash_table_new(NULL, NULL);
    return inheritance;
}

void mp_inheritance_free(struct mp_inheritance *inheritance)
{
    g_ptr_array_unref(inheritance->tables);
    g_ptr_array_unref(inheritance->children);
    g_hash_table_unref(inheritance->released_tracked);
    g_free(inheritance);
}

/* An `id` of 0 matches any block. */
static bool remove_block(struct mp_inheritance *inheritance, uint64_t address, uint64_t id)
{
    for (guint i = 0; i < inheritance->tables->len; i++) {
        struct mp_blocks *table = inheritance->tables->pdata[i];
        struct mp_spot spot = mp_blocks_locate(mp_blocks_home(table, address), address);
        if (!spot.entry)
            continue;
        struct mp_block block = mp_blocks_read(table, address, spot.entry);
        if (id && mp_block_id(&block) != id)
            continue;
        inheritance->released = mp_blocks_remove(table, address, spot);
        inheritance->count--;
        if (!table->count)
            g_ptr_array_remove_index_fast(inheritance->tables, i);
        return true;
    }
    return false;
}

const struct mp_block *mp_inheritance_release(struct mp_inheritance *inheritance, uint64_t address)
{
    return remove_block(inheritance, address, 0) ? &inheritance->released : NULL;
}

bool mp_inheritance_take(struct mp_inheritance *inheritance, const struct mp_slot *slot)
{
    return remove_block(inheritance, slot->key, mp_block_id(&slot->block));
}

GPtrArray *mp_inheritance_copy(const struct mp_inheritance *inheritance)
{
    GPtrArray *copies = g_ptr_array_new_with_free_func(mp_blocks_free);
    for (guint i = 0; i < inheritance->tables->len; i++)
        g_ptr_array_add(copies, mp_blocks_copy(inheritance->tables->pdata[i]));
    return copies;
}

/* The youngest has the most, and passes them on to the others if it ends before them. */
struct mp_process *mp_inheritance_heir(const struct mp_process *process)
{
    const GPtrArray *children = process->inheritance->children;
    struct mp_process *heir = NULL;
    for (guint i = 0; i < children->len; i++) {
        struct mp_process *child = children->pdata[i];
        if (!child->ended && !child->inheritance->is_dying &&
            (!heir || child->inheritance->last_id >= heir->inheritance->last_id))
            heir = child;
    }
    return heir;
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
        set_parent(child, heir && child == heir ? own->parent : heir);
    }
    g_ptr_array_set_size(own->children, 0);
    if (heir && own->parent) {
        /* Of its grandparent's blocks, the heir has only those that its parent had. */
        heir->inheritance->last_id = own->last_id;
        add_all(heir->inheritance->released_tracked, own->released_tracked);
    }
}
