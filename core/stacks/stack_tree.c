#include "core/stacks/stack_tree.h"

#include <glib.h>

#include "core/store/schema/stacks.h"
#include "wire/hash.h"

enum { FIRST_CAPACITY = 1024 };

struct mp_stack_tree *mp_stack_tree_new(void)
{
    struct mp_stack_tree *tree = g_new(struct mp_stack_tree, 1);
    *tree =
        (struct mp_stack_tree){g_new0(struct mp_stack_node, FIRST_CAPACITY), .capacity = FIRST_CAPACITY,
                               .buckets = g_new0(uint32_t, FIRST_CAPACITY), .bucket_count = FIRST_CAPACITY};
    return tree;
}

static uint32_t add_node(struct mp_stack_tree *tree, uint32_t parent, uint32_t address_id)
{
    if (++tree->count == tree->capacity) {
        tree->capacity *= 2;
        tree->nodes = g_renew(struct mp_stack_node, tree->nodes, tree->capacity);
    }
    tree->nodes[tree->count] = (struct mp_stack_node){.parent = parent, .address_id = address_id};
    return tree->count;
}

static uint32_t *bucket_of(const struct mp_stack_tree *tree, uint32_t parent, uint32_t address_id)
{
    uint64_t hash = mp_hash_mix(0, (uint64_t)parent << 32 | address_id);
    return &tree->buckets[(hash >> 32) * tree->bucket_count >> 32];
}

static void put_in_bucket(struct mp_stack_tree *tree, uint32_t id)
{
    struct mp_stack_node *node = &tree->nodes[id];
    uint32_t *bucket = bucket_of(tree, node->parent, node->address_id);
    node->next_in_bucket = *bucket;
    *bucket = id;
}

static void add_buckets(struct mp_stack_tree *tree)
{
    g_autofree uint32_t *old = tree->buckets;
    uint32_t old_count = tree->bucket_count;
    tree->bucket_count *= 4;
    tree->buckets = g_new0(uint32_t, tree->bucket_count);
    for (uint32_t bucket = 0; bucket < old_count; bucket++) {
        for (uint32_t id = old[bucket], next; id; id = next) {
            next = tree->nodes[id].next_in_bucket;
            put_in_bucket(tree, id);
        }
    }
}

uint32_t mp_stack_tree_child(struct mp_stack_tree *tree, uint32_t parent, uint32_t address_id)
{
    if (mp_stack_has_frames(parent)) {
        uint32_t first = tree->nodes[parent].first_child;
        if (!first) {
            first = add_node(tree, parent, address_id);
            tree->nodes[parent].first_child = first;
        }
        if (tree->nodes[first].address_id == address_id)
            return first;
    }
    for (uint32_t id = *bucket_of(tree, parent, address_id); id; id = tree->nodes[id].next_in_bucket)
        if (tree->nodes[id].parent == parent && tree->nodes[id].address_id == address_id)
            return id;
    if (++tree->hashed_count > tree->bucket_count / 4 * 3)
        add_buckets(tree);
    uint32_t child = add_node(tree, parent, address_id);
    put_in_bucket(tree, child);
    return child;
}

void mp_stack_tree_write(struct mp_stack_tree *tree, struct mp_store *store)
{
    while (tree->written_count < tree->count) {
        const struct mp_stack_node *node = &tree->nodes[++tree->written_count];
        MP_STORE(store, stack_node, .id = tree->written_count, .address_id = node->address_id,
                 .parent_id = node->parent == MP_STACK_ROOT ? -1 : (int64_t)node->parent);
    }
}
