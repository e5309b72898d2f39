/* The plug-in that works out detours. Any thread may use it, and the first loads it. */
#ifndef MP_ALLOCATORS_PLANNER_H
#define MP_ALLOCATORS_PLANNER_H

#include "core/detours/plan.h"
#include "core/symbols/module.h"

/* As mp_detour_planner. */
const char *mp_planner_plan(struct mp_detour *detour, const uint8_t *code,
                            uint8_t slot[MP_DETOUR_SLOT_BYTES]);

/* The same with the code in a module's file, which is loaded `bias` bytes above its addresses. */
const char *mp_planner_plan_in_file(struct mp_detour *detour, struct mp_module *module, uint64_t bias,
                                    uint8_t slot[MP_DETOUR_SLOT_BYTES]);

#endif
