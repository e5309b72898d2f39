#include "query/cli/site_list.h"

#include "query/analysis/ids.h"
#include "query/cli/missing_symbols.h"

enum { MOST_EXPECTED = 1000 };

struct mp_site_source mp_site_source_open(const mp_scope *scope, GError **error)
{
    return (struct mp_site_source){.scope = scope, .names = mp_site_names_open(scope->db, error)};
}

void mp_site_source_close(struct mp_site_source *source)
{
    mp_site_names_free(source->names);
    g_clear_pointer(&source->callers, mp_site_callers_free);
}

static mp_site_list *begin(const struct mp_invocation *call, const char *const *columns, bool has_pool,
                           enum mp_callers_shown callers, const char *last_column, GError **error)
{
    mp_site_list *list = g_new0(mp_site_list, 1);
    list->own_columns = g_strv_length((char **)columns);
    list->has_pool = has_pool;
    list->format = call->format;
    list->layout = (struct mp_stack_layout){.style = call->stack_style, .callers = callers};
    list->source = mp_site_source_open(call->scope, error);
    list->error = error;

    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_strv_builder_addv(names, (const char **)columns);
    if (has_pool)
        g_strv_builder_add(names, "pool");
    if (call->format == MP_FORMAT_TABLE) {
        g_strv_builder_add(names, "where");
    } else {
        g_strv_builder_add_many(names, "stack_id", "function", "file", "line", "callstack", NULL);
        list->has_tracked = has_pool && mp_capture_has_tracked(call->scope->db, error);
        if (list->has_tracked)
            g_strv_builder_add(names, "tracked");
        if (callers == MP_CALLERS_ALWAYS)
            g_strv_builder_add(names, "via");
    }
    if (last_column)
        g_strv_builder_add(names, last_column);
    g_auto(GStrv) all_columns = g_strv_builder_end(names);
    list->rows = mp_rows_begin(stdout, call->format, (const char *const *)all_columns);
    return list;
}

mp_site_list *mp_site_list_begin(const struct mp_invocation *call, const char *const *columns, GError **error)
{
    return begin(call, columns, true, MP_CALLERS_IF_NEEDED, NULL, error);
}

mp_site_list *mp_site_list_begin_with_callers(const struct mp_invocation *call, const char *const *columns,
                                              GError **error)
{
    return begin(call, columns, true, MP_CALLERS_ALWAYS, NULL, error);
}

mp_site_list *mp_site_list_begin_with_last(const struct mp_invocation *call, const char *const *columns,
                                           const char *last_column, GError **error)
{
    return begin(call, columns, true, MP_CALLERS_ALWAYS, last_column, error);
}

mp_site_list *mp_stack_list_begin(const struct mp_invocation *call, const char *const *columns,
                                  GError **error)
{
    return begin(call, columns, false, MP_CALLERS_IF_NEEDED, NULL, error);
}

void mp_site_list_weigh(mp_site_list *list, enum mp_measure measure)
{
    list->measure = measure;
    list->layout.has_shares = list->keeps_scope = true;
}

void mp_site_list_keep_scope(mp_site_list *list)
{
    list->measure = MP_MEASURE_COUNT;
    list->keeps_scope = true;
}

void mp_site_list_expect(mp_site_list *list, const GArray *totals, int64_t count)
{
    if (count > MOST_EXPECTED)
        return;
    list->stack_ids = g_string_new(NULL);
    for (guint i = 0; i < MIN(count, totals->len); i++)
        mp_sql_append(list->stack_ids, "%s%lld", i > 0 ? "," : "",
                      (long long)g_array_index(totals, struct mp_stack_total, i).stack_id);
}

static bool needs_callers(const mp_site_list *list, const GPtrArray *frames)
{
    if (list->layout.callers == MP_CALLERS_ALWAYS || list->format != MP_FORMAT_TABLE)
        return list->layout.callers == MP_CALLERS_ALWAYS;
    bool may_fold = false;
    for (guint i = 0; i < frames->len; i++)
        may_fold |= mp_frame_may_fold(frames->pdata[i]);
    return may_fold || list->layout.style == MP_STACK_FULL;
}

