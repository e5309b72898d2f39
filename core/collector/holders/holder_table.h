/*
 * The dominator tree, folded: a *holder* stands for all the blocks that one path of names leads to. Every
 * pointer into a holder's subtree comes from its parent's own blocks by its last step, or lies inside that
 * subtree. So a subtree is what would be freed if its path were cut.
 */
#ifndef MP_HOLDERS_HOLDER_TABLE_H
#define MP_HOLDERS_HOLDER_TABLE_H

#include "core/base/table.h"
#include "core/collector/holders/path_names.h"

enum { MP_NAMED_SHARERS = 3 };

struct mp_holder {
    uint32_t parent, depth; /* a parent has a lower index; holder 0 is the top */
    struct mp_path_name name;
    uint32_t family;   /* of the block that it was made for */
    bool is_recursive; /* an ancestor has that family too, so it takes in the deeper levels */

    /* For blocks that several of the parent's children lead to: the first of those by name, ending with NULL.
     */
    const char *sharers[MP_NAMED_SHARERS + 2];
    bool has_more_sharers; /* or may have */
};

struct mp_holder_table {
    GArray *holders;
    uint32_t root_count; /* of those */
    GStringChunk *text;
    GHashTable *children;
    struct mp_table meetings; /* earlier answers */
};

void mp_holder_table_init(struct mp_holder_table *table, GStringChunk *text);
void mp_holder_table_destroy(struct mp_holder_table *table);

static inline struct mp_holder *mp_holder_at(const struct mp_holder_table *table, uint32_t index)
{
    return &g_array_index(table->holders, struct mp_holder, index);
}

/* Finds or adds it. The name's text must be the table's. */
uint32_t mp_holder_child(struct mp_holder_table *table, uint32_t parent, struct mp_path_name name,
                         uint32_t family);

/* The holder of a block of that family, to which a step of that name leads from a block of `from`. */
uint32_t mp_holder_after_step(struct mp_holder_table *table, uint32_t from, struct mp_path_name name,
                              uint32_t family);

/* The holder of a block that one pointer would give to `a`, and another to `b`. */
uint32_t mp_holder_of_both(struct mp_holder_table *table, uint32_t a, uint32_t b);

/* The holder of a block that anything below `parent` may lead to. `one` does, and is named if it lies there.
 */
uint32_t mp_holder_of_several(struct mp_holder_table *table, uint32_t parent, uint32_t one);

static inline bool mp_holder_is_within(const struct mp_holder_table *table, uint32_t holder,
                                       uint32_t ancestor)
{
    while (holder > ancestor)
        holder = mp_holder_at(table, holder)->parent;
    return holder == ancestor;
}

#endif
