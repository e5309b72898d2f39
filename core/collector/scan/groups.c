/*
 * To notice that two sets are equal, each is also kept as a binary trie of bit masks, whose nodes are shared:
 * equal sets are one node. A union of large, unlike sets takes many steps there, so the steps are rationed.
 * Without them a union is still right, but gets a group of its own.
 */
#include "core/collector/scan/groups.h"

#include "core/base/table.h"
#include "core/store/schema/leaks.h"

enum {
    IMPORTED_AT_ONCE = 4096,
    LEAF_SHIFT = 6,
    FIRST_STEPS = 1 << 18,
    STEPS_PER_UNION = 16,
};

struct group {
    uint32_t first, second; /* of a union */
    uint32_t account_id;    /* of a single holder */
    enum mp_leak_kind kind;
    uint32_t node; /* 0 if its set is not in the trie */
    enum { GROUP_UNUSED, GROUP_USED, GROUP_WRITTEN } state;
};

struct trie_node {
    uint64_t contents; /* a leaf's mask, or a pair of nodes; node 0 is the empty set */
    uint32_t group;    /* whose set this is, or 0 */
};

struct group_total {
    uint32_t group, account_id;
    enum mp_leak_kind kind;
    int64_t bytes, blocks;
    bool has_changed;
};

struct mp_groups {
    GArray *groups;            /* struct group, by id */
    GArray *used;              /* the ids of some that may not have been written */
    struct mp_table by_holder; /* group ids, by account and kind */
    struct mp_table by_parts;  /* the result of each union so far */

    GArray *nodes;
    struct mp_table leaves, branches; /* node numbers, by contents */
    uint32_t holder_count, height;
    int64_t steps_left;

    GArray *totals, *changed_totals; /* the second has indexes into the first */
    struct mp_table total_indexes;
    uint64_t last_total_key;
    guint last_total;
};

struct mp_groups *mp_groups_new(void)
{
    struct mp_groups *groups = g_new(struct mp_groups, 1);
    *groups = (struct mp_groups){
        .groups = g_array_set_size(g_array_new(false, true, sizeof(struct group)), 1),
        .used = g_array_new(false, false, sizeof(uint32_t)),
        .nodes = g_array_set_size(g_array_new(false, true, sizeof(struct trie_node)), 1),
        .steps_left = FIRST_STEPS,
        .totals = g_array_new(false, false, sizeof(struct group_total)),
        .changed_totals = g_array_new(false, false, sizeof(guint)),
    };
    mp_table_init(&groups->by_holder);
    mp_table_init(&groups->by_parts);
    mp_table_init(&groups->leaves);
    mp_table_init(&groups->branches);
    mp_table_init(&groups->total_indexes);
    return groups;
}

void mp_groups_free(struct mp_groups *groups)
{
    GArray *arrays[] = {groups->groups, groups->used, groups->nodes, groups->totals, groups->changed_totals};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    struct mp_table *tables[] = {&groups->by_holder, &groups->by_parts, &groups->leaves, &groups->branches,
                                 &groups->total_indexes};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        mp_table_destroy(tables[i]);
    g_free(groups);
}

static struct group *group_at(const struct mp_groups *groups, uint32_t id)
{
    return &g_array_index(groups->groups, struct group, id);
}

static struct trie_node *node_at(const struct mp_groups *groups, uint32_t node)
{
    return &g_array_index(groups->nodes, struct trie_node, node);
}

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static uint32_t find_node(struct mp_groups *groups, uint32_t height, uint64_t contents)
{
    struct mp_table *table = height ? &groups->branches : &groups->leaves;
    struct mp_slot *slot = mp_table_probe(table, mp_table_spread(contents));
    if (slot->key)
        return (uint32_t)slot->number;
    mp_table_fill(table, slot,
                  (struct mp_slot){.key = mp_table_spread(contents), .number = groups->nodes->len});
    g_array_append_val(groups->nodes, ((struct trie_node){contents, 0}));
    return groups->nodes->len - 1;
}

