/* What the files that implement types share. */
#ifndef MP_SYMBOLS_TYPE_STATE_H
#define MP_SYMBOLS_TYPE_STATE_H

#include "core/symbols/module_state.h"
#include "core/symbols/types.h"

struct mp_types {
    GHashTable *by_entry; /* by Dwarf_Die.addr */
    GStringChunk *text;
};

/* The members of a union or of a Rust enum overlap. */
struct mp_type_field {
    const char *name; /* NULL where a path leaves it out */
    uint64_t offset;
    struct mp_dwarf_type *type;
};

struct mp_dwarf_type {
    struct mp_type type;
    struct mp_module *module;
    Dwarf_Die die;

    /* Filled in by mp_types_open. */
    bool is_open, has_vtable;
    GArray *fields;
    struct mp_dwarf_type *target;  /* a pointer's or an array's */
    struct mp_dwarf_type *element; /* of a container that keeps them in one block */
};

/* Locks a module for a thread. NULL if it cannot be read. Every other function here needs that. */
GMutexLocker *mp_types_enter(struct mp_module *module);

/* NULL without DWARF. */
struct mp_data_index *mp_types_index(struct mp_module *module);

/* The type of an entry that has one, such as a variable. NULL for void. */
struct mp_dwarf_type *mp_types_of_entry(struct mp_types *types, struct mp_module *module, Dwarf_Die *die);

struct mp_dwarf_type *mp_types_load(struct mp_types *types, struct mp_module *module, Dwarf_Die *die);

/* The first of a function's or a class's template arguments that is a type, or NULL. */
struct mp_dwarf_type *mp_types_argument(struct mp_types *types, struct mp_module *module, Dwarf_Die *die);

/* This one takes the lock by itself. Types lead to each other, so their parts are loaded only when needed. */
const struct mp_dwarf_type *mp_types_open(struct mp_types *types, const struct mp_type *type);

#endif
