#include "core/collector/holders/steps.h"

#include "core/collector/holders/fields.h"
#include "core/collector/holders/stale_words.h"

enum { PREFETCH_EDGES = 16, PREFETCH_BLOCKS = 4 };

struct step_search {
    struct mp_pointer_graph *graph;
    const uint8_t *stale_edges;
    struct mp_shapes *shapes;
    struct mp_path_names *steps;
    GHashTable *fields[2]; /* by type; the second for those that are a container's elements */
    uint8_t *labelled;     /* a bit for each block */
    bool takes_prefixes;   /* those wait, since a better type may yet be found */
    uint32_t next_block;
    GArray *newly_typed; /* blocks before that one */
};

static bool has_elements(const struct mp_shape *shape)
{
    return shape->is_array || shape->type->is_node;
}

static struct mp_fields *fields_of(const struct step_search *search, struct mp_shape *shape)
{
    GHashTable *table = search->fields[has_elements(shape)];
    if (!shape->fields && !(shape->fields = g_hash_table_lookup(table, shape->type))) {
        shape->fields = mp_fields_new(search->shapes->types, shape->type);
        g_hash_table_insert(table, (void *)shape->type, shape->fields);
    }
    return shape->fields;
}

/* "->pixels" or "[].pixels". A block that is only a pointer or a container continues the step that led to it.
 */
static uint32_t name_step(const struct step_search *search, const struct mp_shape *shape,
                          const struct mp_field_facts *field)
{
    const char *path = field->member.path;
    if (field->is_link)
        return MP_STEP_LINK;
    if (!*path && !field->member.type)
        return MP_STEP_UNNAMED;
    g_autofree char *text = has_elements(shape) && (shape->is_array || *path != '[')
                                ? g_strconcat("[]", path, NULL)
                            : *path == '.' ? g_strconcat("->", path + 1, NULL)
                                           : g_strdup(path);
    return *text ? mp_path_names_add(search->steps, (struct mp_path_name){text, .type = field->member.type})
                 : MP_STEP_LINK;
}

MP_INLINE uint32_t label_of(const struct step_search *search, uint32_t edge, uint32_t step,
                            enum mp_pointer_claim claim)
{
    const struct mp_pointer_graph *graph = search->graph;
    if (mp_bit_is_set(search->stale_edges, edge) ||
        (claim == MP_CLAIM_UNTYPED && graph->labels[edge] % sizeof(void *)))
        return mp_label(step, MP_CLAIM_STALE);
    return mp_label(step, mp_claim_on(search->shapes, graph->targets[edge],
                                      graph->labels[edge] & MP_EDGE_INTERIOR, claim));
}

/* A list's last node and a tree's root lead back into the container's owner. */
static enum mp_pointer_claim claim_of_link(const struct step_search *search, const struct mp_shape *source,
                                           uint32_t target)
{
    const struct mp_type *type = mp_shape_of(search->shapes, target)->type;
    return source->has_links || (type && type->is_node) ? MP_CLAIM_OWNER : MP_CLAIM_BORROWED;
}

