#include "query/server/table.h"

enum { MOST_ROWS = 20000 };

struct sorting {
    const char *key;
    int sign;
};

static int compare_rows(const void *left, const void *right, void *data)
{
    const struct sorting *sorting = data;
    const json_t *a = json_object_get(*(json_t *const *)left, sorting->key);
    const json_t *b = json_object_get(*(json_t *const *)right, sorting->key);
    if (json_is_string(a) && json_is_string(b))
        return sorting->sign * g_ascii_strcasecmp(json_string_value(a), json_string_value(b));
    int order = MP_COMPARE(json_is_string(a), json_is_string(b));
    return sorting->sign * (order ? order : MP_COMPARE(json_number_value(a), json_number_value(b)));
}

static void finish_rows(struct mp_http_request *request, const struct mp_json_table *table,
                        const GPtrArray *rows)
{
    for (guint i = 0; table->finish_row && i < rows->len && !request->error; i++)
        table->finish_row(request, rows->pdata[i], table->data);
}

json_t *mp_table_json(struct mp_http_request *request, struct mp_json_table table, json_t *rows)
{
    g_autofree char *sort_name = g_strconcat("sort.", table.name, NULL);
    g_autofree char *rows_name = g_strconcat("rows.", table.name, NULL);
    const char *sort = mp_request_text(request, sort_name);
    g_autoptr(GPtrArray) ordered = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(rows); i++)
        g_ptr_array_add(ordered, json_array_get(rows, i));
    if (sort) {
        struct sorting sorting = {sort + (*sort == '-'), *sort == '-' ? -1 : 1};
        if (!json_object_get(json_array_get(rows, 0), sorting.key)) {
            finish_rows(request, &table, ordered);
            table.finish_row = NULL;
        }
        g_ptr_array_sort_with_data(ordered, compare_rows, &sorting);
    }
    int64_t wanted = mp_request_integer(request, rows_name, table.usual_rows, MOST_ROWS);
    g_ptr_array_set_size(ordered, (int)MIN(ordered->len, wanted));
    finish_rows(request, &table, ordered);
    json_t *shown = json_array();
    for (guint i = 0; i < ordered->len; i++)
        json_array_append(shown, ordered->pdata[i]);
    json_t *answer = json_pack("{s:o, s:I}", "rows", shown, "count", (json_int_t)json_array_size(rows));
    json_decref(rows);
    return answer;
}
