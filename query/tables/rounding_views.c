#include "query/tables/rounding_views.h"

#include "core/store/estimate.h"
#include "core/store/format.h"
#include "query/tables/size_classes.h"

extern const char mp_rounding_sql[];

static const char *text_of(sqlite3_value *value)
{
    return (const char *)sqlite3_value_text(value);
}

/* usable_size(allocator, size), or with the address, entry point and pool of a recorded block. */
static void usable_size(sqlite3_context *context, int count, sqlite3_value **values)
{
    bool is_recorded = count > 2;
    int64_t size = mp_usable_size(mp_size_classes_of(text_of(values[0])), sqlite3_value_int64(values[1]),
                                  is_recorded ? (uint64_t)sqlite3_value_int64(values[2]) : 0,
                                  is_recorded && mp_may_be_aligned(text_of(values[3]), text_of(values[4])));
    if (size != MP_UNKNOWN_SIZE && sqlite3_value_numeric_type(values[1]) == SQLITE_INTEGER)
        sqlite3_result_int64(context, size);
}

/* sampled_count(sample_bytes, id, size) */
static void sampled_count(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    int64_t sample_bytes = sqlite3_value_int64(values[0]);
    uint64_t id = (uint64_t)sqlite3_value_int64(values[1]), size = (uint64_t)sqlite3_value_int64(values[2]);
    sqlite3_result_int64(
        context, sample_bytes > 0 ? (int64_t)mp_estimate_block((uint64_t)sample_bytes, id, size).count : 1);
}

void mp_rounding_views_register(struct mp_statements *statements)
{
    static const struct {
        const char *name;
        int count;
        void (*call)(sqlite3_context *, int, sqlite3_value **);
    } functions[] = {{"usable_size", 2, usable_size},
                     {"usable_size", 5, usable_size},
                     {"sampled_count", 3, sampled_count}};
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        sqlite3_create_function(statements->db, functions[i].name, functions[i].count,
                                SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, NULL,
                                functions[i].call, NULL, NULL);
    if (mp_statements_run_sql(statements, "PRAGMA application_id") == MP_APPLICATION_ID)
        mp_statements_script(statements, mp_rounding_sql);
}
