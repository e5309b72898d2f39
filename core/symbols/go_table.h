/* Names and lines from .gopclntab, which Go's runtime needs, so that even a stripped program has it. */
#ifndef MP_SYMBOLS_GO_TABLE_H
#define MP_SYMBOLS_GO_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The strings lie in the table, and may be any bytes. */
struct mp_go_location {
    const char *function;
    const char *file; /* NULL in inlined code, whose lines are another function's */
    int line;
};

/* Where Go's code begins, from the section .go.module; 0 if that is too short. */
uint64_t mp_go_table_text_start(const uint8_t *module_bytes, size_t size);

/*
 * False unless the table, of Go 1.18 or later, has a function at the address. Newer tables do not say where
 * the code begins, and need `text_start`.
 */
bool mp_go_table_find(const uint8_t *bytes, size_t size, uint64_t text_start, uint64_t address,
                      struct mp_go_location *location);

#endif
