/* Names a capture's addresses again. An address keeps the names that it has unless better ones are found. */
#ifndef MP_SYMBOLIZE_NEW_NAMES_H
#define MP_SYMBOLIZE_NEW_NAMES_H

#include "core/stacks/resolver.h"
#include "core/store/statements.h"

struct mp_symbol_search {
    const char *const *debug_dirs; /* ends with NULL */
    struct mp_symbol_options options;
};

/* What came of one module. */
struct mp_module_outcome {
    struct mp_module_file file;
    int64_t address_count;
    int64_t named_count, line_count; /* of those that now have a function, and a line too */
    int64_t improved_count;
};

struct mp_new_names {
    struct mp_resolver *resolver; /* with every address of the capture under its id, named */
    GPtrArray *modules;           /* struct mp_module_outcome, in order of id */
};

/* Errors are left in `capture`. The results last as long as the program. */
struct mp_new_names mp_new_names_find(struct mp_statements *capture, const struct mp_symbol_search *search,
                                      const struct mp_wrappers *wrappers, struct mp_pool_rules *pool_rules);

/* A copy of a column, or NULL. */
char *mp_copy_text(sqlite3_stmt *row, int column);

#endif
