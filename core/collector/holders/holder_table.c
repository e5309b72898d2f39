#include "core/collector/holders/holder_table.h"

#include <string.h>

/* Past either limit, blocks stay with the holder that leads to them. */
enum { MAX_DEPTH = 16, MAX_HOLDERS = 1 << 16, MAX_MEETINGS = 1 << 18 };

static const char more_sharers[] = "…";

struct child_key {
    uint32_t parent;
    const char *text;
};

static guint hash_child(const void *key)
{
    const struct child_key *child = key;
    return (guint)(mp_hash_mix(child->parent, (uintptr_t)child->text) >> 32);
}

static gboolean is_same_child(const void *left, const void *right)
{
    const struct child_key *a = left, *b = right;
    return a->parent == b->parent && a->text == b->text;
}

void mp_holder_table_init(struct mp_holder_table *table, GStringChunk *text)
{
    table->holders = g_array_set_size(g_array_new(false, true, sizeof(struct mp_holder)), 1);
    table->root_count = 0;
    table->text = text;
    table->children = g_hash_table_new_full(hash_child, is_same_child, g_free, NULL);
    mp_table_init(&table->meetings);
}

void mp_holder_table_destroy(struct mp_holder_table *table)
{
    g_array_unref(table->holders);
    g_hash_table_unref(table->children);
    mp_table_destroy(&table->meetings);
}

/* 0 if there is none. */
static uint32_t find_child(const struct mp_holder_table *table, uint32_t parent, const char *text)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table->children, &(struct child_key){parent, text}));
}

uint32_t mp_holder_child(struct mp_holder_table *table, uint32_t parent, struct mp_path_name name,
                         uint32_t family)
{
    uint32_t index = find_child(table, parent, name.text);
    if (index)
        return index;
    struct mp_holder holder = {parent, mp_holder_at(table, parent)->depth + 1, name, .family = family};
    struct child_key key = {parent, name.text};
    g_hash_table_insert(table->children, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(table->holders->len));
    return g_array_append_val(table->holders, holder)->len - 1;
}

/* Roots do not count, or many of them would leave no room for what they hold. */
static bool is_full(const struct mp_holder_table *table)
{
    return table->holders->len - table->root_count >= MAX_HOLDERS;
}

uint32_t mp_holder_after_step(struct mp_holder_table *table, uint32_t from, struct mp_path_name name,
                              uint32_t family)
{
    uint32_t same = from;
    while (same && mp_holder_at(table, same)->family != family)
        same = mp_holder_at(table, same)->parent;
    if (same == from || (same && mp_holder_at(table, from)->is_recursive))
        return from;
    uint32_t child = find_child(table, from, name.text);
    if (child || is_full(table) || mp_holder_at(table, from)->depth >= MAX_DEPTH)
        return child ? child : from;
    name.kind = "member";
    child = mp_holder_child(table, from, name, family);
    mp_holder_at(table, child)->is_recursive = same != 0;
    return child;
}

static int compare_sharers(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return a == more_sharers || b == more_sharers ? (a == more_sharers) - (b == more_sharers) : strcmp(a, b);
}

static void add_sharer(GPtrArray *sharers, const char *name)
{
    if (!g_ptr_array_find(sharers, name, NULL))
        g_ptr_array_add(sharers, (void *)name);
}

/* A branch is a child of `parent`, or 0 for some that are not known. */
static uint32_t shared_child(struct mp_holder_table *table, uint32_t parent, const uint32_t branches[2])
{
    g_autoptr(GPtrArray) sharers = g_ptr_array_new();
    for (int i = 0; i < 2; i++) {
        const struct mp_holder *branch = mp_holder_at(table, branches[i]);
        if (!branches[i] || is_full(table))
            add_sharer(sharers, more_sharers);
        else if (!branch->sharers[0])
            add_sharer(sharers, branch->name.text);
        else
            for (const char *const *name = branch->sharers; *name; name++)
                add_sharer(sharers, *name);
    }
    g_ptr_array_sort(sharers, compare_sharers);
    if (sharers->len > MP_NAMED_SHARERS) {
        g_ptr_array_set_size(sharers, MP_NAMED_SHARERS);
        g_ptr_array_add(sharers, (void *)more_sharers);
    }
    bool has_more = sharers->pdata[sharers->len - 1] == more_sharers;
    g_ptr_array_add(sharers, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)sharers->pdata);
    g_autofree char *text =
        sharers->pdata[0] == more_sharers ? g_strdup("(shared)") : g_strdup_printf("(shared by %s)", list);
    uint32_t index = mp_holder_child(
        table, parent, (struct mp_path_name){g_string_chunk_insert_const(table->text, text), "shared", NULL},
        0);
    memcpy(mp_holder_at(table, index)->sharers, sharers->pdata, sharers->len * sizeof *sharers->pdata);
    mp_holder_at(table, index)->has_more_sharers = has_more;
    return index;
}

uint32_t mp_holder_of_several(struct mp_holder_table *table, uint32_t parent, uint32_t one)
{
    while (one && mp_holder_at(table, one)->parent != parent)
        one = mp_holder_at(table, one)->parent;
    return mp_holder_at(table, one)->has_more_sharers ? one
                                                      : shared_child(table, parent, (uint32_t[]){one, 0});
}

static uint32_t find_meeting(struct mp_holder_table *table, uint32_t a, uint32_t b)
{
    uint32_t branches[2] = {0, 0};
    while (a != b) {
        uint32_t *later = a > b ? &a : &b;
        branches[later == &b] = *later;
        *later = mp_holder_at(table, *later)->parent;
    }
    return branches[0] && branches[1] ? shared_child(table, a, branches) : a;
}

uint32_t mp_holder_of_both(struct mp_holder_table *table, uint32_t a, uint32_t b)
{
    if (table->meetings.count == MAX_MEETINGS) {
        mp_table_destroy(&table->meetings);
        mp_table_init(&table->meetings);
    }
    uint64_t key = (uint64_t)a << 32 | b << 4;
    struct mp_slot *slot = mp_table_probe(&table->meetings, key);
    if (slot->key)
        return (uint32_t)slot->number;
    uint32_t holder = find_meeting(table, a, b);
    mp_table_fill(&table->meetings, slot, (struct mp_slot){key, .number = holder});
    return holder;
}
