#ifndef MP_ANNOTATE_DEPENDENCIES_H
#define MP_ANNOTATE_DEPENDENCIES_H

#include "query/annotate/disassembly.h"

/* `selection` in annotate.h: along direct jumps, who writes what an instruction reads, and the reverse. */
json_t *mp_dependencies_json(const mp_disassembly *disassembly, int index);

#endif
