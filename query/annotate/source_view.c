#include <string.h>

#include "core/symbols/globs.h"
#include "query/annotate/annotation.h"
#include "query/annotate/highlight.h"
#include "query/text/error.h"

/* Lines around those with code, and the longest stretch without code that still counts as the function's. */
enum { LINES_BEFORE = 3, LINES_AFTER = 1, MAX_GAP = 60, MAX_GAP_AMONG_INLINED = 8 };

/* Its own file comes first: that of the first instruction of a copy that is not inlined. */
static GPtrArray *list_files(const struct mp_annotation *annotation)
{
    GPtrArray *paths = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (int own_code = 1; own_code >= 0; own_code--) {
        for (guint i = 0; i < annotation->code->instructions->len; i++) {
            const struct mp_instruction *instruction = mp_instruction_at(annotation->code, i);
            if (instruction->file && own_code == !instruction->inlined &&
                g_hash_table_add(seen, (char *)instruction->file))
                g_ptr_array_add(paths, (char *)instruction->file);
        }
    }
    g_autoptr(GList) charged =
        g_list_sort(g_hash_table_get_keys(annotation->costs->files), (GCompareFunc)strcmp);
    for (GList *path = charged; path; path = path->next) {
        if (g_hash_table_add(seen, path->data))
            g_ptr_array_add(paths, path->data);
    }
    return paths;
}

static const char *choose_file(const GPtrArray *paths, const char *wanted, GError **error)
{
    if (!wanted || !*wanted)
        return paths->len > 0 ? paths->pdata[0] : NULL;
    g_autoptr(GPatternSpec) glob = mp_glob_new(wanted);
    g_autoptr(GString) known = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++) {
        if (mp_glob_matches_path(glob, paths->pdata[i]))
            return paths->pdata[i];
        g_string_append_printf(known, "%s%s", i ? ", " : "; it is in ", (char *)paths->pdata[i]);
    }
    mp_fail(error, "the function has no code in '%s'%s", wanted, known->str);
    return NULL;
}

static int compare_numbers(const void *left, const void *right)
{
    return (GPOINTER_TO_SIZE(left) > GPOINTER_TO_SIZE(right)) -
           (GPOINTER_TO_SIZE(left) < GPOINTER_TO_SIZE(right));
}

/* Reads a text forwards, a line at a time. */
struct reader {
    const char *at, *end;
    int64_t next_number;
    bool in_comment;
};

/* Adds `text` and `spans` to a line's object. False past the end. */
static bool read_line(struct reader *reader, int64_t number, json_t *line)
{
    while (reader->at < reader->end && reader->next_number <= number) {
        const char *newline = memchr(reader->at, '\n', reader->end - reader->at);
        const char *stop = newline ? newline : reader->end;
        g_autofree char *valid = g_strchomp(g_utf8_make_valid(reader->at, stop - reader->at));
        const char *text = g_str_has_prefix(valid, "\uFEFF") ? g_utf8_next_char(valid) : valid;
        reader->at = newline ? newline + 1 : reader->end;
        json_t *spans = reader->next_number++ == number ? json_array() : NULL;
        mp_highlight_line(text, &reader->in_comment, spans);
        if (spans) {
            json_object_set_new(line, "text", json_string(text));
            json_object_set_new(line, "spans", spans);
            return true;
        }
    }
    return false;
}

/* `code_lines` is the set of those that have instructions or a cost. Without `text`, only they are listed. */
static json_t *lines_json(const struct mp_annotation *annotation, GHashTable *code_lines,
                          const struct mp_file_cost *file, GBytes *text)
{
    gsize size = 0;
    const char *bytes = text ? g_bytes_get_data(text, &size) : NULL;
    struct reader reader = {bytes, bytes ? bytes + size : NULL, 1, false};
    int max_gap = annotation->request->inlined_own_lines ? MAX_GAP_AMONG_INLINED : MAX_GAP;
    json_t *lines = json_array();
    g_autoptr(GList) numbers = g_list_sort(g_hash_table_get_keys(code_lines), compare_numbers);
    int64_t next = 0;
    for (GList *each = numbers; each; each = each->next) {
        int64_t anchor = GPOINTER_TO_UINT(each->data);
        int64_t gap = each->next ? GPOINTER_TO_UINT(each->next->data) - anchor - 1 : INT64_MAX;
        int64_t last = anchor == 0 ? 0 : anchor + (gap <= max_gap ? gap : LINES_AFTER);
        for (next = MAX(next, anchor - LINES_BEFORE); next <= last; next++) {
            json_t *cost = mp_cost_json(
                annotation->costs, file ? g_hash_table_lookup(file->lines, GSIZE_TO_POINTER(next)) : NULL);
            json_auto_t *line =
                json_pack("{sI sb so*}", "line", (json_int_t)next, "has_code", next == anchor, "cost", cost);
            if (read_line(&reader, next, line) || next == anchor)
                json_array_append(lines, line);
        }
    }
    return lines;
}

