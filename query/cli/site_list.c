#include "query/cli/site_list.h"

#include <string.h>

#include "query/text/names.h"

enum { STACK_LINES = 8, ONE_LINE_WIDTH = 72 };

void mp_append_function(GString *out, const char *function, enum mp_stack_style style)
{
    if (style == MP_STACK_FULL)
        g_string_append(out, function);
    else
        mp_append_short_name(out, function);
}

static const char *file_name(const char *path, enum mp_stack_style style)
{
    const char *slash = strrchr(path, '/');
    return slash && style != MP_STACK_FULL ? slash + 1 : path;
}

static void append_frame(GString *out, const struct mp_stack_frame *frame, enum mp_stack_style style)
{
    mp_append_function(out, frame->function, style);
    if (*frame->file)
        g_string_append_printf(out, " (%s:%d)", file_name(frame->file, style), frame->line);
    else if (*frame->module_path && !strstr(frame->function, "+0x"))
        g_string_append_printf(out, " (%s)", file_name(frame->module_path, style));
}

struct mp_site_source mp_site_source_open(sqlite3 *db, GError **error)
{
    struct mp_site_source source;
    source.stacks = mp_stacks_open(db, error);
    source.site_query =
        mp_sql_prepare(db, error,
                       "SELECT (SELECT pool FROM pool_totals WHERE id = ?1), ?2, function, file, line,"
                       " callstack FROM (SELECT 1) LEFT JOIN stacks ON id = ?2");
    return source;
}

void mp_site_source_close(struct mp_site_source *source)
{
    mp_stacks_free(source->stacks);
    sqlite3_finalize(source->site_query);
}

static mp_site_list *begin(const struct mp_invocation *call, const char *const *columns, bool has_pool,
                           GError **error)
{
    mp_site_list *list = g_new0(mp_site_list, 1);
    list->own_columns = g_strv_length((char **)columns);
    list->has_pool = has_pool;
    list->format = call->format;
    list->style = call->stack_style;
    list->source = mp_site_source_open(call->db, error);
    list->error = error;

    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_strv_builder_addv(names, (const char **)columns);
    if (has_pool)
        g_strv_builder_add(names, "pool");
    if (call->format == MP_FORMAT_TABLE)
        g_strv_builder_add(names, "where");
    else
        g_strv_builder_add_many(names, "stack_id", "function", "file", "line", "callstack", NULL);
    g_auto(GStrv) all_columns = g_strv_builder_end(names);
    list->rows = mp_rows_begin(stdout, call->format, (const char *const *)all_columns);
    return list;
}

mp_site_list *mp_site_list_begin(const struct mp_invocation *call, const char *const *columns, GError **error)
{
    return begin(call, columns, true, error);
}

mp_site_list *mp_stack_list_begin(const struct mp_invocation *call, const char *const *columns,
                                  GError **error)
{
    return begin(call, columns, false, error);
}

/* What calls main, or a thread's function, is the same in every stack. */
static guint count_telling_frames(const GPtrArray *frames, enum mp_stack_style style)
{
    static const char *const start_up[] = {"_start",
                                           "__libc_start_main",
                                           "__libc_start_main_impl",
                                           "__libc_start_call_main",
                                           "start_thread",
                                           "thread_start",
                                           "clone",
                                           "clone3",
                                           "__clone",
                                           "__clone3",
                                           NULL};
    guint count = frames->len;
    while (style != MP_STACK_FULL && count > 1 &&
           g_strv_contains(start_up, ((const struct mp_stack_frame *)frames->pdata[count - 1])->function))
        count--;
    return count;
}

static void write_on_one_line(mp_site_list *list, const GPtrArray *frames)
{
    g_autoptr(GString) line = g_string_new(NULL);
    append_frame(line, frames->pdata[0], list->style);
    for (guint i = 1, count = count_telling_frames(frames, list->style); i < count; i++) {
        size_t fitting = line->len;
        const struct mp_stack_frame *frame = frames->pdata[i];
        mp_append_function(g_string_append(line, " <- "), frame->function, list->style);
        if (line->len > ONE_LINE_WIDTH) {
            g_string_truncate(line, fitting);
            break;
        }
    }
    mp_rows_text(list->rows, line->str);
}

static void write_frame_by_frame(mp_site_list *list, const GPtrArray *frames)
{
    g_autoptr(GString) line = g_string_new(NULL);
    guint count = count_telling_frames(frames, list->style);
    bool is_cut = list->style != MP_STACK_FULL && count > STACK_LINES + 1;
    for (guint i = 0; i < (is_cut ? STACK_LINES + 1 : count); i++) {
        for (guint column = 0; i > 0 && column < list->own_columns + list->has_pool; column++)
            mp_rows_null(list->rows);
        g_string_assign(line, i > 0 ? "<- " : "");
        if (is_cut && i == STACK_LINES)
            g_string_append_printf(line, "%u more frames (--full)", count - i);
        else
            append_frame(line, frames->pdata[i], list->style);
        mp_rows_text(list->rows, line->str);
    }
}

void mp_site_list_add(mp_site_list *list, int64_t pool_id, int64_t stack_id)
{
    mp_site_list_add_from(list, &list->source, pool_id, stack_id);
}

void mp_site_list_add_from(mp_site_list *list, const struct mp_site_source *source, int64_t pool_id,
                           int64_t stack_id)
{
    mp_statement *site = source->site_query;
    sqlite3_reset(site);
    sqlite3_bind_int64(site, 1, pool_id);
    sqlite3_bind_int64(site, 2, stack_id);
    mp_sql_next(site, list->error);
    if (list->format != MP_FORMAT_TABLE) {
        for (int column = !list->has_pool; column < sqlite3_column_count(site); column++)
            mp_rows_column(list->rows, site, column);
        return;
    }
    if (list->has_pool)
        mp_rows_column(list->rows, site, 0);
    const GPtrArray *frames = source->stacks ? mp_stacks_frames(source->stacks, stack_id, list->error) : NULL;
    if (!frames || frames->len == 0)
        mp_rows_text(list->rows, "[no stack]");
    else if (list->style == MP_STACK_ONE_LINE)
        write_on_one_line(list, frames);
    else
        write_frame_by_frame(list, frames);
}

void mp_site_list_end(mp_site_list *list)
{
    mp_rows_end(list->rows);
    mp_site_source_close(&list->source);
    g_free(list);
}

void mp_say_omitted(const struct mp_invocation *call, int64_t count, const char *noun)
{
    int64_t omitted = count - call->limit;
    if (call->format == MP_FORMAT_TABLE && call->stack_style != MP_STACK_ONE_LINE && omitted > 0)
        mp_say(MP_STYLE_FAINT, "and %s more %s%s (-n 0 prints all)", mp_count(omitted).text, noun,
               mp_plural(omitted));
}