static void label_typed(struct step_search *search, uint32_t block)
{
    const struct mp_pointer_graph *graph = search->graph;
    uint32_t edge = graph->edge_starts[block], end = graph->edge_starts[block + 1];
    if (edge == end || mp_bit_is_set(search->labelled, block))
        return;
    struct mp_shape *kept = mp_shape_of(search->shapes, block);
    if (!kept->type || kept->type->form == MP_TYPE_SCALAR || (kept->is_prefix && !search->takes_prefixes))
        return;
    mp_bit_set(search->labelled, block);
    struct mp_fields *fields = fields_of(search, kept);
    const struct mp_shape shape = *kept;
    uint32_t stride = shape.is_array ? (uint32_t)MIN(shape.type->size_bytes, UINT32_MAX) : 0;
    for (uint32_t edge_count = graph->edge_starts[graph->block_count]; edge < end; edge++) {
        if (edge_count - edge > PREFETCH_EDGES)
            __builtin_prefetch(&search->shapes->of_blocks[graph->targets[edge + PREFETCH_EDGES]]);
        uint32_t offset = graph->labels[edge] & MP_EDGE_MAX_OFFSET, target = graph->targets[edge];
        struct mp_field_facts *field = mp_fields_at(fields, stride ? offset % stride : offset);
        if (field->name == MP_NO_NAME)
            field->name = name_step(search, &shape, field);
        if (!mp_bit_is_set(search->stale_edges, edge) &&
            mp_field_declare(field, search->shapes, target, graph->labels[edge] & MP_EDGE_INTERIOR) &&
            target < search->next_block)
            g_array_append_val(search->newly_typed, target);
        bool is_link = field->is_link || shape.has_links;
        graph->labels[edge] = label_of(search, edge, is_link ? MP_STEP_LINK : field->name,
                                       is_link ? claim_of_link(search, &shape, target) : field->claim);
    }
}

/* They lie all over the heap, so what each needs is fetched ahead, in stages. */
static void label_newly_typed(struct step_search *search)
{
    const struct mp_pointer_graph *graph = search->graph;
    for (guint i = 0; i < search->newly_typed->len; i++) {
        const uint32_t *next = &g_array_index(search->newly_typed, uint32_t, i);
        if (search->newly_typed->len - i > 3 * PREFETCH_BLOCKS) {
            uint32_t far = next[3 * (size_t)PREFETCH_BLOCKS], near = next[PREFETCH_BLOCKS];
            uint32_t edge = graph->edge_starts[next[2 * (size_t)PREFETCH_BLOCKS]];
            __builtin_prefetch(&graph->edge_starts[far]);
            __builtin_prefetch(&search->shapes->of_blocks[far]);
            __builtin_prefetch(&graph->targets[edge]);
            __builtin_prefetch(&graph->labels[edge]);
            for (edge = graph->edge_starts[near];
                 edge < graph->edge_starts[near + 1] && edge - graph->edge_starts[near] < PREFETCH_BLOCKS;
                 edge++)
                __builtin_prefetch(&search->shapes->of_blocks[graph->targets[edge]]);
        }
        label_typed(search, *next);
    }
    g_array_set_size(search->newly_typed, 0);
}

static void label_all_typed(struct step_search *search)
{
    for (search->next_block = 0; search->next_block < search->graph->block_count;) {
        label_typed(search, search->next_block++);
        if (search->newly_typed->len)
            label_newly_typed(search);
    }
}

void mp_steps_label(struct mp_pointer_graph *graph, const uint8_t *stale_edges, struct mp_shapes *shapes,
                    struct mp_path_names *steps)
{
    mp_path_names_add(steps, (struct mp_path_name){.text = ""});
    steps->fallback = mp_path_names_add(steps, (struct mp_path_name){.text = "?"});
    struct step_search search = {graph,
                                 stale_edges,
                                 shapes,
                                 steps,
                                 {g_hash_table_new_full(NULL, NULL, NULL, mp_fields_free),
                                  g_hash_table_new_full(NULL, NULL, NULL, mp_fields_free)},
                                 mp_bits_new(graph->block_count),
                                 false,
                                 0,
                                 g_array_new(false, false, sizeof(uint32_t))};
    label_all_typed(&search);
    search.takes_prefixes = true;
    label_all_typed(&search);
    for (uint32_t block = 0; block < graph->block_count; block++) {
        if (mp_bit_is_set(search.labelled, block))
            continue;
        for (uint32_t edge = graph->edge_starts[block]; edge < graph->edge_starts[block + 1]; edge++)
            graph->labels[edge] = label_of(&search, edge, MP_STEP_UNNAMED, MP_CLAIM_UNTYPED);
    }
    g_hash_table_unref(search.fields[0]);
    g_hash_table_unref(search.fields[1]);
    g_free(search.labelled);
    g_array_unref(search.newly_typed);
}
