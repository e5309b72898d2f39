#ifndef MP_ANNOTATE_TIMINGS_H
#define MP_ANNOTATE_TIMINGS_H

#include "query/annotate/disassembly.h"

/*
 * Adds llvm-mca's latency, throughput and uops to those of `instructions` that it knows. `disassembly` is the
 * same code in AT&T syntax. The error is a G_SPAWN_ERROR if llvm-mca is not installed.
 */
bool mp_timings_add(json_t *instructions, const mp_disassembly *disassembly, const char *microarchitecture,
                    GError **error);

#endif
