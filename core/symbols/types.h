/* The program's data types, from DWARF, and which member of one lies at an offset. */
#ifndef MP_SYMBOLS_TYPES_H
#define MP_SYMBOLS_TYPES_H

#include "core/symbols/module.h"

/* Owns the types and texts that are found through it. One thread uses it, and the modules must outlive it. */
struct mp_types *mp_types_new(void);
void mp_types_free(struct mp_types *types);

enum mp_type_form { MP_TYPE_SCALAR, MP_TYPE_POINTER, MP_TYPE_ARRAY, MP_TYPE_STRUCT };

/* What it is to a programmer. A path of members stops at the last three. */
enum mp_type_role {
    MP_ROLE_PLAIN,
    MP_ROLE_WRAPPER, /* a part of the standard library, whose members have no names worth showing */
    MP_ROLE_CONTAINER,
    MP_ROLE_OWNER,    /* a smart pointer */
    MP_ROLE_BORROWER, /* a reference, an iterator, a view or a weak pointer */
};

struct mp_type {
    const char *name;    /* simplified */
    uint64_t size_bytes; /* 0 if it is not known */
    enum mp_type_form form;
    enum mp_type_role role;
    bool is_node;    /* of a standard container */
    uint32_t number; /* no two have the same */
};

struct mp_type_member {
    const char *path;           /* such as ".items[].name"; empty for the whole */
    const struct mp_type *type; /* of what the path leads to; NULL if that is no pointer and no container */

    /* What the word there is declared to point to, also inside a container. NULL if that is not known. */
    const struct mp_type *pointee;
    bool is_pointer;
    bool is_number;      /* the word begins in a number or inside a pointer, and not in a buffer of bytes */
    bool holds_elements; /* the pointer's whole block is an array of `pointee` */
    bool is_bound;       /* it marks the end of a std::vector's elements or of its room */

    /* Members repeat at this distance from array_start up to array_end. 0 outside an array. */
    uint64_t stride_bytes, array_start, array_end;
};

/* `offset` may lie past the end of a type that ends in an open array. */
struct mp_type_member mp_types_member(struct mp_types *types, const struct mp_type *type, uint64_t offset);

/* Whether its last member is an array whose length is left open. */
bool mp_types_is_open_ended(struct mp_types *types, const struct mp_type *type);

/* Whether it has a vtable, so that an object's own type may be another. */
bool mp_types_is_polymorphic(struct mp_types *types, const struct mp_type *type);

#endif
