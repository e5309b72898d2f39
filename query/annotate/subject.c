#include "query/annotate/subject.h"

#include <inttypes.h>
#include <string.h>

#include "core/symbols/globs.h"
#include "core/symbols/mangling.h"
#include "query/text/error.h"

enum { MAX_LISTED = 12 };

enum fit { NO_FIT, WITHOUT_SCOPE, BY_SPELLING, EXACT };

/* Keeps the names that fit best so far. */
struct search {
    const char *wanted;
    GPatternSpec *glob, *scoped_glob;
    enum fit fit;
    GHashTable *modules_by_name; /* the first module in which each was seen */
};

static void consider(struct search *search, const char *name, int64_t module_id)
{
    struct mp_spellings spellings = mp_spellings_of(name);
    enum fit fit = NO_FIT;
    if (strcmp(name, search->wanted) == 0)
        fit = EXACT;
    else if (mp_glob_matches_function(search->glob, &spellings))
        fit = BY_SPELLING;
    else if (mp_glob_matches_function(search->scoped_glob, &spellings))
        fit = WITHOUT_SCOPE;
    mp_spellings_clear(&spellings);
    if (fit == NO_FIT || fit < search->fit)
        return;
    if (fit > search->fit)
        g_hash_table_remove_all(search->modules_by_name);
    search->fit = fit;
    if (!g_hash_table_contains(search->modules_by_name, name))
        g_hash_table_insert(search->modules_by_name, g_strdup(name), GSIZE_TO_POINTER(module_id));
}

/* `file`, unless NULL, is the base name of a source file that the function must be in. */
static void search_stacks(struct search *search, sqlite3 *db, int64_t module_id, const char *file,
                          GError **error)
{
    g_autoptr(mp_statement) rows =
        mp_sql_prepare(db, error,
                       "SELECT function, module_id FROM locations WHERE module_id IS NOT NULL"
                       " AND %lld IN (0, module_id) AND (%Q IS NULL OR '/' || file LIKE '%%/' || %Q)"
                       " GROUP BY 1, 2 ORDER BY count(*) DESC",
                       module_id, file, file);
    while (mp_sql_next(rows, error))
        consider(search, mp_sql_text(rows, 0), sqlite3_column_int64(rows, 1));
}

/* The frame of the function that has that address, not of one inlined there. All zero if it is not known. */
static struct mp_source_frame own_frame_at(struct mp_module *module, uint64_t address)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(struct mp_source_frame));
    mp_module_resolve(module, address, frames);
    return frames->len ? g_array_index(frames, struct mp_source_frame, frames->len - 1)
                       : (struct mp_source_frame){0};
}

/* Whether a function begins at or before a line of a file, and has code at or after it. */
static bool spans_line(struct mp_module *module, const struct mp_function *body, const char *path, int line)
{
    struct mp_source_frame first = own_frame_at(module, body->start);
    g_autoptr(GPatternSpec) file = mp_glob_new(path);
    if (!first.file || first.line > line || !mp_glob_matches_path(file, first.file))
        return false;
    for (uint64_t address = body->start; address < body->end; address++) {
        struct mp_source_frame frame = own_frame_at(module, address);
        if (frame.line >= line && g_strcmp0(frame.file, first.file) == 0)
            return true;
    }
    return false;
}

/* With `by_line`, only among the functions that have the request's line. */
static void search_symbols(struct search *search, sqlite3 *db, const struct mp_annotate_request *request,
                           bool by_line, GError **error)
{
    g_autofree char *hint = mp_symbol_hint(search->wanted);
    g_autoptr(mp_statement) rows = mp_sql_prepare(
        db, error, "SELECT id FROM modules WHERE %lld IN (0, id) ORDER BY name GLOB '*.so*', id",
        request->module_id);
    while (search->fit == NO_FIT && mp_sql_next(rows, error)) {
        g_autoptr(mp_binary) binary =
            mp_binary_open(db, sqlite3_column_int64(rows, 0), request->path_maps, error);
        g_autoptr(GArray) functions =
            binary && binary->module ? mp_module_functions(binary->module, hint) : NULL;
        for (guint i = 0; functions && i < functions->len; i++) {
            const struct mp_function *body = &g_array_index(functions, struct mp_function, i);
            if (!by_line || spans_line(binary->module, body, request->defined_in, request->line))
                consider(search, body->name, binary->module_id);
        }
    }
}

static void search_for(struct search *search, const char *wanted)
{
    g_autofree char *scoped = g_strconcat("*::", wanted, NULL);
    g_clear_pointer(&search->glob, g_pattern_spec_free);
    g_clear_pointer(&search->scoped_glob, g_pattern_spec_free);
    search->wanted = wanted;
    search->glob = mp_glob_new(wanted);
    search->scoped_glob = mp_glob_new(scoped);
}