/* Whether the module's own lines put a recorded stack frame in that file. It needs no code for that. */
static bool has_frame_in(const mp_subject *subject, const char *path)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, TRUE, sizeof(struct mp_source_frame));
    GHashTableIter each;
    g_hash_table_iter_init(&each, subject->frame_addresses);
    for (void *address; subject->binary->module && g_hash_table_iter_next(&each, NULL, &address);)
        mp_module_resolve(subject->binary->module, GPOINTER_TO_SIZE(address), frames);
    for (guint i = 0; i < frames->len; i++) {
        if (g_strcmp0(g_array_index(frames, struct mp_source_frame, i).file, path) == 0)
            return true;
    }
    return false;
}

static json_t *source_json(const struct mp_annotation *annotation, const char *path)
{
    const mp_binary *binary = annotation->subject->binary;
    g_autoptr(GHashTable) code_lines = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < annotation->code->instructions->len; i++) {
        const struct mp_instruction *instruction = mp_instruction_at(annotation->code, i);
        if (instruction->line > 0 && g_strcmp0(instruction->file, path) == 0)
            g_hash_table_add(code_lines, GINT_TO_POINTER(instruction->line));
    }
    bool vouched =
        !binary->embedded && (g_hash_table_size(code_lines) > 0 || has_frame_in(annotation->subject, path));
    const struct mp_file_cost *file = g_hash_table_lookup(annotation->costs->files, path);
    g_autoptr(GList) charged = file ? g_hash_table_get_keys(file->lines) : NULL;
    for (GList *line = charged; line; line = line->next)
        g_hash_table_add(code_lines, line->data);

    struct mp_source_text source = {0};
    g_autoptr(GError) absence = NULL;
    const char *origin = NULL;
    if (mp_source_text_open(annotation->db, path, vouched, annotation->request->path_maps, &source, &absence))
        origin = source.embedded ? "embedded" : "disk";
    else
        mp_annotation_notice(
            annotation,
            g_strdup_printf("No source is shown from %s: %s. If it has moved, give --map OLD=NEW.", path,
                            absence->message));
    g_autoptr(GBytes) text = source.text;
    bool stale = text && source.modified_ns > binary->modified_ns;
    if (stale)
        mp_annotation_notice(
            annotation, g_strdup_printf("%s is newer than the binary, so its lines may not match.", path));
    return json_pack("{so ss* sb so}", "path", mp_json_text(path), "origin", origin, "stale", stale, "lines",
                     lines_json(annotation, code_lines, file, text));
}

bool mp_source_view_add(const struct mp_annotation *annotation, GError **error)
{
    g_autoptr(GPtrArray) paths = list_files(annotation);
    json_t *files = json_array();
    json_object_set_new(annotation->result, "files", files);
    for (guint i = 0; i < paths->len; i++) {
        const struct mp_file_cost *file = g_hash_table_lookup(annotation->costs->files, paths->pdata[i]);
        json_array_append_new(files, json_pack("{so so*}", "path", mp_json_text(paths->pdata[i]), "cost",
                                               mp_cost_json(annotation->costs, file ? &file->cost : NULL)));
    }
    const char *path = choose_file(paths, annotation->request->file, error);
    if (path)
        json_object_set_new(annotation->result, "source", source_json(annotation, path));
    else if (annotation->subject->binary->module)
        mp_annotation_notice(annotation, g_strdup("The function has no line information; build it with -g."));
    return !*error;
}
