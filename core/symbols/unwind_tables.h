/*
 * What a module's unwind tables tell, which stripping leaves: the bounds of functions, and where callers are.
 */
#ifndef MP_SYMBOLS_UNWIND_TABLES_H
#define MP_SYMBOLS_UNWIND_TABLES_H

#include "core/symbols/module.h"

/*
 * Offsets are from the stack frame's base, which is the caller's stack pointer. 0: the register was not
 * saved.
 */
struct mp_caller_step {
    enum {
        MP_STEP_UNKNOWN, /* no table covers the address */
        MP_STEP_COMPLEX, /* it takes more than a register and an offset */
        MP_STEP_OUTERMOST,
        MP_STEP_SIMPLE,
    } kind;
    int base_register; /* a DWARF number */
    int base_offset;
    int return_address_offset;
    int frame_pointer_offset;
};

/* The step lives as long as the module. `frame_pointer` is that register's DWARF number. */
const struct mp_caller_step *mp_module_caller_step(struct mp_module *module, uint64_t address,
                                                   int frame_pointer);

/* False if the tables have no function at the address. */
bool mp_module_function_bounds(const struct mp_module *module, uint64_t address, struct mp_span *bounds);

#endif
