/* How to step from a frame to its caller, from a module's unwind tables. */
#ifndef MP_SYMBOLS_FRAME_RULES_H
#define MP_SYMBOLS_FRAME_RULES_H

#include "core/symbols/module.h"

/* Offsets are from the frame's base, which is the caller's stack pointer. 0: the register was not saved. */
struct mp_frame_rule {
    enum {
        MP_RULE_UNKNOWN, /* no table covers the address */
        MP_RULE_COMPLEX, /* it takes more than a register and an offset */
        MP_RULE_OUTERMOST,
        MP_RULE_SIMPLE,
    } kind;
    int base_register; /* a DWARF number */
    int base_offset;
    int return_address_offset;
    int frame_pointer_offset;
};

/* The rule lives as long as the module. `frame_pointer` is that register's DWARF number. */
const struct mp_frame_rule *mp_module_frame_rule(struct mp_module *module, uint64_t address,
                                                 int frame_pointer);

#endif
