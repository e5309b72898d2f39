#include "core/collector/holders/shapes.h"

#include <string.h>

#include "core/store/estimate.h"
#include "core/symbols/type_names.h"

void mp_shapes_init(struct mp_shapes *shapes, uint32_t block_count, uint64_t sample_bytes,
                    const struct mp_scan_accounts *accounts, const struct mp_loaded_files *files,
                    GStringChunk *text)
{
    *shapes =
        (struct mp_shapes){.of_blocks = g_new0(uint32_t, block_count + (size_t)1),
                           .list = g_array_set_size(g_array_new(false, true, sizeof(struct mp_shape)), 1),
                           .accounts = accounts,
                           .sample_bytes = sample_bytes};
    mp_path_names_init(&shapes->families, text);
    mp_path_names_init(&shapes->type_names, text);
    mp_path_names_add(&shapes->families, (struct mp_path_name){.text = "->{?}"});
    mp_path_names_add(&shapes->type_names, (struct mp_path_name){.text = ""});
    mp_vtables_init(&shapes->vtables, files);
    mp_table_init(&shapes->numbers);
    mp_table_init(&shapes->declared);
}

void mp_shapes_destroy(struct mp_shapes *shapes)
{
    g_free(shapes->of_blocks);
    g_free(shapes->makers);
    g_array_unref(shapes->list);
    mp_path_names_destroy(&shapes->families);
    mp_path_names_destroy(&shapes->type_names);
    mp_vtables_destroy(&shapes->vtables);
    mp_table_destroy(&shapes->numbers);
    mp_table_destroy(&shapes->declared);
}

void mp_shapes_see(struct mp_shapes *shapes, uint32_t block, const struct mp_slot *seen, uint64_t first_word)
{
    const struct mp_block *facts = &seen->block;
    uint32_t account_id = facts->account_id;
    if (seen->key <= UINT32_MAX)
        shapes->low_block_count = MAX(shapes->low_block_count, block + 1);
    uint32_t vtable = mp_loaded_files_may_have(shapes->vtables.files, first_word)
                          ? mp_vtables_find(&shapes->vtables, first_word)
                          : 0;
    uint64_t size = mp_block_size(facts);
    struct mp_estimate weight = shapes->sample_bytes
                                    ? mp_estimate_block(shapes->sample_bytes, mp_block_id(facts), size)
                                    : (struct mp_estimate){1, size};
    /* Should two shapes have one hash, the second takes the next. */
    for (uint64_t key = mp_hash_mix(mp_hash_mix(weight.count, size), (uint64_t)account_id << 32 | vtable) | 1;
         ; key += 2) {
        struct mp_slot *slot = mp_table_probe(&shapes->numbers, key);
        if (!slot->key) {
            struct mp_shape shape = {.account_id = account_id,
                                     .vtable = vtable,
                                     .seen_blocks = 1,
                                     .size_bytes = size,
                                     .amount = {(int64_t)weight.bytes, (int64_t)weight.count}};
            shapes->of_blocks[block] = g_array_append_val(shapes->list, shape)->len - 1;
            mp_table_fill(&shapes->numbers, slot, (struct mp_slot){key, .number = shapes->of_blocks[block]});
            return;
        }
        struct mp_shape *shape = mp_shape_at(shapes, (uint32_t)slot->number);
        if (shape->account_id == account_id && shape->size_bytes == size && shape->vtable == vtable &&
            shape->amount.count == (int64_t)weight.count) {
            shapes->of_blocks[block] = (uint32_t)slot->number;
            shape->seen_blocks++;
            return;
        }
    }
}

/* A block from make_shared goes by the name of its object. */
void mp_shape_set_name(struct mp_shapes *shapes, struct mp_shape *shape, const char *name)
{
    g_autofree char *counted = name && !shape->is_array ? mp_type_name_counted(name) : NULL;
    g_autofree char *shown =
        name ? g_strconcat(counted ? counted : name, shape->is_array ? "[]" : "", NULL) : NULL;
    g_autofree char *family =
        g_strconcat("->{", shown ? shown : mp_shape_maker(shapes, shape)->function, "}", NULL);
    bool is_container = shape->type && shape->type->role == MP_ROLE_CONTAINER && !shape->is_array;
    shape->type_id = shown ? mp_path_names_add(&shapes->type_names, (struct mp_path_name){.text = shown}) : 0;
    shape->family = mp_path_names_add(
        &shapes->families, (struct mp_path_name){family, .type = is_container ? shape->type : NULL});
}

