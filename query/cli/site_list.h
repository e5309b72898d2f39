/*
 * Rows that each end in a pool and a call stack. A table shows the stack frame by frame; CSV and JSON have
 * the columns pool, stack_id, function, file, line and callstack.
 */
#ifndef MP_CLI_SITE_LIST_H
#define MP_CLI_SITE_LIST_H

#include "query/analysis/stacks.h"
#include "query/cli/command.h"

/* The capture that pool and stack ids refer to. */
struct mp_site_source {
    mp_stacks *stacks;
    mp_statement *site_query;
};

struct mp_site_source mp_site_source_open(sqlite3 *db, GError **error);
void mp_site_source_close(struct mp_site_source *source);

typedef struct mp_site_list {
    struct mp_rows *rows; /* takes the caller's cells */
    guint own_columns;
    bool has_pool;
    enum mp_format format;
    enum mp_stack_style style;
    struct mp_site_source source; /* the invocation's */
    GError **error;
} mp_site_list;

/* `columns` are the caller's, which come first. Failures, also later ones, go to `error`. */
mp_site_list *mp_site_list_begin(const struct mp_invocation *call, const char *const *columns,
                                 GError **error);

/* The same without the pool. */
mp_site_list *mp_stack_list_begin(const struct mp_invocation *call, const char *const *columns,
                                  GError **error);

/* Completes a row. */
void mp_site_list_add(mp_site_list *list, int64_t pool_id, int64_t stack_id);
void mp_site_list_add_from(mp_site_list *list, const struct mp_site_source *source, int64_t pool_id,
                           int64_t stack_id);

void mp_site_list_end(mp_site_list *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_site_list, mp_site_list_end)

/* In a table, says how many of `count` rows the limit left out. */
void mp_say_omitted(const struct mp_invocation *call, int64_t count, const char *noun);

/* Appends a function's name, without the depths of its templates and parameters if it is long. */
void mp_append_function(GString *out, const char *function, enum mp_stack_style style);

#endif
