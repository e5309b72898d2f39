#include "core/collector/holders/root_naming.h"

#include <inttypes.h>

/* A variable of unknown type with more pointers than this is taken for a table, and has one name. */
enum { MAX_OFFSETS = 32 };

/* So has one that is no larger than a single container. */
enum { MAX_SMALL_VARIABLE_BYTES = 56, MAX_GAP_BYTES = 3 * sizeof(void *) };

static uint32_t add_name(const struct mp_root_naming *naming, char *text, const char *kind,
                         const struct mp_type *type)
{
    g_autofree char *owned = text;
    return mp_path_names_add(naming->names, (struct mp_path_name){owned, kind, type});
}

static void add_pointer(const struct mp_root_naming *naming, uint32_t root, uint32_t block, uint32_t label)
{
    g_array_append_val(naming->pointers, ((struct mp_root_pointer){root, block, label}));
}

void mp_root_naming_place(const struct mp_root_naming *naming, uint32_t block, const char *name,
                          const char *kind, enum mp_pointer_claim claim)
{
    add_pointer(naming, mp_path_names_add(naming->names, (struct mp_path_name){name, kind, NULL}), block,
                mp_label(MP_STEP_UNNAMED, claim));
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
        struct mp_field_facts *field = mp_fields_at(fields, edge->address - variable.span.start);
        const struct mp_type_member *member = &field->member;
        if (field->name == MP_NO_NAME)
            field->name =
                add_name(naming, g_strconcat(variable.name, member->path, NULL), variable.kind, member->type);
        enum mp_pointer_claim claim = field->claim;
        if (variable.is_local && claim == MP_CLAIM_UNTYPED)
            claim = MP_CLAIM_STALE;
        else if (variable.is_local && claim == MP_CLAIM_RAW && !*member->path)
            claim = MP_CLAIM_BORROWED;
        mp_field_declare(field, naming->shapes, edge->block, edge->is_interior);
        add_pointer(naming, field->name, edge->block, mp_label(MP_STEP_LINK, claim));
    }
    mp_fields_free(fields);
}

static bool is_from_same_call(const struct mp_root_naming *naming, uint32_t block, uint32_t other)
{
    const struct mp_shape *a = mp_shape_of(naming->shapes, block), *b = mp_shape_of(naming->shapes, other);
    return a->size_bytes == b->size_bytes && a->family == b->family;
}

/* A vector has three pointers to one block, and a list or a tree several to blocks that are alike. */
static bool continues_container(const struct mp_root_naming *naming, const struct mp_root_edge *edge)
{
    const struct mp_heap_graph *graph = naming->graph;
    uint64_t gap_bytes = edge->address - edge[-1].address;
    bool is_linked = graph->edge_ends[edge->block] != graph->edge_ends[edge->block + 1];
    return edge->block == edge[-1].block
               ? gap_bytes <= MAX_GAP_BYTES &&
                     (edge->is_interior || edge[-1].is_interior || gap_bytes == sizeof(void *))
               : gap_bytes == sizeof(void *) && is_linked &&
                     is_from_same_call(naming, edge->block, edge[-1].block);
}

static void name_offsets(const struct mp_root_naming *naming, struct mp_root_run run,
                         struct mp_placed_variable variable, bool is_one_thing)
{
    uint32_t root = 0;
    for (const struct mp_root_edge *edge = run.next; edge != run.end; edge++) {
        if (edge == run.next && is_one_thing)
            root = add_name(naming, g_strdup(variable.name), variable.kind, NULL);
        else if (edge == run.next || (!is_one_thing && !continues_container(naming, edge)))
            root = add_name(naming,
                            g_strdup_printf("%s+0x%" PRIx64, variable.name, edge->address - variable.origin),
                            variable.kind, NULL);
        add_pointer(naming, root, edge->block, mp_label(MP_STEP_LINK, MP_CLAIM_UNTYPED));
    }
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
                          inside.end - inside.next > MAX_OFFSETS));
}
