#ifndef MP_ANNOTATE_INSTRUCTION_LENGTH_H
#define MP_ANNOTATE_INSTRUCTION_LENGTH_H

#include <stddef.h>
#include <stdint.h>

/*
 * The length of an x86-64 instruction that Capstone does not know, or 1. New instructions are regular enough
 * to measure unseen, which keeps those after them from being decoded out of step.
 */
size_t mp_x86_unknown_length(const uint8_t *code, size_t available);

#endif