static uint32_t unite_nodes(struct mp_groups *groups, uint32_t height, uint32_t one, uint32_t other)
{
    if (!one || !other || one == other)
        return one ? one : other;
    groups->steps_left--;
    uint64_t a = node_at(groups, one)->contents, b = node_at(groups, other)->contents;
    if (!height)
        return find_node(groups, 0, a | b);
    uint32_t high = unite_nodes(groups, height - 1, (uint32_t)(a >> 32), (uint32_t)(b >> 32));
    uint32_t low = unite_nodes(groups, height - 1, (uint32_t)a, (uint32_t)b);
    return find_node(groups, height, pair(high, low));
}

/* Doubles the number of holders that the trie has room for. */
static void raise_trie(struct mp_groups *groups)
{
    groups->height++;
    for (uint32_t id = 1; id < groups->groups->len; id++) {
        struct group *group = group_at(groups, id);
        if (group->node) {
            group->node = find_node(groups, groups->height, pair(0, group->node));
            node_at(groups, group->node)->group = id;
        }
    }
}

static uint32_t add_group(struct mp_groups *groups, struct group group)
{
    if (group.node)
        node_at(groups, group.node)->group = groups->groups->len;
    g_array_append_val(groups->groups, group);
    return groups->groups->len - 1;
}

static uint32_t add_holder(struct mp_groups *groups, uint32_t account_id, enum mp_leak_kind kind)
{
    uint32_t number = groups->holder_count++, leaf = number >> LEAF_SHIFT;
    if (leaf >> groups->height)
        raise_trie(groups);
    uint32_t node = find_node(groups, 0, UINT64_C(1) << number % (1 << LEAF_SHIFT));
    for (uint32_t height = 1; height <= groups->height; height++, leaf /= 2)
        node = find_node(groups, height, leaf % 2 ? pair(node, 0) : pair(0, node));
    return add_group(groups, (struct group){.account_id = account_id, .kind = kind, .node = node});
}

uint32_t mp_groups_of_holder(struct mp_groups *groups, uint32_t account_id, enum mp_leak_kind kind)
{
    uint64_t key = mp_table_spread(pair(kind + 1, account_id));
    struct mp_slot *slot = mp_table_probe(&groups->by_holder, key);
    if (slot->key)
        return (uint32_t)slot->number;
    uint32_t id = add_holder(groups, account_id, kind);
    mp_table_fill(&groups->by_holder, slot, (struct mp_slot){.key = key, .number = id});
    return id;
}

static uint32_t add_union(struct mp_groups *groups, uint32_t one, uint32_t other)
{
    uint32_t a = group_at(groups, one)->node, b = group_at(groups, other)->node;
    groups->steps_left += STEPS_PER_UNION;
    uint32_t node = a && b && groups->steps_left > 0 ? unite_nodes(groups, groups->height, a, b) : 0;
    uint32_t known = node_at(groups, node)->group;
    return known ? known : add_group(groups, (struct group){.first = one, .second = other, .node = node});
}

uint32_t mp_groups_unite(struct mp_groups *groups, uint32_t one, uint32_t other)
{
    uint32_t early = MIN(one, other), late = MAX(one, other);
    if (!early || early == late || group_at(groups, late)->first == early ||
        group_at(groups, late)->second == early)
        return late;
    uint64_t key = mp_table_spread(pair(late, early));
    struct mp_slot *slot = mp_table_probe(&groups->by_parts, key);
    if (slot->key)
        return (uint32_t)slot->number;
    uint32_t id = add_union(groups, early, late);
    mp_table_fill(&groups->by_parts, slot, (struct mp_slot){.key = key, .number = id});
    return id;
}

