/*
 * made_up_rows CAPTURE MODEL SEED
 *
 * Writes and rewrites random rows of the packed tables, with awkward values and in many commits. The database
 * MODEL, a copy of the empty capture, gets the same rows as plain ones.
 */
#include "core/store/built_in.h"
#include "core/store/insertion.h"
#include "core/store/packed_table.h"
#include "core/store/schema/heap.h"
#include "core/store/store.h"

enum { COMMITS = 50 };

static int64_t any_number(GRand *chance)
{
    static const int64_t awkward[] = {0, 0, 0, 1, -1, 127, 128, INT64_MAX, INT64_MIN};
    if (g_rand_boolean(chance))
        return awkward[g_rand_int(chance) % G_N_ELEMENTS(awkward)];
    uint64_t high = g_rand_int(chance), bits = high << 32 | g_rand_int(chance);
    return (int64_t)(bits >> g_rand_int(chance) % 64);
}

static void write_row(struct mp_store *store, struct mp_statements *model, const struct mp_record_type *type,
                      uint32_t id, GRand *chance)
{
    static const char *const texts[] = {NULL, "", "malloc", "_Znwm", "it's"};
    int64_t record[MP_PART_COLUMNS] = {id};
    sqlite3_stmt *insert = MP_BIND(model, type->sql, id);
    for (size_t i = 1; i < type->field_count; i++) {
        bool is_text = type->fields[i].type == MP_FIELD_TEXT;
        union mp_field_value value = {.integer = any_number(chance)};
        if (is_text)
            value.text = texts[g_rand_int(chance) % G_N_ELEMENTS(texts)];
        record[i] = value.integer;
        mp_bind_field(insert, (int)i + 1, type->fields[i].type, value);
    }
    mp_statements_run(model, insert);
    mp_store_record(store, type + MP_PACKED_SOURCES, record);
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 4);
    g_autoptr(GRand) chance = g_rand_new_with_seed((guint32)g_ascii_strtoull(argv[3], NULL, 10));
    g_autoptr(GError) error = NULL;
    struct mp_store *store =
        mp_store_create(&(struct mp_destination){.path = argv[1]}, (struct mp_store_limits){0}, &error);
    g_assert_no_error(error);
    g_file_set_contents(argv[2], mp_empty_db, (gssize)mp_empty_db_bytes, NULL);
    sqlite3 *db;
    sqlite3_open(argv[2], &db);
    struct mp_statements model;
    mp_statements_init(&model, db);
    mp_statements_script(&model, "PRAGMA synchronous = OFF; BEGIN");

    /* For the model, and then for the store. */
    struct mp_record_type types[2 * MP_PACKED_SOURCES];
    for (int source = 0; source < MP_PACKED_SOURCES; source++) {
        const struct mp_packed_table *table = &mp_packed_tables[source];
        size_t count = table->layout.column_count;
        types[source] = types[MP_PACKED_SOURCES + source] =
            (struct mp_record_type){table->plain_name, NULL, table->fields, count, count * sizeof(int64_t)};
        types[source].sql = mp_insertion("REPLACE", table->plain_name, table->fields, count, 1);
    }

    uint32_t last_ids[MP_PACKED_SOURCES] = {0};
    for (int commit = 1; commit <= COMMITS; commit++) {
        for (int source = 0; source < MP_PACKED_SOURCES; source++) {
            uint32_t *last_id = &last_ids[source], ids = mp_packed_tables[source].chunk_ids;
            if (commit == COMMITS - 5)
                *last_id += 3 * ids;
            for (uint32_t count = 1 + g_rand_int(chance) % (ids / 16); count > 0; count--)
                write_row(store, &model, &types[source], *last_id += 1 + (count % 97 == 0), chance);
            write_row(store, &model, &types[source], g_rand_int_range(chance, 1, (int)*last_id + 1), chance);
            write_row(store, &model, &types[source], g_rand_int_range(chance, 1, (int)MIN(*last_id, ids) + 1),
                      chance);
        }
        /* Some of these accounts come later. */
        MP_STORE(store, peak, .pool_id = commit,
                 .account_id = 1 + g_rand_int(chance) % (last_ids[MP_PACKED_ACCOUNTS] + 500));
        mp_store_commit(store);
    }
    mp_store_wait(store);
    g_assert_null(mp_store_failure(store));
    mp_store_close(store);
    mp_statements_script(&model, "COMMIT");
    g_assert_no_error(model.error);
    mp_statements_clear(&model);
    return sqlite3_close(db);
}
