/*
 * Finding a function's entry in a module's unwind tables, before it is read. The tables may be wrong or
 * damaged, and libunwind trusts them.
 */
#ifndef MP_PRELOAD_UNWINDING_UNWIND_TABLES_H
#define MP_PRELOAD_UNWINDING_UNWIND_TABLES_H

#include <dlfcn.h>
#include <stdbool.h>

#include "preload/unwinding/table_bytes.h"

struct mp_unwind_entry {
    bool (*is_readable)(uintptr_t address);
    struct dl_find_object object;
    struct mp_table_bytes row;      /* in the index, .eh_frame_hdr */
    struct mp_table_bytes fde, cie; /* DWARF's description of the function, and the part that others share */

    /* For mp_unwind_entry_read: the first instruction of the FDE, and the first one from `last_word` on. */
    const uint8_t *first_instruction, *instruction, *last_word;
};

/* The entry of the last function that begins at or before `address`. False if there is no sound one. */
bool mp_unwind_entry_find(struct mp_unwind_entry *entry, uintptr_t address, bool (*is_readable)(uintptr_t));

/* Reads a word as libunwind should see it. False if it has no byte of the entry. */
bool mp_unwind_entry_read(struct mp_unwind_entry *entry, uintptr_t address, uint64_t *word);

#endif
