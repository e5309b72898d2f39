/* A module's machine code, for disassembling and embedding it. Results live as long as the module. */
#ifndef MP_SYMBOLS_CODE_H
#define MP_SYMBOLS_CODE_H

#include "core/symbols/module.h"

struct mp_function {
    uint64_t start, end;
    const char *name; /* NULL if only the unwind tables know of it */
};

bool mp_module_function_at(struct mp_module *module, uint64_t address, struct mp_function *function);

/* Every struct mp_function whose mangled name contains `part`, in order of address. Free the array. */
GArray *mp_module_functions(struct mp_module *module, const char *part);

/* EM_X86_64, EM_AARCH64 and so on. */
int mp_module_machine(const struct mp_module *module);

/* Where a program begins, or 0. */
uint64_t mp_module_start_address(const struct mp_module *module);

/* False if there is only a debug file. */
bool mp_module_has_code(const struct mp_module *module);

/* The bytes from `start` to `end`, or NULL unless all are in an executable segment. */
const uint8_t *mp_module_code(const struct mp_module *module, uint64_t start, uint64_t end);

/* The address of the code at an offset into the file. */
bool mp_module_address_of_offset(const struct mp_module *module, uint64_t offset, uint64_t *address);

/* The function whose address the loader writes into a slot of the global offset table, or NULL. */
const char *mp_module_import(struct mp_module *module, uint64_t slot_address);

/* The whole binary, or the separate debug file that lines were read from; NULL without one. */
const char *mp_module_image(struct mp_module *module, bool debug_file, size_t *size);

/* Takes over `fd` as the separate debug file. Call it straight after mp_module_open. */
void mp_module_adopt_debug_file(struct mp_module *module, int fd);

#endif
