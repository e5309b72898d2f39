/* What a type's declaration says of each of its words, found when that is first asked for. */
#ifndef MP_HOLDERS_FIELDS_H
#define MP_HOLDERS_FIELDS_H

#include "core/collector/holders/declarations.h"
#include "core/collector/holders/pointer_graph.h"

struct mp_field_facts {
    struct mp_type_member member;
    enum mp_pointer_claim claim;
    bool is_link;  /* from a container's node or table to another node */
    uint32_t name; /* is the user's to set; MP_NO_NAME at first */
};

#define MP_NO_NAME UINT32_MAX

struct mp_fields *mp_fields_new(struct mp_types *types, const struct mp_type *type);
void mp_fields_free(void *fields);

/* The elements of an array share their facts. */
struct mp_field_facts *mp_fields_at(struct mp_fields *fields, uint64_t offset);

/* Passes the word's declared type on to the block that it points into. True as for mp_shapes_declare. */
MP_INLINE bool mp_field_declare(const struct mp_field_facts *field, struct mp_shapes *shapes, uint32_t block,
                                bool is_interior)
{
    const struct mp_type_member *member = &field->member;
    return member->pointee && !is_interior && !member->is_bound && !field->is_link &&
           mp_shapes_declare(shapes, block, member->pointee, member->holds_elements);
}

/*
 * What becomes of a word's claim if it points past the start of a block. Without a type, it more likely
 * points to one of an arena's objects than it owns the arena, and a small number may only look like an
 * address.
 */
MP_INLINE enum mp_pointer_claim mp_claim_on(const struct mp_shapes *shapes, uint32_t block, bool is_interior,
                                            enum mp_pointer_claim claim)
{
    enum { ARENA_BYTES = 4096 };
    bool is_doubtful =
        is_interior && claim == MP_CLAIM_UNTYPED &&
        (block < shapes->low_block_count || mp_shape_of(shapes, block)->size_bytes >= ARENA_BYTES);
    return is_doubtful ? MP_CLAIM_BORROWED : claim;
}

#endif
