#include "core/collector/holders/root_naming.h"

#include <inttypes.h>

/* A variable of unknown type with more pointers than this, mostly to like blocks, is a table and has one
 * name. */
enum { MAX_OFFSETS = 32 };

/* So has one that is no larger than a single container. */
enum { MAX_SMALL_VARIABLE_BYTES = 56 };

static const uint64_t WORD = sizeof(void *);

static uint32_t add_name(const struct mp_root_naming *naming, char *text, const char *kind,
                         const struct mp_type *type)
{
    g_autofree char *owned = text;
    return mp_path_names_add(naming->names, (struct mp_path_name){owned, kind, type});
}

static void add_pointer(const struct mp_root_naming *naming, uint32_t root, const struct mp_root_edge *edge,
                        uint32_t step, enum mp_pointer_claim claim)
{
    claim = edge->is_stale ? MAX(claim, MP_CLAIM_STALE) : claim;
    struct mp_root_pointer pointer = {
        root, edge->block,
        mp_label(step, mp_claim_on(naming->shapes, edge->block, edge->is_interior, claim))};
    g_array_append_val(naming->pointers, pointer);
}

void mp_root_naming_place(const struct mp_root_naming *naming, struct mp_root_run *run, size_t count,
                          const char *name, const char *kind, enum mp_pointer_claim claim)
{
    uint32_t root = mp_path_names_add(naming->names, (struct mp_path_name){name, kind, NULL});
    while (count--)
        add_pointer(naming, root, run->next++, MP_STEP_UNNAMED, claim);
}

char *mp_root_naming_thread(const struct mp_root_naming *naming, uint32_t number)
{
    const struct mp_root_thread *thread =
        &g_array_index(naming->graph->threads, struct mp_root_thread, number - 1);
    g_autofree char *name = thread->name && *thread->name ? g_utf8_make_valid(thread->name, -1) : NULL;
    return name          ? g_strdup_printf("[thread %s]", name)
           : thread->tid ? g_strdup_printf("[thread %d]", thread->tid)
                         : g_strdup("[ended thread]");
}

static void name_members(const struct mp_root_naming *naming, struct mp_root_run run,
                         struct mp_placed_variable variable)
{
    struct mp_fields *fields = mp_fields_new(naming->shapes->types, variable.type);
    for (const struct mp_root_edge *edge = run.next; edge != run.end; edge++) {
        struct mp_field_facts *field = mp_fields_at(fields, edge->address - variable.origin);
        const struct mp_type_member *member = &field->member;
        if (field->name == MP_NO_NAME)
            field->name =
                add_name(naming, g_strconcat(variable.name, member->path, NULL), variable.kind, member->type);
        enum mp_pointer_claim claim = field->claim;
        if (variable.is_local && (claim == MP_CLAIM_UNTYPED || member->is_number))
            claim = MP_CLAIM_STALE;
        else if (variable.is_local && claim == MP_CLAIM_RAW && !*member->path)
            claim = MP_CLAIM_BORROWED;
        if (!edge->is_stale)
            mp_field_declare(field, naming->shapes, edge->block, edge->is_interior);
        add_pointer(naming, field->name, edge, MP_STEP_LINK, claim);
    }
    mp_fields_free(fields);
}

static bool is_from_same_call(const struct mp_root_naming *naming, uint32_t block, uint32_t other)
{
    const struct mp_shape *a = mp_shape_of(naming->shapes, block), *b = mp_shape_of(naming->shapes, other);
    return a->size_bytes == b->size_bytes && a->family == b->family;
}

/* Whether the first block that `table` points to is like `node`, as in a hash table. */
static bool leads_to_same_call(const struct mp_root_naming *naming, uint32_t table, uint32_t node)
{
    const struct mp_heap_graph *graph = naming->graph;
    return graph->edge_ends[table] != graph->edge_ends[table + 1] &&
           is_from_same_call(naming, graph->targets[graph->edge_ends[table]], node);
}

/* A vector has three pointers to one block, and a list or a tree several to blocks that are alike. */
static bool continues_container(const struct mp_root_naming *naming, const struct mp_root_edge *edge)
{
    const struct mp_heap_graph *graph = naming->graph;
    uint64_t gap_bytes = edge->address - edge[-1].address;
    if (edge->is_stale || edge[-1].is_stale)
        return gap_bytes == WORD && (edge->is_stale || edge->block + 1 == edge[-1].block);
    if (edge->block == edge[-1].block)
        return gap_bytes == WORD || (gap_bytes == 2 * WORD && (edge->is_interior || edge[-1].is_interior));
    if (gap_bytes == 2 * WORD)
        return leads_to_same_call(naming, edge[-1].block, edge->block);
    return gap_bytes == WORD && graph->edge_ends[edge->block] != graph->edge_ends[edge->block + 1] &&
           is_from_same_call(naming, edge->block, edge[-1].block);
}

/* Returns the pointer after those of the run's first container. A deque's sixth and tenth word lead to its
 * table. */
static const struct mp_root_edge *end_of_container(const struct mp_root_naming *naming,
                                                   struct mp_root_run run)
{
    const struct mp_root_edge *first = run.next, *edge = first + 1;
    for (int found = 0; edge != run.end && edge->address - first->address <= 9 * WORD; edge++) {
        uint64_t offset = edge->address - first->address;
        found += edge->block == first->block && (offset == 5 * WORD || offset == 9 * WORD);
        if (found == 2)
            return edge + 1;
    }
    /* A shared_ptr leads to the object, and then to the counts before it. */
    edge = first + 1;
    if (edge != run.end && first->is_interior && !edge->is_interior && continues_container(naming, edge) &&
        edge->block == first->block)
        return edge + 1;
    for (; edge != run.end && continues_container(naming, edge);)
        edge++;
    return edge;
}

static void name_offsets(const struct mp_root_naming *naming, struct mp_root_run run,
                         struct mp_placed_variable variable, bool is_one_thing)
{
    while (run.next != run.end) {
        const struct mp_root_edge *end = is_one_thing ? run.end : end_of_container(naming, run);
        char *name = is_one_thing ? g_strdup(variable.name)
                                  : g_strdup_printf("%s+0x%" PRIx64, variable.name,
                                                    run.next->address - variable.origin);
        for (uint32_t root = add_name(naming, name, variable.kind, NULL); run.next != end; run.next++)
            add_pointer(naming, root, run.next, MP_STEP_LINK, MP_CLAIM_UNTYPED);
    }
}

static bool is_table(const struct mp_root_naming *naming, struct mp_root_run run)
{
    ptrdiff_t count = run.end - run.next, alike = 0;
    for (const struct mp_root_edge *edge = run.next + 1; edge != run.end; edge++)
        alike += mp_shape_of(naming->shapes, edge->block)->family ==
                 mp_shape_of(naming->shapes, edge[-1].block)->family;
    return count > MAX_OFFSETS && alike > count / 4 * 3;
}

void mp_root_naming_variable(const struct mp_root_naming *naming, struct mp_root_run *run,
                             struct mp_placed_variable variable)
{
    struct mp_root_run inside = {run->next, run->next + 1};
    while (inside.end != run->end && inside.end->kind == inside.next->kind &&
           inside.end->address >= variable.span.start && inside.end->address < variable.span.end)
        inside.end++;
    run->next = inside.end;
    if (variable.type)
        name_members(naming, inside, variable);
    else
        name_offsets(naming, inside, variable,
                     variable.is_symbol &&
                         (variable.span.end - variable.span.start <= MAX_SMALL_VARIABLE_BYTES ||
                          is_table(naming, inside)));
}
