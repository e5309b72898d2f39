/* Where the compiler has put copies of a function's body. */
#ifndef MP_SYMBOLS_INLINING_H
#define MP_SYMBOLS_INLINING_H

#include "core/symbols/module.h"

/*
 * An address in each function into which the one at `address` is inlined, as an array of uint64_t. It knows
 * only of the same unit, and nothing without DWARF. It takes turns with the threads that resolve addresses.
 */
GArray *mp_module_inlining_functions(struct mp_module *module, uint64_t address);

#endif