/* Returns the type's name, or NULL. */
static const char *take_makers_type(struct mp_shape *shape, const struct mp_maker *maker)
{
    if (!maker->type_name)
        return NULL;
    uint64_t size = maker->type ? maker->type->size_bytes : 0;
    bool is_array = maker->makes_arrays && !mp_type_name_is_allocated_singly(maker->type_name);
    if (size && !maker->pads && (is_array ? shape->size_bytes % size : shape->size_bytes != size))
        return NULL;
    shape->type = maker->type;
    shape->is_array = is_array;
    shape->has_links = maker->makes_links;
    shape->evidence = MP_EVIDENCE_ALLOCATOR;
    return maker->type_name;
}

/* What stands in for the size of a class where there is no DWARF. */
struct vtable_census {
    uint64_t *least_bytes; /* by vtable: of the blocks that begin with it */
    GArray *balances;      /* by call: how well its blocks keep to having a vtable; below 0 they do not */
};

/* An object has no vtable until its constructor has run. */
enum { OBJECTS_FOR_EACH_UNFINISHED = 16 };

/* Arenas like round sizes, which a class has only by chance. */
enum { SLAB_STEP_BYTES = 1024 };

static int64_t *balance_of(const struct mp_shapes *shapes, struct vtable_census census,
                           const struct mp_shape *shape)
{
    uint32_t call_id = mp_shape_maker(shapes, shape)->call_id;
    return &g_array_index(g_array_set_size(census.balances, MAX(census.balances->len, call_id + 1)), int64_t,
                          call_id);
}

static struct vtable_census take_census(const struct mp_shapes *shapes)
{
    struct vtable_census census = {g_new0(uint64_t, shapes->vtables.list->len),
                                   g_array_new(false, true, sizeof(int64_t))};
    for (guint i = 1; i < shapes->list->len; i++) {
        const struct mp_shape *shape = mp_shape_at(shapes, i);
        uint64_t *least = &census.least_bytes[shape->vtable];
        *least = *least ? MIN(*least, shape->size_bytes) : shape->size_bytes;
        *balance_of(shapes, census, shape) +=
            (int64_t)shape->seen_blocks *
            (mp_vtable_at(&shapes->vtables, shape->vtable)->name ? 1 : -OBJECTS_FOR_EACH_UNFINISHED);
    }
    return census;
}

/* The object may be only the first member of the block, its first element, or the first in an arena's slab.
 */
static bool is_whole_object(const struct mp_shapes *shapes, const struct mp_shape *shape,
                            struct vtable_census census)
{
    const struct mp_type *type = mp_vtable_at(&shapes->vtables, shape->vtable)->type;
    if (type)
        return shape->size_bytes == type->size_bytes;
    return mp_shape_maker(shapes, shape)->is_plain_new &&
           shape->size_bytes == census.least_bytes[shape->vtable] &&
           shape->size_bytes % SLAB_STEP_BYTES != 0 && *balance_of(shapes, census, shape) > 0;
}

void mp_shapes_find_types(struct mp_shapes *shapes, const struct mp_heap_graph *graph, struct mp_types *types)
{
    const struct mp_scan_accounts *accounts = shapes->accounts;
    shapes->types = types;
    shapes->edge_starts = graph->edge_ends;
    shapes->targets = graph->targets;
    shapes->offsets = graph->offsets;
    shapes->makers = g_new(struct mp_maker, accounts->count);
    for (uint32_t i = 0; i < accounts->count; i++)
        shapes->makers[i] = mp_maker_of(accounts, &accounts->list[i], types, shapes->families.text);
    mp_vtables_name(&shapes->vtables, types, shapes->families.text);

    struct vtable_census census = take_census(shapes);
    for (guint i = 1; i < shapes->list->len; i++) {
        struct mp_shape *shape = mp_shape_at(shapes, i);
        const struct mp_vtable *vtable = mp_vtable_at(&shapes->vtables, shape->vtable);
        const char *name = take_makers_type(shape, mp_shape_maker(shapes, shape));
        if (!name && vtable->name && is_whole_object(shapes, shape, census)) {
            name = vtable->name;
            shape->type = vtable->type;
        }
        if (name && !shape->is_array && g_strcmp0(name, vtable->name) == 0)
            shape->evidence |= MP_EVIDENCE_VTABLE;
        mp_shape_set_name(shapes, shape, name);
    }
    g_free(census.least_bytes);
    g_array_unref(census.balances);
}
