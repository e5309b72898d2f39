/* Names the pointers in one variable or place, for root_names.c and stack_roots.c. */
#ifndef MP_HOLDERS_ROOT_NAMING_H
#define MP_HOLDERS_ROOT_NAMING_H

#include "core/collector/holders/fields.h"
#include "core/collector/scan/heap_graph.h"
#include "core/symbols/variables.h"

struct mp_root_naming {
    const struct mp_heap_graph *graph;
    const struct mp_loaded_files *files;
    struct mp_shapes *shapes;
    struct mp_path_names *names;
    GArray *pointers; /* the result */
};

/* The pointers that remain to be named. */
struct mp_root_run {
    const struct mp_root_edge *next, *end;
};

/* A variable at its address in the process, with all that precedes its members' paths. */
struct mp_placed_variable {
    struct mp_span span;
    const struct mp_type *type;
    const char *name, *kind;
    uint64_t origin; /* from where offsets count */
    bool is_symbol, is_local;
};

/* Names the run's first pointers, as far as they lie in the variable. The first one must. */
void mp_root_naming_variable(const struct mp_root_naming *naming, struct mp_root_run *run,
                             struct mp_placed_variable variable);

/* Names the run's first pointers after a place that holds all kinds of things. */
void mp_root_naming_place(const struct mp_root_naming *naming, struct mp_root_run *run, size_t count,
                          const char *name, const char *kind, enum mp_pointer_claim claim);

/* Such as "[thread worker]". Free it with g_free. */
char *mp_root_naming_thread(const struct mp_root_naming *naming, uint32_t thread);

#endif
