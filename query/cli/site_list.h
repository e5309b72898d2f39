/*
 * Rows that each end in a pool and a call stack. A table shows the stack line by line, with library frames
 * folded; CSV and JSON have the columns pool, stack_id, function, file, line and callstack.
 */
#ifndef MP_CLI_SITE_LIST_H
#define MP_CLI_SITE_LIST_H

#include "query/analysis/site_names.h"
#include "query/cli/command.h"

/* The capture that pool and stack ids refer to. */
struct mp_site_source {
    const mp_scope *scope;
    mp_site_names *names;
    mp_site_callers *callers; /* by the list's measure; read when a row first needs them */
};

struct mp_site_source mp_site_source_open(const mp_scope *scope, GError **error);
void mp_site_source_close(struct mp_site_source *source);

typedef struct mp_site_list {
    struct mp_rows *rows; /* takes the caller's cells */
    /* The rest is private. */
    guint own_columns;
    bool has_pool, has_tracked;
    enum mp_format format;
    struct mp_stack_layout layout;
    enum mp_measure measure;
    bool keeps_scope;             /* for the callers; otherwise the summary tier will do */
    GString *stack_ids;           /* of the rows to come, or NULL if they are not known */
    struct mp_site_source source; /* the invocation's */
    GError **error;
} mp_site_list;

/* `columns` are the caller's, which come first. Failures, also later ones, go to `error`. */
mp_site_list *mp_site_list_begin(const struct mp_invocation *call, const char *const *columns,
                                 GError **error);

/* The same, and each row shows through which callers it came: on further lines, or in the column `via`. */
mp_site_list *mp_site_list_begin_with_callers(const struct mp_invocation *call, const char *const *columns,
                                              GError **error);

/* The same for CSV and JSON, with one more column unless that is NULL. Write it after completing a row. */
mp_site_list *mp_site_list_begin_with_last(const struct mp_invocation *call, const char *const *columns,
                                           const char *last_column, GError **error);

/* Without the pool. */
mp_site_list *mp_stack_list_begin(const struct mp_invocation *call, const char *const *columns,
                                  GError **error);

/*
 * Before the first row: the rows show this measure in the invocation's scope, so it gives the callers'
 * shares.
 */
void mp_site_list_weigh(mp_site_list *list, enum mp_measure measure);

/* Before the first row: the rows are of blocks allocated in the scope, so only their callers are shown. */
void mp_site_list_keep_scope(mp_site_list *list);

/* Before the first row: all rows are among the first `count` totals, so only their callers are read. */
void mp_site_list_expect(mp_site_list *list, const GArray *totals, int64_t count);

/* Completes a row. */
void mp_site_list_add(mp_site_list *list, int64_t pool_id, int64_t stack_id);

/* The same for a row that no measure describes: its own totals by callers give the shares. */
void mp_site_list_add_via(mp_site_list *list, int64_t pool_id, int64_t stack_id,
                          const mp_site_callers *callers);

/* The same for a site of another capture. `callers` may be NULL. */
void mp_site_list_add_from(mp_site_list *list, struct mp_site_source *source, int64_t pool_id,
                           int64_t stack_id, const mp_site_callers *callers);

void mp_site_list_end(mp_site_list *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_site_list, mp_site_list_end)

/* In a table, says how many of `count` rows the limit left out. */
void mp_say_omitted(const struct mp_invocation *call, int64_t count, const char *noun);

#endif
