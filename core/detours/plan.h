/* Works out the code of a detour. It is a plug-in, since loading the disassembler would slow every start. */
#ifndef MP_DETOURS_PLAN_H
#define MP_DETOURS_PLAN_H

#include <stddef.h>

#include "wire/detour.h"

/* A short function may need the padding after it. */
enum { MP_DETOUR_PADDING_BYTES = 16 };

/*
 * `code` is the function and MP_DETOUR_PADDING_BYTES more. Fills `original`, `jump` and the slot's contents.
 * Returns NULL, or a phrase that says why a detour is not safe; the slot then only leads to the function.
 */
typedef const char *mp_detour_planner(struct mp_detour *detour, const uint8_t *code,
                                      uint8_t slot[MP_DETOUR_SLOT_BYTES]);

__attribute__((visibility("default"))) mp_detour_planner mp_detour_plan;

#endif
