#include "query/server/report.h"

#include "query/server/assets.h"
#include "query/server/routes.h"

/* Enough for a screen and a few steps of zoom. The file has two flame graphs for each measure. */
#define FLAME_BOXES "6000"

struct gathering {
    struct mp_http_request *request;
    json_t *answers;
    bool untracked;
};

/*
 * `question` is spelt exactly as the page will ask it. Going through the table of routes would link every
 * answer into bin/memprof, the disassembler's too.
 */
static void add_answer(const struct gathering *gathering, const char *question,
                       json_t *(*answer)(struct mp_http_request *request))
{
    struct mp_http_request *request = gathering->request;
    const char *query = strchr(question, '?');
    g_auto(GStrv) pairs = g_strsplit_set(query ? query + 1 : "", "&=", -1);
    g_autoptr(GHashTable) arguments = mp_arguments_new();
    for (char **pair = pairs; *pair; pair += 2)
        mp_arguments_add(arguments, pair[0], pair[1]);
    mp_arguments_add(arguments, "boxes", FLAME_BOXES);
    mp_arguments_add(arguments, "untracked", gathering->untracked ? "1" : NULL);
    request->arguments = arguments;
    if (!request->error)
        json_object_set_new(gathering->answers, question, answer(request));
    request->arguments = NULL;
}

static bool offers_metric(json_t *answers, const char *metric)
{
    const json_t *status = json_object_get(answers, "status");
    if (g_str_equal(metric, "cpu"))
        return mp_json_field(json_object_get(status, "capture"), "cpu_hz") > 0;
    return !g_str_equal(metric, "unfreed") || json_is_true(json_object_get(status, "unfreed_differs"));
}

static json_t *gather_answers(struct mp_http_request *request, bool untracked)
{
    static const char *const metrics[] = {"peak", "leaked", "live", "unfreed", "total", "count", "cpu"};
    struct gathering gathering = {request, json_object(), untracked};
    add_answer(&gathering, "status", mp_api_status);
    add_answer(&gathering, "overview", mp_api_overview);
    add_answer(&gathering, "memory", mp_api_memory);
    add_answer(&gathering, "rss", mp_api_rss);
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        if (!offers_metric(gathering.answers, metrics[i]))
            continue;
        g_autofree char *upright = g_strconcat("flame?metric=", metrics[i], NULL);
        g_autofree char *inverted = g_strconcat(upright, "&inverted=1", NULL);
        add_answer(&gathering, upright, mp_api_flame);
        add_answer(&gathering, inverted, mp_api_flame);
    }
    return gathering.answers;
}

/*
 * All the flame graphs have much the same functions, whose names are most of the file. They share one list.
 */
static void share_functions(json_t *answers, json_t *shared, GHashTable *indexes)
{
    const char *question;
    json_t *answer;
    json_object_foreach(answers, question, answer)
    {
        json_t *functions = json_object_get(answer, "frames");
        for (size_t i = 0; i < json_array_size(functions); i++) {
            char *key = json_dumps(json_array_get(functions, i), JSON_COMPACT);
            gpointer index;
            if (!g_hash_table_lookup_extended(indexes, key, NULL, &index)) {
                index = GSIZE_TO_POINTER(json_array_size(shared));
                json_array_append(shared, json_array_get(functions, i));
            }
            g_hash_table_insert(indexes, key, index);
            json_array_set_new(functions, i, json_integer((json_int_t)GPOINTER_TO_SIZE(index)));
        }
    }
}

/* The answers with `all` blocks and those with the `untracked` ones alone, as far as they are needed. */
static json_t *gather_content(struct mp_http_request *request, bool untracked)
{
    json_t *functions = json_array(), *content = json_pack("{s:o}", "functions", functions);
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    bool has_tracked = mp_capture_has_tracked(request->db, &request->error);
    for (int without = untracked; without <= (untracked || has_tracked); without++) {
        json_t *answers = gather_answers(request, without);
        share_functions(answers, functions, indexes);
        json_object_set_new(content, without ? "untracked" : "all", answers);
    }
    return content;
}

struct importer {
    json_t *imports;
    const char *folder;
};

static void add_module(json_t *imports, const char *path);

/* A module in a data: URL has no folder, so its imports go by bare names that the import map resolves. */
static gboolean rewrite_import(const GMatchInfo *match, GString *result, gpointer data)
{
    const struct importer *importer = data;
    g_autofree char *relative = g_match_info_fetch(match, 1);
    g_autofree char *rooted = g_canonicalize_filename(relative, importer->folder);
    g_string_append_printf(result, "from '%s'", rooted + 1);
    add_module(importer->imports, rooted + 1);
    return FALSE;
}

static void add_module(json_t *imports, const char *path)
{
    if (json_object_get(imports, path))
        return;
    json_object_set_new(imports, path, json_null());
    g_autofree char *rooted = g_strconcat("/", path, NULL);
    g_autofree char *folder = g_path_get_dirname(rooted);
    g_autoptr(GRegex) import = g_regex_new("from '(\\.[^']*\\.js)'", 0, 0, NULL);
    g_autofree char *code = g_regex_replace_eval(import, mp_asset_text("viewer", path), -1, 0, 0,
                                                 rewrite_import, &(struct importer){imports, folder}, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)code, strlen(code));
    json_object_set_new(imports, path,
                        json_pack("s+", "data:text/javascript;charset=utf-8;base64,", encoded));
}

/* Takes the value. With no < in it, no name from the program can end the element. */
static void write_script(FILE *out, const char *attributes, json_t *value)
{
    g_autofree char *dumped = json_dumps(value, JSON_COMPACT);
    g_auto(GStrv) pieces = g_strsplit(dumped, "<", -1);
    g_autofree char *text = g_strjoinv("\\u003c", pieces);
    fprintf(out, "<script %s>%s</script>\n", attributes, text);
    json_decref(value);
}

void mp_report_write(struct mp_capture *capture, bool untracked, FILE *out, GError **error)
{
    struct mp_http_request request = {.capture = capture, .db = mp_capture_db(capture), .is_report = true};
    json_t *answers = gather_content(&request, untracked);
    mp_request_finish(&request);
    if (request.error) {
        json_decref(answers);
        g_propagate_error(error, request.error);
        return;
    }
    json_t *imports = json_object();
    add_module(imports, "report.js");
    fprintf(out,
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
            "style-src 'unsafe-inline'; script-src 'unsafe-inline' data:\">\n"
            "<title>memprof</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>\n%s%s%s</style>\n",
            mp_asset_text("viewer", "styles/theme.css"), mp_asset_text("viewer", "styles/base.css"),
            mp_asset_text("viewer", "styles/views.css"));
    write_script(out, "type=\"application/json\" id=\"answers\"", answers);
    write_script(out, "type=\"importmap\"", json_pack("{s:o}", "imports", imports));
    fputs("<script type=\"module\">import 'report.js';</script>\n</head>\n"
          "<body><noscript>This memprof report needs JavaScript.</noscript></body>\n</html>\n",
          out);
}
