#include "query/server/request.h"

#include <string.h>

#include "query/analysis/capture_facts.h"
#include "query/analysis/identities.h"
#include "query/analysis/ids.h"
#include "query/analysis/processes.h"

enum { USUAL_PIXELS = 2000, MOST_PIXELS = 16384, MOST_OWNERS = 512 };

void mp_request_finish(struct mp_http_request *request)
{
    g_clear_pointer(&request->site_names, mp_site_names_free);
    g_clear_pointer(&request->stacks, mp_stacks_free);
}

GHashTable *mp_arguments_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
}

void mp_arguments_add(GHashTable *arguments, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    GPtrArray *values = g_hash_table_lookup(arguments, name);
    if (!values) {
        values = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(values, NULL);
        g_hash_table_insert(arguments, g_strdup(name), values);
    }
    g_ptr_array_insert(values, (int)values->len - 1, g_strdup(value));
}

const char *const *mp_request_texts(const struct mp_http_request *request, const char *name)
{
    GPtrArray *values = g_hash_table_lookup(request->arguments, name);
    return values ? (const char *const *)values->pdata : NULL;
}

const char *mp_request_text(struct mp_http_request *request, const char *name)
{
    const char *const *values = mp_request_texts(request, name);
    if (values && values[1])
        mp_fail(&request->error, "'%s' can be given only once", name);
    return values ? values[0] : NULL;
}

const char *mp_request_required(struct mp_http_request *request, const char *name)
{
    const char *text = mp_request_text(request, name);
    if (!text)
        mp_fail(&request->error, "the request lacks '%s'", name);
    return text ? text : "";
}

static int64_t parse_integer(struct mp_http_request *request, const char *name, const char *text)
{
    bool hexadecimal = g_str_has_prefix(text, "0x");
    gint64 value = 0;
    if (!g_ascii_string_to_signed(text + (hexadecimal ? 2 : 0), hexadecimal ? 16 : 10, INT64_MIN, INT64_MAX,
                                  &value, NULL))
        mp_fail(&request->error, "'%s' must be a whole number, not '%s'", name, text);
    return value;
}

int64_t mp_request_integer(struct mp_http_request *request, const char *name, int64_t fallback, int64_t most)
{
    const char *text = mp_request_text(request, name);
    int64_t value = text ? parse_integer(request, name, text) : fallback;
    return CLAMP(value, 0, most);
}

int64_t mp_request_identity(struct mp_http_request *request, const char *name)
{
    const char *text = mp_request_text(request, name);
    g_autofree char *number = text ? g_strndup(text, strcspn(text, ":")) : NULL;
    return number ? parse_integer(request, name, number) : 0;
}

struct mp_viewport mp_request_viewport(struct mp_http_request *request)
{
    int64_t duration_ns = mp_capture_facts_read(request->db, &request->error).duration_ns;
    int64_t from_ns = mp_request_integer(request, "from", 0, MP_LATEST_NS);
    int64_t to_ns = mp_request_integer(request, "to", duration_ns, MP_LATEST_NS);
    int64_t pixels = mp_request_integer(request, "pixels", USUAL_PIXELS, MOST_PIXELS);
    int64_t pixel_ns = (to_ns - from_ns) / MAX(pixels, 1);
    return (struct mp_viewport){from_ns, MAX(from_ns, to_ns), MAX(pixel_ns, 1)};
}

GHashTable *mp_request_owners(struct mp_http_request *request)
{
    GHashTable *owners = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_auto(GStrv) words = g_strsplit(mp_request_required(request, "owners"), ",", -1);
    if (g_strv_length(words) > MOST_OWNERS)
        mp_fail(&request->error, "a request may name %d tracks at most", MOST_OWNERS);
    for (char **word = words; *word && !request->error; word++) {
        int64_t owner = parse_integer(request, "owners", *word);
        g_hash_table_add(owners, g_memdup2(&owner, sizeof owner));
    }
    return owners;
}

/* A pid would not do: it stays the same across exec. */
static void narrow_to_processes(struct mp_http_request *request, mp_scope *scope, const char *const *ids)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (; *ids; ids++)
        mp_sql_append(list, "%s%lld", list->len ? "," : "",
                      (long long)parse_integer(request, "process", *ids));
    g_autoptr(GArray) all = mp_processes_read(scope->db, NULL, &request->error);
    g_autoptr(GHashTable) chosen = mp_id_set_new(list->str);
    guint left_out = 0;
    for (guint i = 0; i < all->len; i++)
        left_out += !mp_id_set_has(chosen, g_array_index(all, struct mp_process_info, i).id);
    /* Choosing all there is need not cost a look at each block's thread. */
    if (left_out == 0)
        return;
    g_autoptr(GArray) threads = mp_threads_read(scope->db, scope->thread_ids, &request->error);
    GString *thread_ids = g_string_new(NULL);
    for (guint i = 0; i < threads->len; i++) {
        const struct mp_thread_info *thread = &g_array_index(threads, struct mp_thread_info, i);
        if (mp_id_set_has(chosen, thread->process_id))
            mp_sql_append(thread_ids, "%s%lld", thread_ids->len ? "," : "", (long long)thread->id);
    }
    g_free(scope->thread_ids);
    scope->thread_ids = g_string_free(thread_ids, FALSE);
    scope->process_ids = g_strdup(list->str);
}

mp_scope *mp_request_scope(struct mp_http_request *request)
{
    struct mp_criteria criteria = {.pools = mp_request_texts(request, "pool"),
                                   .threads = mp_request_texts(request, "thread"),
                                   .zones = mp_request_texts(request, "zone"),
                                   .functions = mp_request_texts(request, "through"),
                                   .untracked = mp_request_is_untracked(request),
                                   .prefers_whole_names = true};
    g_autoptr(mp_scope) scope = mp_scope_new(request->capture, &criteria, &request->error);
    if (!scope)
        return NULL;
    scope->from_ns = mp_request_integer(request, "from", 0, MP_LATEST_NS);
    int64_t to_ns = mp_request_integer(request, "to", INT64_MAX, INT64_MAX);
    scope->to_ns = MAX(to_ns, scope->from_ns + 1);
    const char *const *process_ids = mp_request_texts(request, "process");
    if (process_ids)
        narrow_to_processes(request, scope, process_ids);
    if (mp_request_text(request, "node"))
        mp_scope_keep_zone_node(scope, mp_request_identity(request, "node"),
                                mp_request_text(request, "inside"), &request->error);
    return request->error ? NULL : g_steal_pointer(&scope);
}

struct mp_weighed_stacks mp_request_weigh(struct mp_http_request *request, const mp_scope *scope)
{
    struct mp_weighed_stacks weighed = {0};
    if (!scope ||
        !mp_measure_parse(mp_request_required(request, "metric"), &weighed.measure, &request->error))
        return weighed;
    if (weighed.measure != MP_MEASURE_PEAK) {
        weighed.totals = mp_caller_totals(scope, weighed.measure, &request->error);
        return weighed;
    }
    mp_scope of_any_function = *scope;
    of_any_function.functions = NULL;
    struct mp_peak peak;
    if (mp_peak_find(&of_any_function, &peak, &request->error)) {
        weighed.totals = mp_peak_caller_totals(scope, &peak, &request->error);
        weighed.peak_ns = peak.time_ns;
    }
    return weighed;
}

bool mp_request_is_untracked(struct mp_http_request *request)
{
    return mp_request_integer(request, "untracked", 0, 1);
}
