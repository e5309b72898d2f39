#include "core/symbolize/symbolize.h"

#include <glib/gstdio.h>

#include "core/store/expand.h"
#include "core/store/format2.h"
#include "core/store/schema/capture.h"
#include "core/store/schema/stacks.h"
#include "core/store/store.h"
#include "core/symbolize/holder_names.h"
#include "core/symbolize/recount.h"
#include "core/symbols/wrappers.h"

extern const char mp_keep_levels_sql[], mp_take_names_sql[];

static char *read_text(struct mp_statements *capture, const char *sql)
{
    sqlite3_stmt *row = mp_statements_bind(capture, sql, NULL, 0);
    char *text = mp_statements_step(capture, row) ? mp_copy_text(row, 0) : NULL;
    sqlite3_reset(row);
    return text;
}

static void write_unused_rules(struct mp_store *store, const struct mp_pool_rules *pool_rules)
{
    g_auto(GStrv) rules = mp_pool_rules_unmatched(pool_rules);
    for (char **rule = rules; *rule; rule++)
        MP_STORE(store, problem, .id = rule - rules + 1, .detail = *rule);
}

static void write_symbol_files(struct mp_store *store, const GPtrArray *modules)
{
    for (guint i = 0; i < modules->len; i++) {
        const struct mp_module_outcome *module = modules->pdata[i];
        g_auto(GStrv) paths = module->improved_count > 0 ? mp_module_paths(module->file.symbols) : NULL;
        for (char **path = paths; path && *path; path++)
            MP_STORE(store, symbol_file, .module_id = module->file.id, .path = *path);
    }
}

static void write_named(struct mp_symbolizing *work, struct mp_statements *capture, struct mp_events *events,
                        struct mp_resolver *resolver, const struct mp_pool_rules *pool_rules)
{
    work->folder = g_dir_make_tmp("memprof.XXXXXX", &capture->error);
    if (!work->folder)
        return;
    work->named_path = g_build_filename(work->folder, "named.db", NULL);
    struct mp_store *store = mp_store_create(&(struct mp_destination){.path = work->named_path},
                                             (struct mp_store_limits){0}, &capture->error);
    if (!store)
        return;
    mp_recount(capture, work->is_replayed ? events : NULL, resolver, store);
    write_unused_rules(store, pool_rules);
    write_symbol_files(store, work->modules);
    mp_holder_names_write_graphs(work->holder_names, capture, store);
    mp_store_finish(store, true);
    if (mp_store_failure(store))
        mp_statements_fail(capture, SQLITE_IOERR, mp_store_failure(store));
    mp_store_close(store);
}

bool mp_symbolize_prepare(struct mp_symbolizing *work, sqlite3 *db, struct mp_events *events,
                          const struct mp_symbol_search *search, GError **error)
{
    struct mp_statements capture;
    mp_statements_init(&capture, db);
    *work = (struct mp_symbolizing){
        .is_replayed = mp_statements_run_sql(&capture, "SELECT dropped_before_ns IS NULL FROM capture_info"),
        .has_callers = mp_statements_run_sql(&capture, "SELECT callers FROM capture_info")};
    if (mp_is_format_2(&capture))
        mp_statements_fail(&capture, SQLITE_MISMATCH,
                           "it has format 2, which keeps no raw stacks to name again; make a new recording");
    g_autofree char *skip = read_text(&capture, "SELECT skip FROM capture_info");
    g_autofree char *rules_text = read_text(&capture, "SELECT pool_rules FROM capture_info");
    struct mp_pool_rules *rules =
        capture.error ? NULL : mp_pool_rules_parse(rules_text, NULL, &capture.error);
    if (rules) {
        struct mp_new_names names = mp_new_names_find(&capture, search, mp_wrappers_new(skip), rules);
        work->modules = names.modules;
        for (guint i = 0; i < names.modules->len; i++)
            work->has_improved |= ((struct mp_module_outcome *)names.modules->pdata[i])->improved_count > 0;
        if (work->has_improved && !capture.error) {
            work->holder_names = mp_holder_names_find(&capture, names.modules, search);
            write_named(work, &capture, events, names.resolver, rules);
        }
    }
    return mp_statements_end(&capture, error);
}

bool mp_symbolize_commit(const struct mp_symbolizing *work, sqlite3 *db, GError **error)
{
    struct mp_statements statements;
    mp_statements_init(&statements, db);
    sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 1);
    sqlite3_stmt *attach = mp_statements_bind(&statements, "ATTACH ? AS named", NULL, 0);
    sqlite3_bind_text(attach, 1, work->named_path, -1, SQLITE_STATIC);
    mp_statements_run(&statements, attach);
    mp_statements_script(&statements, "BEGIN IMMEDIATE");
    mp_expand_packed_table(&statements, MP_PACKED_ACCOUNTS);
    mp_expand_packed_table(&statements, MP_PACKED_ADDRESSES);
    mp_expand_packed_table(&statements, MP_PACKED_SYMBOLS);
    if (!work->is_replayed)
        mp_statements_script(&statements, mp_keep_levels_sql);
    mp_statements_script(&statements, mp_take_names_sql);
    mp_holder_names_update(work->holder_names, &statements);
    mp_statements_script(&statements, "COMMIT");
    return mp_statements_end(&statements, error);
}

void mp_symbolize_clear(struct mp_symbolizing *work)
{
    if (work->folder) {
        g_remove(work->named_path);
        g_rmdir(work->folder);
    }
    g_clear_pointer(&work->holder_names, mp_holder_names_free);
    g_free(work->named_path);
    g_free(work->folder);
}
