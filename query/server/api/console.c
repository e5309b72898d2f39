/* The SQL console: the user's own queries, and the schema and cookbook beside them. */
#include <string.h>

#include "query/analysis/catalog.h"
#include "query/server/assets.h"
#include "query/server/routes.h"
#include "query/text/rows.h"

enum { MOST_ROWS = 1000, MOST_CELLS = 50000 };

static json_t *cookbook(void)
{
    const char *text = mp_asset_text("docs", "cookbook.md");
    g_autoptr(GRegex) recipe = g_regex_new("^## ([^\\n]+)\\n(?:(?!^## ).)*?^```sql\\n(.*?)\\n```",
                                           G_REGEX_MULTILINE | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    json_t *recipes = json_array();
    for (g_regex_match(recipe, text ? text : "", 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *title = g_match_info_fetch(match, 1);
        g_autofree char *sql = g_match_info_fetch(match, 2);
        json_array_append_new(recipes, json_pack("{s:s, s:s}", "title", title, "sql", sql));
    }
    return recipes;
}

static json_t *column_names(mp_statement *statement)
{
    json_t *names = json_array();
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        json_array_append_new(names, mp_json_text(sqlite3_column_name(statement, i)));
    return names;
}

json_t *mp_api_schema(struct mp_http_request *request)
{
    json_t *tables = mp_json_rows(mp_catalog_select(request->db, &request->error), &request->error);
    for (size_t i = 0; i < json_array_size(tables); i++) {
        json_t *table = json_array_get(tables, i);
        g_autoptr(mp_statement) all =
            mp_catalog_columns(request->db, json_string_value(json_object_get(table, "name")));
        json_object_set_new(table, "columns", column_names(all));
    }
    return json_pack("{s:o, s:o}", "cookbook", cookbook(), "tables", tables);
}

/* NULL on failure. */
static mp_statement *prepare_query(struct mp_http_request *request)
{
    g_autoptr(mp_statement) query = NULL;
    const char *rest = mp_request_text(request, "q");
    while (rest && *rest && !request->error) {
        g_autoptr(mp_statement) next = NULL;
        if (sqlite3_prepare_v2(request->db, rest, -1, &next, &rest) != SQLITE_OK)
            mp_fail(&request->error, "%s", sqlite3_errmsg(request->db));
        else if (next && query)
            mp_fail(&request->error, "The console runs one statement at a time.");
        else if (next && (!sqlite3_stmt_readonly(next) || sqlite3_column_count(next) == 0))
            mp_fail(&request->error, "The console is read-only: it runs only queries.");
        else if (next)
            query = g_steal_pointer(&next);
    }
    if (!query)
        mp_fail(&request->error, "Type a query.");
    return request->error ? NULL : g_steal_pointer(&query);
}

json_t *mp_api_sql(struct mp_http_request *request)
{
    g_autoptr(mp_statement) query = prepare_query(request);
    if (!query)
        return NULL;
    int columns = sqlite3_column_count(query), result;
    size_t most_rows = MIN(MOST_ROWS, MOST_CELLS / columns);
    json_t *rows = json_array();
    while ((result = sqlite3_step(query)) == SQLITE_ROW && json_array_size(rows) < most_rows) {
        json_t *row = json_array();
        for (int i = 0; i < columns; i++)
            json_array_append_new(row, mp_json_column(query, i));
        json_array_append_new(rows, row);
    }
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        mp_fail(&request->error, "%s", sqlite3_errmsg(request->db));
    g_autofree char *notice = mp_capture_take_notice(request->capture);
    return json_pack("{s:o, s:o, s:b, s:o?}", "columns", column_names(query), "rows", rows, "more",
                     result == SQLITE_ROW, "notice", mp_json_text(notice));
}

struct mp_csv {
    struct mp_http_request *request;
    mp_statement *query;
    struct mp_rows *rows; /* NULL after the last one */
    FILE *out;            /* appends to `pending` */
    GString *pending;
    size_t sent_bytes; /* of `pending` */
};

static ssize_t append_pending(void *pending, const char *bytes, size_t length)
{
    g_string_append_len(pending, bytes, (gssize)length);
    return (ssize_t)length;
}

struct mp_csv *mp_csv_begin(struct mp_http_request *request)
{
    mp_statement *query = prepare_query(request);
    if (!query)
        return NULL;
    g_autofree const char **names = g_new0(const char *, sqlite3_column_count(query) + 1);
    for (int i = 0; i < sqlite3_column_count(query); i++)
        names[i] = sqlite3_column_name(query, i);
    struct mp_csv *csv = g_new(struct mp_csv, 1);
    *csv = (struct mp_csv){.request = request, .query = query, .pending = g_string_new(NULL)};
    csv->out = fopencookie(csv->pending, "w", (cookie_io_functions_t){.write = append_pending});
    csv->rows = mp_rows_begin(csv->out, MP_FORMAT_CSV, names);
    return csv;
}

static void end_rows(struct mp_csv *csv)
{
    mp_rows_end(g_steal_pointer(&csv->rows));
    if (mp_request_texts(csv->request, "verdict")) {
        g_autoptr(GError) error = g_steal_pointer(&csv->request->error);
        fprintf(csv->out, "%c%.1000s", '\0', error ? error->message : "");
    }
    fflush(csv->out);
}

size_t mp_csv_read(struct mp_csv *csv, char *buffer, size_t size)
{
    if (csv->sent_bytes == csv->pending->len) {
        g_string_truncate(csv->pending, 0);
        csv->sent_bytes = 0;
    }
    while (csv->rows && csv->pending->len == 0) {
        if (mp_sql_next(csv->query, &csv->request->error)) {
            for (int i = 0; i < sqlite3_column_count(csv->query); i++)
                mp_rows_column(csv->rows, csv->query, i);
        } else {
            end_rows(csv);
        }
    }
    size_t length = MIN(size, csv->pending->len - csv->sent_bytes);
    memcpy(buffer, csv->pending->str + csv->sent_bytes, length);
    csv->sent_bytes += length;
    return length;
}

void mp_csv_end(struct mp_csv *csv)
{
    if (csv->rows)
        mp_rows_end(csv->rows);
    fclose(csv->out);
    g_string_free(csv->pending, TRUE);
    sqlite3_finalize(csv->query);
    g_free(csv);
}