bool mp_groups_import(struct mp_groups *groups, struct mp_groups *more, GArray *ids)
{
    /* Most captures have one scan. */
    if (groups->groups->len == 1) {
        struct mp_groups empty = *groups;
        *groups = *more;
        *more = empty;
        for (uint32_t id = 0; id < groups->groups->len; id++)
            g_array_append_val(ids, id);
    }
    for (guint end = MIN(ids->len + IMPORTED_AT_ONCE, more->groups->len); ids->len < end;) {
        const struct group *group = group_at(more, ids->len);
        uint32_t id = 0;
        if (group->first)
            id = mp_groups_unite(groups, g_array_index(ids, uint32_t, group->first),
                                 g_array_index(ids, uint32_t, group->second));
        else if (ids->len)
            id = mp_groups_of_holder(groups, group->account_id, group->kind);
        g_array_append_val(ids, id);
    }
    return ids->len >= more->groups->len;
}

void mp_groups_use(struct mp_groups *groups, uint32_t group)
{
    if (group && group_at(groups, group)->state == GROUP_UNUSED)
        g_array_append_val(groups->used, group);
}

static guint find_total(struct mp_groups *groups, uint64_t key, struct group_total empty)
{
    struct mp_slot *slot = mp_table_probe(&groups->total_indexes, key);
    if (slot->key)
        return (guint)slot->number;
    mp_table_fill(&groups->total_indexes, slot, (struct mp_slot){.key = key, .number = groups->totals->len});
    g_array_append_val(groups->totals, empty);
    return groups->totals->len - 1;
}

void mp_groups_count(struct mp_groups *groups, uint32_t group, enum mp_leak_kind kind, uint32_t account_id,
                     struct mp_amount amount)
{
    uint64_t key = pair(group << 3 | kind, account_id);
    if (key != groups->last_total_key) {
        groups->last_total_key = key;
        groups->last_total =
            find_total(groups, mp_table_spread(key),
                       (struct group_total){.group = group, .account_id = account_id, .kind = kind});
    }
    guint index = groups->last_total;
    struct group_total *total = &g_array_index(groups->totals, struct group_total, index);
    total->bytes += amount.bytes;
    total->blocks += amount.count;
    if (!total->has_changed)
        g_array_append_val(groups->changed_totals, index);
    total->has_changed = true;
}

/* Writes the groups in `pending`, and those that they are made of. */
static void write_groups(struct mp_groups *groups, struct mp_store *store, GArray *pending)
{
    uint32_t lowest = UINT32_MAX, highest = 0;
    for (guint i = 0; i < pending->len; i++) {
        uint32_t id = g_array_index(pending, uint32_t, i);
        struct group *group = group_at(groups, id);
        if (group->state != GROUP_UNUSED)
            continue;
        group->state = GROUP_USED;
        lowest = MIN(lowest, id);
        highest = MAX(highest, id);
        if (group->first)
            g_array_append_vals(pending, (uint32_t[]){group->first, group->second}, 2);
    }
    /* Rows are stored much faster in the order of their ids. */
    for (uint32_t id = lowest; id <= highest; id++) {
        struct group *group = group_at(groups, id);
        if (group->state != GROUP_USED)
            continue;
        group->state = GROUP_WRITTEN;
        MP_STORE(store, leak_group, .id = id, .first_id = group->first, .second_id = group->second,
                 .account_id = group->account_id,
                 .kind = group->first ? NULL : mp_leak_kind_name(group->kind));
    }
}

void mp_groups_write(struct mp_groups *groups, struct mp_store *store)
{
    for (guint i = 0; i < groups->changed_totals->len; i++) {
        guint index = g_array_index(groups->changed_totals, guint, i);
        struct group_total *total = &g_array_index(groups->totals, struct group_total, index);
        total->has_changed = false;
        MP_STORE(store, leak_group_total, .id = index + 1, .group_id = total->group,
                 .account_id = total->account_id, .kind = mp_leak_kind_name(total->kind),
                 .bytes = total->bytes, .blocks = total->blocks);
        mp_groups_use(groups, total->group);
    }
    g_array_set_size(groups->changed_totals, 0);
    write_groups(groups, store, groups->used);
    g_array_set_size(groups->used, 0);
}
