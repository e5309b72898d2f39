#include "query/analysis/fibers.h"

#include "query/analysis/ids.h"

static void clear_fiber(void *element)
{
    g_free(((struct mp_fiber_info *)element)->name);
}

GArray *mp_fibers_read(sqlite3 *db, GError **error)
{
    GArray *fibers = g_array_new(FALSE, FALSE, sizeof(struct mp_fiber_info));
    g_array_set_clear_func(fibers, clear_fiber);
    g_autoptr(mp_statement) row =
        mp_sql_prepare(db, error,
                       "SELECT f.id, process_id, pid, name, shared, depth FROM fibers f"
                       " LEFT JOIN processes p ON p.id = process_id ORDER BY f.id");
    while (mp_sql_next(row, error)) {
        struct mp_fiber_info fiber = {.id = sqlite3_column_int64(row, 0),
                                      .process_id = sqlite3_column_int64(row, 1),
                                      .pid = sqlite3_column_int64(row, 2),
                                      .name = g_strdup(mp_sql_text(row, 3)),
                                      .is_shared = sqlite3_column_int(row, 4),
                                      .depth = sqlite3_column_int(row, 5)};
        g_array_append_val(fibers, fiber);
    }
    return fibers;
}

const struct mp_fiber_info *mp_fiber_with_id(const GArray *fibers, int64_t id)
{
    return mp_row_with_id(fibers, id);
}
