/* The frames of call stacks, read on demand. */
#ifndef MP_ANALYSIS_STACKS_H
#define MP_ANALYSIS_STACKS_H

#include "query/analysis/sql.h"

/* Strings are never NULL, and equal ones have one address. */
struct mp_stack_frame {
    int64_t location_id;
    const char *function, *file, *module_path;
    int line; /* 0 if unknown */
    bool inlined;
};

typedef struct mp_stacks mp_stacks;

mp_stacks *mp_stacks_open(sqlite3 *db, GError **error);
void mp_stacks_free(mp_stacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_stacks, mp_stacks_free)

/*
 * Pointers to struct mp_stack_frame, innermost first; none after an error. The array lasts until the next
 * call, the frames as long as `stacks`.
 */
const GPtrArray *mp_stacks_frames(mp_stacks *stacks, int64_t stack_id, GError **error);

#endif
