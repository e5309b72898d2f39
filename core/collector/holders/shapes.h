/*
 * What is known of each block. Millions of blocks have few *shapes*: an account, a size and a type. So a
 * block needs only its shape's number, and all evidence of a type is weighed once for each shape.
 */
#ifndef MP_HOLDERS_SHAPES_H
#define MP_HOLDERS_SHAPES_H

#include "core/base/amount.h"
#include "core/collector/holders/makers.h"
#include "core/collector/holders/path_names.h"
#include "core/collector/holders/vtables.h"
#include "core/collector/scan/heap_graph.h"

enum mp_evidence { MP_EVIDENCE_VTABLE = 1, MP_EVIDENCE_ALLOCATOR = 2, MP_EVIDENCE_DECLARED = 4 };

struct mp_shape {
    uint32_t family;            /* its type, or else its site's function: an index into `families` */
    uint32_t type_id;           /* an index into `type_names`; 0 if it is not known */
    const struct mp_type *type; /* of its elements if it is an array; NULL without DWARF */
    bool is_array, has_links;   /* see makes_links */
    bool is_prefix;   /* `type` is only what it begins with: good for naming pointers, but not the block */
    bool is_disputed; /* pointers of different types lead to it */
    uint8_t evidence;

    uint32_t account_id, vtable;
    uint32_t seen_blocks;
    uint64_t size_bytes;
    struct mp_amount amount;  /* that one block stands for */
    struct mp_fields *fields; /* of `type`; steps.c fills it in */
};

struct mp_shapes {
    uint32_t *of_blocks;      /* 0 until the block has been seen; one more 0 follows, for the roots */
    uint32_t low_block_count; /* of those whose addresses fit into 32 bits */
    GArray *list;
    struct mp_path_names families, type_names;

    const struct mp_scan_accounts *accounts;
    uint64_t sample_bytes;
    struct mp_types *types;
    struct mp_vtables vtables;
    struct mp_maker *makers; /* as the accounts are listed */
    struct mp_table numbers; /* by a hash of what a block shows */
    const uint32_t *edge_starts, *targets,
        *offsets;             /* the heap graph's; a block's offsets last until it has a type */
    struct mp_table declared; /* by shape and declared type */
};

void mp_shapes_init(struct mp_shapes *shapes, uint32_t block_count, uint64_t sample_bytes,
                    const struct mp_scan_accounts *accounts, const struct mp_loaded_files *files,
                    GStringChunk *text);
void mp_shapes_destroy(struct mp_shapes *shapes);

/* It may read the process. */
void mp_shapes_see(struct mp_shapes *shapes, uint32_t block, const struct mp_slot *seen, uint64_t first_word);

/* Once every block has been seen: finds the types that vtables and allocating functions give. */
void mp_shapes_find_types(struct mp_shapes *shapes, const struct mp_heap_graph *graph,
                          struct mp_types *types);

/* `name` is NULL if the type is not known. */
void mp_shape_set_name(struct mp_shapes *shapes, struct mp_shape *shape, const char *name);

static inline const struct mp_maker *mp_shape_maker(const struct mp_shapes *shapes,
                                                    const struct mp_shape *shape)
{
    return &shapes->makers[shapes->accounts->numbers[shape->account_id]];
}

static inline struct mp_shape *mp_shape_at(const struct mp_shapes *shapes, uint32_t number)
{
    return &g_array_index(shapes->list, struct mp_shape, number);
}

/* Valid until the next mp_shapes_declare. */
static inline struct mp_shape *mp_shape_of(const struct mp_shapes *shapes, uint32_t block)
{
    return mp_shape_at(shapes, shapes->of_blocks[block]);
}

#endif
