#include "query/analysis/module_list.h"

static void clear_module(void *data)
{
    struct mp_listed_module *module = data;
    g_free(module->path);
    g_free(module->build_id);
}

GArray *mp_module_list_read(sqlite3 *db, GError **error)
{
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct mp_listed_module));
    g_array_set_clear_func(modules, clear_module);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error, "SELECT id, path, build_id FROM modules ORDER BY name GLOB '*.so*', id");
    while (mp_sql_next(row, error)) {
        struct mp_listed_module module = {sqlite3_column_int64(row, 0), g_strdup(mp_sql_text(row, 1)),
                                          g_strdup(mp_sql_text(row, 2))};
        g_array_append_val(modules, module);
    }
    return modules;
}

char *mp_module_list_build_id(sqlite3 *db, int64_t module_id, GError **error)
{
    return mp_sql_string(db, error, "SELECT nullif(build_id, '') FROM modules WHERE id = %lld",
                         (long long)module_id);
}

int64_t mp_module_list_find(sqlite3 *db, const char *name, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT id FROM modules WHERE path = %Q OR name GLOB %Q OR name GLOB %Q || '.*'",
                          name, name, name);
}
