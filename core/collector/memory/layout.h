/* Where a process keeps its mappings and globals at this moment. */
#ifndef MP_COLLECTOR_LAYOUT_H
#define MP_COLLECTOR_LAYOUT_H

#include "core/collector/memory/remote.h"
#include "core/collector/system/maps.h"

/* A writable segment of a loaded file. */
struct mp_data_segment {
    struct mp_span span;
    uint64_t changing_start; /* what lies before it was made read-only after relocation */
    const char *path;
    uint64_t module_start, bias; /* where the file is loaded; both 0 if its headers could not be read */
};

typedef struct mp_layout {
    struct mp_remote remote;
    GArray *maps;     /* empty if the process is gone or may not be looked at */
    GArray *segments; /* of struct mp_data_segment */
} mp_layout;

mp_layout *mp_layout_read(pid_t pid);
void mp_layout_free(mp_layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_layout, mp_layout_free)

/* Moves the first readable part of `rest` to `part`, and returns its mapping. NULL if there is none left. */
const struct mp_mapping *mp_layout_take_readable(const mp_layout *layout, struct mp_span *rest,
                                                 struct mp_span *part);

/* The path of the file mapped at `address`, or "". */
const char *mp_layout_path_at(const mp_layout *layout, uint64_t address);

#endif