static void search_zones(struct search *search, sqlite3 *db, const struct mp_annotate_request *request,
                         GError **error)
{
    g_autoptr(mp_statement) zone = mp_sql_prepare(
        db, error, "SELECT function, file FROM zone_places WHERE %Q IN (name, path) AND function <> ''",
        request->function);
    if (!mp_sql_next(zone, error))
        return;
    g_autofree char *file = g_path_get_basename(mp_sql_text(zone, 1));
    search_for(search, mp_sql_text(zone, 0));
    search_stacks(search, db, request->module_id, file, error);
    search_symbols(search, db, request, false, error);
    search_for(search, request->function);
}

static void report_ambiguity(const struct search *search, GError **error)
{
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(search->modules_by_name), (GCompareFunc)strcmp);
    g_autoptr(GString) list = g_string_new(NULL);
    int listed = 0;
    for (GList *name = names; name && listed <= MAX_LISTED; name = name->next, listed++)
        g_string_append_printf(list, "%s%s", listed ? "; " : "",
                               listed < MAX_LISTED ? (char *)name->data : "...");
    mp_fail(error, "'%s' fits %u functions: %s", search->wanted, g_list_length(names), list->str);
}

static char *find_name(sqlite3 *db, const struct mp_annotate_request *request, int64_t *module_id,
                       GError **error)
{
    struct search search = {.modules_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    search_for(&search, request->function);
    /* A zone knows its function only as `update`, which many classes may have. Its place tells which. */
    if (request->defined_in && !request->module_id) {
        g_autofree char *file = g_path_get_basename(request->defined_in);
        if (request->line)
            search_symbols(&search, db, request, true, error);
        if (search.fit == NO_FIT)
            search_stacks(&search, db, 0, file, error);
    }
    if (search.fit == NO_FIT)
        search_stacks(&search, db, request->module_id, NULL, error);
    if (search.fit == NO_FIT)
        search_zones(&search, db, request, error);
    search_symbols(&search, db, request, false, error);

    char *name = NULL;
    if (search.fit == NO_FIT) {
        mp_fail(error, "no function or zone named '%s' is in the capture or its binaries", request->function);
    } else if (g_hash_table_size(search.modules_by_name) > 1) {
        report_ambiguity(&search, error);
    } else {
        g_autoptr(GList) names = g_hash_table_get_keys(search.modules_by_name);
        name = g_strdup(names->data);
        *module_id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(search.modules_by_name, name));
    }
    g_hash_table_unref(search.modules_by_name);
    g_pattern_spec_free(search.glob);
    g_pattern_spec_free(search.scoped_glob);
    return name;
}

static int compare_bodies(const void *left, const void *right)
{
    uint64_t first = ((const struct mp_function *)left)->start;
    uint64_t second = ((const struct mp_function *)right)->start;
    return (first > second) - (first < second);
}

/* A copy of a function with the subject's name, or a frame of one in the capture. */
struct occurrence {
    struct mp_function body; /* which it lies in; all zero if that is not known */
    int64_t location_id;     /* 0 for a copy */
    uint64_t address;
    const char *file, *home; /* interned; "" without line information */
};

static const char *home_of(struct mp_module *module, const struct mp_function *body)
{
    const char *file = own_frame_at(module, body->start).file;
    return g_intern_string(file ? file : "");
}

static void add_copy(GArray *occurrences, struct mp_module *module, const struct mp_function *body)
{
    const char *home = home_of(module, body);
    g_array_append_vals(occurrences, &(struct occurrence){*body, 0, body->start, home, home}, 1);
}

static void add_frames(GArray *occurrences, const mp_subject *subject, sqlite3 *db, GError **error)
{
    struct mp_module *module = subject->binary->module;
    g_autoptr(mp_statement) frames = mp_sql_prepare(
        db, error,
        "SELECT id, address, file, inlined FROM locations WHERE module_id = %lld AND function = %Q",
        subject->binary->module_id, subject->name);
    while (mp_sql_next(frames, error)) {
        struct occurrence frame = {.location_id = sqlite3_column_int64(frames, 0),
                                   .address = sqlite3_column_int64(frames, 1),
                                   .file = g_intern_string(mp_sql_text(frames, 2))};
        bool has_body = module && mp_module_function_at(module, frame.address, &frame.body);
        /* A function may include lines of other files, so its own code goes by where it begins. */
        frame.home = has_body && !sqlite3_column_int(frames, 3) ? home_of(module, &frame.body) : frame.file;
        g_array_append_val(occurrences, frame);
    }
}

/* If there is a `known_address`, the copy that holds it comes first. */
static GArray *find_occurrences(const mp_subject *subject, sqlite3 *db, uint64_t known_address,
                                GError **error)
{
    GArray *occurrences = g_array_new(FALSE, FALSE, sizeof(struct occurrence));
    struct mp_module *module = subject->binary->module;
    struct mp_function body;
    if (known_address && mp_module_function_at(module, known_address, &body))
        add_copy(occurrences, module, &body);
    add_frames(occurrences, subject, db, error);
    g_autofree char *hint = mp_symbol_hint(subject->name);
    g_autoptr(GArray) symbols = module ? mp_module_functions(module, hint) : NULL;
    for (guint i = 0; symbols && i < symbols->len; i++) {
        if (strcmp(g_array_index(symbols, struct mp_function, i).name, subject->name) == 0)
            add_copy(occurrences, module, &g_array_index(symbols, struct mp_function, i));
    }
    return occurrences;
}

