#include "core/collector/session/file_requests.h"

#include "core/collector/session/function_requests.h"

/* How long the program may wait for names that are nearly there. */
enum { UNLOAD_WAIT_US = 2000 };

struct mp_file_requests {
    struct mp_recording *recording;
};

struct file_job {
    struct mp_request *request;
    GHashTable *detached; /* the ids of the modules to copy before the answer */
    char *text;
    struct mp_modules *modules;
    const GPtrArray *named_functions;
};

static bool open_module(struct mp_request *request, struct mp_modules *modules)
{
    struct mp_request_body *body = &request->body;
    const struct mp_module_file *file =
        mp_modules_marked(modules, request->pid, &body->module.mark, request->text);
    if (file) {
        body->module.answer = (struct mp_module_answer){file->id, file->first_range, file->range_count};
        body->module.has_file = file->symbols != NULL;
    }
    return file != NULL;
}

static void find_symbol(struct mp_request *request, struct mp_modules *modules)
{
    struct mp_request_body *body = &request->body;
    const struct mp_module_file *file = mp_modules_at(modules, request->pid, body->symbol.address, "");
    body->symbol.offset = file && file->symbols ? mp_module_find_function(file->symbols, request->text) : 0;
}

static void detach_modules(GHashTable *ids, struct mp_modules *modules)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ids);
    for (void *id; g_hash_table_iter_next(&iterator, &id, NULL);)
        mp_modules_detach(modules, GPOINTER_TO_UINT(id));
    g_hash_table_unref(ids);
}

static void read_files(void *data)
{
    g_autofree struct file_job *job = data;
    struct mp_modules *modules = job->modules;
    g_autofree char *text = job->text;
    uint32_t kind = job->request->body.kind;
    if (kind == MP_REQUEST_FUNCTIONS || kind == MP_REQUEST_DETOUR) {
        mp_function_requests_answer(job->request, modules, job->named_functions);
        return;
    }
    bool granted = true;
    if (job->detached)
        detach_modules(job->detached, modules);
    else if (kind == MP_REQUEST_SYMBOL)
        find_symbol(job->request, modules);
    else
        granted = open_module(job->request, modules);
    mp_request_answer(job->request, granted, text);
}

struct mp_file_requests *mp_file_requests_new(struct mp_recording *recording)
{
    struct mp_file_requests *files = g_new(struct mp_file_requests, 1);
    files->recording = recording;
    return files;
}

static void push(struct mp_file_requests *files, struct file_job job)
{
    job.modules = files->recording->modules;
    job.named_functions = files->recording->options.named_functions;
    mp_worker_push(files->recording->file_reader, read_files, g_memdup2(&job, sizeof job));
}

void mp_file_requests_take(struct mp_file_requests *files, struct mp_request *request)
{
    push(files, (struct file_job){.request = request});
}

void mp_file_requests_answer_once_safe(struct mp_file_requests *files, struct mp_request *request,
                                       const char *text)
{
    struct mp_resolver *resolver = files->recording->resolver;
    if (files->recording->finished || mp_resolver_wait(resolver, UNLOAD_WAIT_US)) {
        mp_request_answer(request, true, text);
        return;
    }
    g_autoptr(GArray) maps = request->body.kind == MP_REQUEST_FLUSH ? mp_maps_read(request->pid) : NULL;
    g_autoptr(GHashTable) mapped = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; maps && i < maps->len; i++)
        g_hash_table_add(mapped, (char *)g_array_index(maps, struct mp_mapping, i).path);
    GHashTable *detached = g_hash_table_new(NULL, NULL);
    for (uint32_t id = mp_resolver_named_count(resolver) + 1; id <= mp_resolver_count(resolver); id++) {
        const struct mp_module_file *module = mp_resolver_address(resolver, id)->module;
        if (module && !g_hash_table_contains(mapped, module->path))
            g_hash_table_add(detached, GUINT_TO_POINTER(module->id));
    }
    push(files, (struct file_job){request, detached, .text = g_strdup(text)});
}
