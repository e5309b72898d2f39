/* Rules that send allocations to pools by the functions, source files and libraries in their stacks. */
#ifndef MP_SYMBOLS_POOL_RULES_H
#define MP_SYMBOLS_POOL_RULES_H

#include <glib.h>

#include "core/symbols/module.h"

struct mp_pool_rules;

/* `rules` is the text of MEMPROF_POOLS and `file` the path of a rules file; either may be NULL. */
struct mp_pool_rules *mp_pool_rules_parse(const char *rules, const char *file, GError **error);
void mp_pool_rules_free(struct mp_pool_rules *rules);

/* The pool that a stack frame belongs to, or NULL. In a stack, the innermost one that has a pool decides. */
const char *mp_pool_rules_match(struct mp_pool_rules *rules, const struct mp_source_frame *frame,
                                const char *module_path);

/* The rules, as NAME=GLOB, that no stack frame has matched. Free it with g_strfreev. */
char **mp_pool_rules_unmatched(const struct mp_pool_rules *rules);

#endif
