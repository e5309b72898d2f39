/*
 * Which unreachable blocks of a capture are suppressed: those whose stack a suppression matches, and all that
 * such a block holds. Suppressions come from files, and from each program's __lsan_default_suppressions.
 */
#ifndef MP_ANALYSIS_SUPPRESSED_BLOCKS_H
#define MP_ANALYSIS_SUPPRESSED_BLOCKS_H

#include "core/store/leak_kind.h"
#include "query/analysis/scope.h"

/* Where several apply, the last counts. */
enum mp_suppressed {
    MP_NOT_SUPPRESSED,
    MP_PERHAPS_SUPPRESSED, /* not by what was recorded, but a stack is cut */
    MP_SUPPRESSED_BY_FILE,
    MP_SUPPRESSED_BY_PROGRAM,
    MP_SUPPRESSED_STATES
};

/* The kind that a table spells so. Any other text is `unknown`. */
enum mp_leak_kind mp_leak_kind_named(const char *name);

typedef struct mp_suppressed_blocks mp_suppressed_blocks;

/* NULL if there are no suppressions, which the next two accept. Later failures go to `error` too. */
mp_suppressed_blocks *mp_suppressed_blocks_new(const mp_scope *scope, GError **error);
void mp_suppressed_blocks_free(mp_suppressed_blocks *suppressed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_suppressed_blocks, mp_suppressed_blocks_free)

/* By a block's own stack, and by those of the group that holds it. */
enum mp_suppressed mp_suppressed_block(mp_suppressed_blocks *suppressed, int64_t account_id, int64_t stack_id,
                                       enum mp_leak_kind kind, int64_t group_id);

/* Splits all of an account's blocks of one kind, which come to `whole`, by their state. */
void mp_suppressed_split(mp_suppressed_blocks *suppressed, int64_t account_id, int64_t stack_id,
                         enum mp_leak_kind kind, struct mp_amount whole,
                         struct mp_amount parts[MP_SUPPRESSED_STATES]);

/* How many of the files' suppressions have matched nothing yet. */
int64_t mp_suppressed_blocks_unused(const mp_suppressed_blocks *suppressed);

#endif
