#include "core/collector/holders/declarations.h"

/*
 * A block that has room for several structs may be an array, or a larger struct that begins with one, as C
 * inherits. No such struct is this many times as large and this large, or repeats a pointer this often.
 */
enum { SURE_ELEMENTS = 32, SURE_ARRAY_BYTES = 2048, SURE_REPEATS = 3 };

enum declared_fit { FITS_NOT, FITS_PREFIX, FITS_ONE, FITS_ARRAY };

enum array_hint { HINT_NONE, HINT_REPEATS, HINT_CERTAIN };
enum { HINT_BITS = 2 };

/* Whether its first pointer comes again in the next elements, to blocks from the same function. */
static bool repeats_pointer(const struct mp_shapes *shapes, uint32_t block, uint64_t stride_bytes)
{
    uint32_t edge = shapes->edge_starts[block], end = shapes->edge_starts[block + 1];
    uint64_t size_bytes = mp_shape_of(shapes, block)->size_bytes;
    if (end - edge < SURE_REPEATS || !stride_bytes || size_bytes < SURE_REPEATS * stride_bytes ||
        size_bytes % stride_bytes)
        return false;
    const struct mp_shape *first = mp_shape_of(shapes, shapes->targets[edge]);
    uint64_t start = shapes->offsets[edge] & MP_EDGE_MAX_OFFSET, found = 0;
    /* Links to its own kind repeat in a struct that is on several lists. */
    for (; edge < end && found < SURE_REPEATS && first->size_bytes != size_bytes; edge++) {
        uint64_t offset = shapes->offsets[edge] & MP_EDGE_MAX_OFFSET, wanted = start + found * stride_bytes;
        if (offset > wanted)
            break;
        found += offset == wanted &&
                 mp_shape_maker(shapes, mp_shape_of(shapes, shapes->targets[edge]))->function ==
                     mp_shape_maker(shapes, first)->function;
    }
    return found == SURE_REPEATS;
}

static enum declared_fit fit_of(const struct mp_shapes *shapes, const struct mp_shape *shape,
                                const struct mp_type *type, enum array_hint hint)
{
    uint64_t size = shape->size_bytes;
    const struct mp_vtable *vtable = mp_vtable_at(&shapes->vtables, shape->vtable);
    if (hint == HINT_CERTAIN)
        return FITS_ARRAY;
    /* The program never says what lies behind an opaque pointer, unless that is the base of a class. */
    if (!type->size_bytes)
        return type->form == MP_TYPE_STRUCT && !vtable->name ? FITS_ONE : FITS_NOT;
    if (type->form != MP_TYPE_STRUCT)
        return size % type->size_bytes ? FITS_NOT : size == type->size_bytes ? FITS_ONE : FITS_ARRAY;
    enum declared_fit otherwise =
        size >= type->size_bytes && type->role == MP_ROLE_PLAIN ? FITS_PREFIX : FITS_NOT;
    if (mp_types_is_polymorphic(shapes->types, type) && g_strcmp0(vtable->name, type->name) != 0)
        return otherwise;
    if (size == type->size_bytes ||
        (size + sizeof(void *) > type->size_bytes && mp_types_is_open_ended(shapes->types, type)))
        return FITS_ONE;
    bool is_long = size / type->size_bytes >= SURE_ELEMENTS && size >= SURE_ARRAY_BYTES;
    bool is_array = is_long || hint == HINT_REPEATS || mp_shape_maker(shapes, shape)->is_resizing;
    return size % type->size_bytes == 0 && is_array ? FITS_ARRAY : otherwise;
}

/* A pointer to bytes is declared for all kinds of things. */
static bool is_bytes(const struct mp_type *type)
{
    return type->form == MP_TYPE_SCALAR && type->size_bytes == 1;
}

/* Whether the shape changes. */
static bool weigh(struct mp_shapes *shapes, struct mp_shape *shape, const struct mp_type *type,
                  enum array_hint hint)
{
    enum declared_fit fit = fit_of(shapes, shape, type, hint);
    if (fit == FITS_NOT || shape->is_disputed || (fit == FITS_PREFIX && shape->type) ||
        (shape->is_prefix && is_bytes(type)))
        return false;
    if (fit == FITS_PREFIX) {
        shape->type = type;
        shape->is_prefix = true;
        return true;
    }
    bool is_certain = hint == HINT_CERTAIN, is_declared = shape->evidence == MP_EVIDENCE_DECLARED;
    bool lacks_only_dwarf = shape->evidence && (!shape->type || shape->is_prefix) &&
                            g_strcmp0(type->name, mp_vtable_at(&shapes->vtables, shape->vtable)->name) == 0;
    if (shape->evidence && !is_certain && !lacks_only_dwarf && (!is_declared || is_bytes(type)))
        return false;
    shape->is_disputed = is_declared && !is_certain && shape->type && !is_bytes(shape->type);
    shape->type = shape->is_disputed ? NULL : type;
    shape->is_array = fit == FITS_ARRAY;
    shape->is_prefix = false;
    shape->evidence =
        shape->is_disputed ? 0 : MP_EVIDENCE_DECLARED | (lacks_only_dwarf ? shape->evidence : 0);
    shape->fields = NULL;
    mp_shape_set_name(shapes, shape, shape->type ? type->name : NULL);
    return true;
}

bool mp_shapes_declare(struct mp_shapes *shapes, uint32_t block, const struct mp_type *type, bool is_certain)
{
    uint32_t before = shapes->of_blocks[block];
    const struct mp_shape *known = mp_shape_at(shapes, before);
    if (known->type && known->type->name == type->name && !known->is_prefix)
        return false;
    bool was_open = !known->type || known->is_prefix;
    bool may_repeat = !known->type && !known->is_disputed && type->form == MP_TYPE_STRUCT &&
                      known->size_bytes > type->size_bytes;
    enum array_hint hint = is_certain                                                       ? HINT_CERTAIN
                           : may_repeat && repeats_pointer(shapes, block, type->size_bytes) ? HINT_REPEATS
                                                                                            : HINT_NONE;
    uint64_t key = (uint64_t)before << 32 | type->number << HINT_BITS | hint;
    struct mp_slot *slot = mp_table_probe(&shapes->declared, key);
    if (slot->key) {
        shapes->of_blocks[block] = (uint32_t)slot->number;
    } else {
        struct mp_shape shape = *known;
        if (weigh(shapes, &shape, type, hint))
            shapes->of_blocks[block] = g_array_append_val(shapes->list, shape)->len - 1;
        mp_table_fill(&shapes->declared, slot, (struct mp_slot){key, .number = shapes->of_blocks[block]});
    }
    return was_open && shapes->of_blocks[block] != before;
}