static const mp_site_callers *read_callers(const mp_site_list *list, struct mp_site_source *source)
{
    if (!source->callers) {
        mp_scope scope = list->keeps_scope ? *source->scope : mp_scope_of_summary(source->scope);
        scope.listed_stack_ids = list->stack_ids ? list->stack_ids->str : NULL;
        g_autoptr(GArray) totals = mp_caller_totals(&scope, list->measure, list->error);
        g_autoptr(GHashTable) listed = mp_id_set_new(scope.listed_stack_ids);
        for (guint i = totals && listed ? totals->len : 0; i-- > 0;) {
            if (!mp_id_set_has(listed, g_array_index(totals, struct mp_stack_total, i).stack_id))
                g_array_remove_index_fast(totals, i);
        }
        source->callers = mp_site_callers_new(totals);
    }
    return source->callers;
}

static void write_columns(mp_site_list *list, const struct mp_site_name *name, int64_t stack_id)
{
    if (list->has_pool)
        mp_rows_text(list->rows, name->pool);
    mp_rows_integer(list->rows, stack_id);
    mp_rows_text(list->rows, name->function);
    mp_rows_text(list->rows, name->file);
    if (name->line > 0)
        mp_rows_integer(list->rows, name->line);
    else
        mp_rows_null(list->rows);
    mp_rows_text(list->rows, name->callstack);
    if (list->has_tracked)
        mp_rows_integer(list->rows, name->tracked);
}

static void write_lines(mp_site_list *list, const struct mp_site_name *name, const GPtrArray *lines)
{
    g_autofree char *pool = g_strconcat(name->pool, name->tracked ? " (tracked)" : "", NULL);
    if (list->has_pool)
        mp_rows_text(list->rows, pool);
    for (guint i = 0; i < lines->len; i++) {
        for (guint column = 0; i > 0 && column < list->own_columns + list->has_pool; column++)
            mp_rows_null(list->rows);
        mp_rows_text(list->rows, ((const GString *)lines->pdata[i])->str);
    }
}

void mp_site_list_add_from(mp_site_list *list, struct mp_site_source *source, int64_t pool_id,
                           int64_t stack_id, const mp_site_callers *callers)
{
    struct mp_site_name name = mp_site_names_get(source->names, pool_id, stack_id, list->error);
    bool is_table = list->format == MP_FORMAT_TABLE;
    if (!is_table)
        write_columns(list, &name, stack_id);
    if (!is_table && list->layout.callers != MP_CALLERS_ALWAYS)
        return;
    mp_stacks *stacks = source->scope->stacks;
    struct mp_stack_layout layout = list->layout;
    layout.has_shares |= callers != NULL;
    if (!callers && list->has_pool && needs_callers(list, mp_stacks_frames(stacks, stack_id, list->error)))
        callers = read_callers(list, source);
    g_autoptr(mp_caller_paths) paths = mp_caller_paths_find(stacks, callers, pool_id, stack_id, list->error);
    if (!is_table) {
        g_autofree char *via = mp_caller_paths_text(paths);
        mp_rows_text(list->rows, via);
        return;
    }
    const GPtrArray *frames = mp_stacks_frames(stacks, stack_id, list->error);
    g_autoptr(GPtrArray) lines = mp_stack_lines(frames, paths, layout);
    write_lines(list, &name, lines);
    /* A library that only lies between named frames is not worth a notice. */
    for (guint i = 0; i < frames->len; i++) {
        const struct mp_stack_frame *frame = frames->pdata[i];
        if (i == 0 || !frame->in_library)
            mp_missing_symbols_note(source->scope, frame, list->error);
    }
}

void mp_site_list_add(mp_site_list *list, int64_t pool_id, int64_t stack_id)
{
    mp_site_list_add_from(list, &list->source, pool_id, stack_id, NULL);
}

void mp_site_list_add_via(mp_site_list *list, int64_t pool_id, int64_t stack_id,
                          const mp_site_callers *callers)
{
    mp_site_list_add_from(list, &list->source, pool_id, stack_id, callers);
}

void mp_site_list_end(mp_site_list *list)
{
    mp_rows_end(list->rows);
    mp_site_source_close(&list->source);
    if (list->stack_ids)
        g_string_free(list->stack_ids, TRUE);
    g_free(list);
}

void mp_say_omitted(const struct mp_invocation *call, int64_t count, const char *noun)
{
    int64_t omitted = count - call->limit;
    if (call->format == MP_FORMAT_TABLE && call->stack_style != MP_STACK_ONE_LINE && omitted > 0)
        mp_say(MP_STYLE_FAINT, "and %s more %s%s (-n 0 prints all)", mp_count(omitted).text, noun,
               mp_plural(omitted));
}
