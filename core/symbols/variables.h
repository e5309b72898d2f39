/* What a module says of the program's data. Addresses are as objdump shows them. A module may be NULL. */
#ifndef MP_SYMBOLS_VARIABLES_H
#define MP_SYMBOLS_VARIABLES_H

#include "core/symbols/types.h"

struct mp_variable {
    const char *name;
    const char *function; /* of a local one */
    uint64_t start, size_bytes;
    uint64_t offset;            /* of these bytes in `type`, if the compiler has split the variable */
    uint64_t register_value;    /* of a local one whose `start` is 0 */
    const struct mp_type *type; /* NULL without DWARF */
};

/* The address of a thread-local variable is its offset in the module's storage. False if none is there. */
bool mp_variables_static(struct mp_types *types, struct mp_module *module, uint64_t address,
                         bool is_thread_local, struct mp_variable *variable);

/* The address of an exported variable, or 0. */
uint64_t mp_variables_find(struct mp_module *module, const char *symbol);

struct mp_frame_state {
    const uint64_t *registers; /* by DWARF number; only the callee-saved ones are used */
    uint64_t sp, caller_sp;
};

/* Appends, as struct mp_variable, those that are in scope at `pc` and lie in its stack frame or a saved
 * register. */
void mp_variables_local(struct mp_types *types, struct mp_module *module, uint64_t pc,
                        struct mp_frame_state frame, GArray *variables);

/* The simplified name of the class whose vtable has that address, by its symbol. NULL if there is none. */
const char *mp_variables_vtable(struct mp_types *types, struct mp_module *module, uint64_t address);

/* The class or struct with that simplified name, or NULL. */
const struct mp_type *mp_variables_type_named(struct mp_types *types, struct mp_module *module,
                                              const char *name);

/*
 * Of the function that mp_module_resolve gives at `index` for that address: what its result points to, or
 * else its first template argument. NULL if DWARF does not say.
 */
const struct mp_type *mp_variables_type_made(struct mp_types *types, struct mp_module *module,
                                             uint64_t address, uint32_t index, bool by_result);

#endif