static void choose_home(mp_subject *subject, const GArray *occurrences, bool is_first, const char *file)
{
    g_autoptr(GPatternSpec) glob = file ? mp_glob_new(file) : NULL;
    for (guint i = 0; i < occurrences->len; i++) {
        const struct occurrence *each = &g_array_index(occurrences, struct occurrence, i);
        if (*each->home && !g_ptr_array_find(subject->homes, each->home, NULL))
            g_ptr_array_add(subject->homes, (char *)each->home);
        if (!subject->home && (is_first || (glob && mp_glob_matches_path(glob, each->file))))
            subject->home = each->home;
    }
}

static void take_occurrences(mp_subject *subject, const GArray *occurrences)
{
    g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < occurrences->len; i++) {
        const struct occurrence *each = &g_array_index(occurrences, struct occurrence, i);
        if (subject->home && each->home != subject->home)
            continue;
        /* Without lines, only its address tells the copy that was asked for from a namesake. */
        if (subject->home && !*subject->home &&
            each->body.start != g_array_index(occurrences, struct occurrence, 0).body.start)
            continue;
        if (each->location_id)
            g_hash_table_insert(subject->frame_addresses, GSIZE_TO_POINTER(each->location_id),
                                GSIZE_TO_POINTER(each->address));
        if (each->body.end && g_hash_table_add(starts, GSIZE_TO_POINTER(each->body.start))) {
            g_array_append_val(subject->bodies, each->body);
            subject->unnamed = !each->body.name && (!each->location_id || !*each->file);
        }
    }
    g_array_sort(subject->bodies, compare_bodies);
}

static char *name_at(const mp_binary *binary, uint64_t address, GError **error)
{
    struct mp_function function;
    if (!binary->module) {
        mp_fail(error, "%s", binary->absence);
        return NULL;
    }
    if (!mp_module_function_at(binary->module, address, &function)) {
        mp_fail(error, "%s has no function at 0x%" PRIx64, binary->path, address);
        return NULL;
    }
    g_autofree char *file = g_path_get_basename(binary->path);
    return function.name ? g_strdup(function.name) : g_strdup_printf("%s+0x%" PRIx64, file, function.start);
}

/* Stripped code has its frames by address, whatever they are called. */
static void add_unnamed_frames(mp_subject *subject, sqlite3 *db, GError **error)
{
    struct mp_function range = g_array_index(subject->bodies, struct mp_function, 0);
    g_autoptr(mp_statement) frames = mp_sql_prepare(
        db, error,
        "SELECT id, address FROM locations WHERE module_id = %lld AND address >= %lld AND address < %lld",
        subject->binary->module_id, range.start, range.end);
    while (mp_sql_next(frames, error))
        g_hash_table_insert(subject->frame_addresses, GSIZE_TO_POINTER(sqlite3_column_int64(frames, 0)),
                            GSIZE_TO_POINTER(sqlite3_column_int64(frames, 1)));
}

static void find_other_modules(mp_subject *subject, sqlite3 *db, GError **error)
{
    subject->other_modules = mp_sql_string(db, error,
                                           "SELECT group_concat(path, ', ') FROM modules WHERE id <> %lld"
                                           " AND id IN (SELECT module_id FROM locations WHERE function = %Q)",
                                           subject->binary->module_id, subject->name);
}

mp_subject *mp_subject_find(sqlite3 *db, const struct mp_annotate_request *request, GError **error)
{
    g_autoptr(mp_subject) subject = g_new0(mp_subject, 1);
    subject->bodies = g_array_new(FALSE, FALSE, sizeof(struct mp_function));
    subject->frame_addresses = g_hash_table_new(NULL, NULL);
    subject->homes = g_ptr_array_new();
    int64_t module_id = request->module_id;
    if (request->function && *request->function)
        subject->name = find_name(db, request, &module_id, error);
    else if (!module_id)
        mp_fail(error, "no function was named");
    if (*error)
        return NULL;
    subject->binary = mp_binary_open(db, module_id, request->path_maps, error);
    uint64_t address = subject->name ? 0 : request->address;
    if (subject->binary && !subject->name)
        subject->name = name_at(subject->binary, address, error);
    if (*error || !subject->binary || !subject->name)
        return NULL;
    g_autoptr(GArray) occurrences = find_occurrences(subject, db, address, error);
    const char *file = request->defined_in ? request->defined_in : request->file;
    choose_home(subject, occurrences, address != 0, file && *file ? file : NULL);
    take_occurrences(subject, occurrences);
    if (subject->unnamed)
        add_unnamed_frames(subject, db, error);
    find_other_modules(subject, db, error);
    return *error ? NULL : g_steal_pointer(&subject);
}

void mp_subject_free(mp_subject *subject)
{
    g_free(subject->name);
    mp_binary_free(subject->binary);
    g_array_unref(subject->bodies);
    g_hash_table_unref(subject->frame_addresses);
    g_ptr_array_unref(subject->homes);
    g_free(subject->other_modules);
    g_free(subject);
}
