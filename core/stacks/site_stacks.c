#include "core/stacks/site_stacks.h"

#include <string.h>

#include "core/store/site_start.h"

/* A run of locations, innermost first. */
struct chain {
    const struct mp_location **locations;
    uint32_t count;
    struct mp_site_stack ids;
};

struct mp_site_stacks {
    struct mp_store *store;
    const struct mp_stack_tree *tree;
    const struct mp_resolver *resolver;
    const struct mp_site_stacks *real; /* NULL unless these are provisional */
    uint32_t depth;
    GHashTable *by_addresses, *by_lines; /* sets of struct chain */
    GPtrArray *locations;
    GString *list;
};

static guint hash_chain(const void *key)
{
    const struct chain *chain = key;
    guint hash = 0;
    for (uint32_t i = 0; i < chain->count; i++)
        hash = (hash + chain->locations[i]->line_id) * 2654435761U + 1;
    return hash;
}

static gboolean same_addresses(const void *left, const void *right)
{
    const struct chain *a = left, *b = right;
    return a->count == b->count &&
           (!a->count || memcmp(a->locations, b->locations, a->count * sizeof *a->locations) == 0);
}

static gboolean same_lines(const void *left, const void *right)
{
    const struct chain *a = left, *b = right;
    if (a->count != b->count)
        return false;
    for (uint32_t i = 0; i < a->count; i++)
        if (a->locations[i]->line_id != b->locations[i]->line_id)
            return false;
    return true;
}

static void free_chain(void *chain)
{
    g_free(((struct chain *)chain)->locations);
    g_free(chain);
}

struct mp_site_stacks *mp_site_stacks_new(struct mp_store *store, const struct mp_stack_tree *tree,
                                          const struct mp_resolver *resolver, uint32_t depth)
{
    struct mp_site_stacks *stacks = g_new(struct mp_site_stacks, 1);
    *stacks = (struct mp_site_stacks){.store = store,
                                      .tree = tree,
                                      .resolver = resolver,
                                      .depth = depth,
                                      .by_addresses =
                                          g_hash_table_new_full(hash_chain, same_addresses, free_chain, NULL),
                                      .by_lines = g_hash_table_new(hash_chain, same_lines),
                                      .locations = g_ptr_array_sized_new(depth),
                                      .list = g_string_new(NULL)};
    return stacks;
}

struct mp_site_stacks *mp_site_stacks_new_provisional(const struct mp_site_stacks *real,
                                                      const struct mp_resolver *resolver)
{
    struct mp_site_stacks *stacks = mp_site_stacks_new(real->store, real->tree, resolver, real->depth);
    stacks->real = real;
    return stacks;
}

void mp_site_stacks_free(struct mp_site_stacks *stacks)
{
    g_hash_table_unref(stacks->by_lines);
    g_hash_table_unref(stacks->by_addresses);
    g_ptr_array_unref(stacks->locations);
    g_string_free(stacks->list, true);
    g_free(stacks);
}

/* Written from its end, since printf would take most of the time. */
static const char *id_list(GString *list, const struct chain *chain)
{
    g_string_set_size(list, sizeof "[]" + chain->count * sizeof ",4294967295");
    char *at = list->str + list->len;
    *--at = ']';
    for (uint32_t depth = chain->count; depth-- > 0;) {
        for (uint32_t rest = chain->locations[depth]->id; rest; rest /= 10)
            *--at = (char)('0' + rest % 10);
        if (depth)
            *--at = ',';
    }
    *--at = '[';
    return at;
}

static struct mp_site_stack identify(struct mp_site_stacks *stacks, struct chain wanted)
{
    struct chain *chain = g_hash_table_lookup(stacks->by_addresses, &wanted);
    if (!chain && stacks->real)
        chain = g_hash_table_lookup(stacks->real->by_addresses, &wanted);
    if (chain)
        return chain->ids;
    wanted.locations = g_memdup2(wanted.locations, wanted.count * sizeof *wanted.locations);
    chain = g_memdup2(&wanted, sizeof wanted);
    g_hash_table_add(stacks->by_addresses, chain);
    chain->ids.exact_id =
        g_hash_table_size(stacks->by_addresses) + (stacks->real ? MP_FIRST_PROVISIONAL_ID : 0);

    const struct chain *twin = g_hash_table_lookup(stacks->by_lines, chain);
    if (!twin && stacks->real)
        twin = g_hash_table_lookup(stacks->real->by_lines, chain);
    if (!twin)
        g_hash_table_add(stacks->by_lines, chain);
    chain->ids.id = twin ? twin->ids.id : chain->ids.exact_id;
    MP_STORE(stacks->store, stack, .id = chain->ids.exact_id, .locations = id_list(stacks->list, chain));
    return chain->ids;
}

/* The innermost frame of `*stack`, which then moves on to its caller. NULL if that frame has no names yet. */
static const struct mp_code_address *take_frame(const struct mp_site_stacks *stacks, uint32_t *stack)
{
    const struct mp_stack_node *node = &stacks->tree->nodes[*stack];
    *stack = node->parent;
    return mp_resolver_named(stacks->resolver, node->address_id);
}

static bool count_wrappers(const struct mp_site_stacks *stacks, uint32_t stack, uint32_t *count)
{
    struct mp_site_start start = {0};
    for (bool goes_on = true; goes_on && mp_stack_has_frames(stack);) {
        const struct mp_code_address *code = take_frame(stacks, &stack);
        if (!code)
            return false;
        for (uint32_t i = 0; i < code->location_count; i++)
            goes_on = mp_site_start_next(&start, code->locations[i].role);
    }
    *count = start.skipped;
    return true;
}

/* Leaves out `skipped` locations. Inlined calls do not count towards `depth`. */
static bool find_frames(struct mp_site_stacks *stacks, uint32_t stack, uint32_t skipped, uint32_t depth,
                        struct mp_site_stack *found)
{
    GPtrArray *locations = stacks->locations;
    g_ptr_array_set_size(locations, 0);
    for (uint32_t taken = 0; taken < depth && mp_stack_has_frames(stack); taken += locations->len > 0) {
        const struct mp_code_address *code = take_frame(stacks, &stack);
        if (!code)
            return false;
        for (uint32_t i = skipped; i < code->location_count; i++)
            g_ptr_array_add(locations, &code->locations[i]);
        skipped -= MIN(skipped, code->location_count);
    }
    *found = identify(stacks, (struct chain){.locations = (void *)locations->pdata, .count = locations->len});
    return true;
}

bool mp_site_stacks_find(struct mp_site_stacks *stacks, uint32_t stack, struct mp_site_stack *found)
{
    uint32_t skipped;
    return count_wrappers(stacks, stack, &skipped) &&
           find_frames(stacks, stack, skipped, stacks->depth, found);
}

bool mp_site_stacks_find_whole(struct mp_site_stacks *stacks, uint32_t stack, struct mp_site_stack *found)
{
    return find_frames(stacks, stack, 0, UINT32_MAX, found);
}

bool mp_site_stacks_rule_pool(const struct mp_site_stacks *stacks, uint32_t stack, const char **pool)
{
    for (*pool = NULL; !*pool && mp_stack_has_frames(stack);) {
        const struct mp_code_address *code = take_frame(stacks, &stack);
        if (!code)
            return false;
        for (uint32_t i = 0; !*pool && i < code->location_count; i++)
            *pool = code->locations[i].rule_pool;
    }
    return true;
}
