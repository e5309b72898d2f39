#include "core/stacks/resolver.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "core/base/worker.h"

/* The rows of `names`, or of `symbols`. */
struct name_list {
    GHashTable *ids; /* this and the next are the resolver's thread's */
    uint32_t last_id;
    uint32_t last_written_id;
};

/* New addresses come in a trickle, and waking a thread for each would cost more than naming it. */
enum { ADDRESSES_BEFORE_NAPS = 256, NAP_US = 300 };

struct mp_resolver {
    struct mp_resolver_options options;
    GPtrArray *addresses; /* by id */
    uint32_t written_count;
    GHashTable *written_modules;
    struct name_list names, symbols;

    GAsyncQueue *unnamed;
    _Atomic uint32_t named_count;
    GMutex mutex;
    GCond caught_up, awaited;
    bool is_awaited;

    /* The resolver's thread has these to itself. */
    GArray *frames;
    GHashTable *lines; /* the first location that reads each way */
    uint32_t location_count;
    GStringChunk *texts;

    /* Of a provisional one, whose `addresses` are in no order. */
    const struct mp_resolver *real;
    GHashTable *by_id;
};

static const char *path_of(const struct mp_module_file *module)
{
    return module && !module->is_generated ? module->path : NULL;
}

static guint hash_line(const void *key)
{
    const struct mp_location *location = key;
    const struct mp_source_frame *source = &location->source;
    const char *path = path_of(location->code->module);
    return location->name_ids[MP_FUNCTION_NAME] * 2654435761U + (path ? g_str_hash(path) : 0) +
           (source->file ? (guint)source->line : (guint)location->code->address);
}

static uint32_t module_id_of(const struct mp_code_address *code)
{
    return path_of(code->module) ? code->module->id : 0;
}

/* Each process has its own generated code, which may yet get names of its own. */
static const struct mp_module_file *awaited_map(const struct mp_location *location)
{
    const struct mp_module_file *module = location->code->module;
    return module && module->is_generated && !location->role.named ? module : NULL;
}

static uint64_t function_start(const struct mp_location *location)
{
    return location->source.function_start ? location->source.function_start : location->code->address;
}

/* A compiler may copy one call to several addresses. Without line information there is no telling. */
static gboolean same_line(const void *left, const void *right)
{
    const struct mp_location *a = left, *b = right;
    return a->source.line == b->source.line && a->source.inlined == b->source.inlined &&
           (a->source.file || a->code->address == b->code->address) && awaited_map(a) == awaited_map(b) &&
           a->name_ids[MP_FUNCTION_NAME] == b->name_ids[MP_FUNCTION_NAME] &&
           (a->role.named || function_start(a) == function_start(b)) &&
           a->name_ids[MP_SOURCE_PATH] == b->name_ids[MP_SOURCE_PATH] &&
           g_strcmp0(path_of(a->code->module), path_of(b->code->module)) == 0;
}

/* The inline functions of memprof.h and of the Tracy headers are not the program's, nor is libTracyClient. */
static bool is_instrumentation(const struct mp_source_frame *source)
{
    const char *name = source->function;
    return g_str_has_prefix(name, "___tracy") || g_str_has_prefix(name, "memprof_tracy_") ||
           (source->inlined && (g_str_has_prefix(name, "memprof_") || g_str_has_prefix(name, "tracy::")));
}

static enum mp_wrapper_kind wrapper_kind_of(const struct mp_wrappers *wrappers,
                                            const struct mp_source_frame *source)
{
    if (!mp_wrappers_match_frame(wrappers, source) && !(source->function && is_instrumentation(source)))
        return MP_NO_WRAPPER;
    return mp_wrappers_covers_callees(wrappers, source) ? MP_COVERING_WRAPPER : MP_PLAIN_WRAPPER;
}

/* Code without a symbol is called by where its function begins, as in the view `locations`. */
static const char *make_up_name(struct mp_resolver *resolver, const struct mp_location *location)
{
    const struct mp_module_file *module = location->code->module;
    g_autofree char *name = g_strdup_printf("%s%s0x%" PRIx64, path_of(module) ? module->name : "",
                                            path_of(module) ? "+" : "", function_start(location));
    return g_string_chunk_insert_const(resolver->texts, name);
}

/* May be NULL. */
static const char *name_of(const struct mp_location *location, int kind)
{
    const struct mp_source_frame *source = &location->source;
    if (kind == MP_FUNCTION_NAME)
        return location->role.named ? source->function : NULL;
    if (kind == MP_SYMBOL_NAME)
        return source->symbol;
    const char *slash = kind == MP_SOURCE_NAME && source->file ? strrchr(source->file, '/') : NULL;
    return slash ? slash + 1 : source->file;
}

static void number_names(struct mp_resolver *resolver, struct mp_location *location)
{
    for (int kind = 0; kind < MP_LOCATION_NAMES; kind++) {
        const char *name = name_of(location, kind);
        struct name_list *list = kind == MP_SYMBOL_NAME ? &resolver->symbols : &resolver->names;
        uint32_t id = name ? GPOINTER_TO_UINT(g_hash_table_lookup(list->ids, name)) : 0;
        if (name && !id) {
            id = ++list->last_id;
            g_hash_table_insert(list->ids, (char *)name, GUINT_TO_POINTER(id));
        }
        location->name_ids[kind] = id;
    }
}

static void describe(struct mp_resolver *resolver, struct mp_location *location)
{
    const struct mp_source_frame *source = &location->source;
    location->rule_pool =
        mp_pool_rules_match(resolver->options.pool_rules, source, path_of(location->code->module));
    location->role = (struct mp_location_role){.module_id = module_id_of(location->code),
                                               .wrapper = wrapper_kind_of(resolver->options.wrappers, source),
                                               .named = source->function != NULL,
                                               .inlined = source->inlined};
    if (!location->role.named)
        location->source.function = make_up_name(resolver, location);
    number_names(resolver, location);

    location->id = ++resolver->location_count;
    const struct mp_location *first = g_hash_table_lookup(resolver->lines, location);
    if (!first)
        g_hash_table_add(resolver->lines, location);
    location->line_id = first ? first->id : location->id;
}

static void name_from_module(void *unused G_GNUC_UNUSED, const struct mp_code_address *code, GArray *frames)
{
    if (code->module && code->module->symbols)
        mp_module_resolve(code->module->symbols, code->address, frames);
    else
        g_array_set_size(frames, 1);
}

static void name_address(struct mp_resolver *resolver, struct mp_code_address *code)
{
    GArray *frames = g_array_set_size(resolver->frames, 0);
    resolver->options.source(resolver->options.context, code, frames);
    code->location_count = frames->len;
    code->locations = g_new(struct mp_location, frames->len);
    for (guint i = 0; i < frames->len; i++) {
        struct mp_location *location = &code->locations[i];
        *location = (struct mp_location){g_array_index(frames, struct mp_source_frame, i), .code = code};
        location->source.inlined = i + 1 < frames->len;
        describe(resolver, location);
    }
}

static void nap(struct mp_resolver *resolver)
{
    g_mutex_lock(&resolver->mutex);
    if (!resolver->is_awaited)
        g_cond_wait_until(&resolver->awaited, &resolver->mutex, g_get_monotonic_time() + NAP_US);
    g_mutex_unlock(&resolver->mutex);
}

static void *name_addresses(void *data)
{
    struct mp_resolver *resolver = data;
    for (;;) {
        struct mp_code_address *code = g_async_queue_pop(resolver->unnamed);
        name_address(resolver, code);
        /* Seen by the load in mp_resolver_named_count: the names first, then the count. */
        resolver->named_count = code->id;
        if (g_async_queue_length(resolver->unnamed) > 0)
            continue;
        g_mutex_lock(&resolver->mutex);
        g_cond_signal(&resolver->caught_up);
        g_mutex_unlock(&resolver->mutex);
        if (resolver->options.caught_up)
            resolver->options.caught_up(resolver->options.context);
        if (resolver->named_count > ADDRESSES_BEFORE_NAPS)
            nap(resolver);
    }
    return NULL;
}

static struct mp_resolver *new_resolver(const struct mp_resolver_options *options)
{
    struct mp_resolver *resolver = g_new(struct mp_resolver, 1);
    *resolver = (struct mp_resolver){.options = *options,
                                     .addresses = g_ptr_array_new(),
                                     .written_modules = g_hash_table_new(NULL, NULL),
                                     .unnamed = g_async_queue_new(),
                                     .frames = g_array_new(false, true, sizeof(struct mp_source_frame)),
                                     .lines = g_hash_table_new(hash_line, same_line),
                                     .names.ids = g_hash_table_new(g_str_hash, g_str_equal),
                                     .symbols.ids = g_hash_table_new(g_str_hash, g_str_equal),
                                     .texts = g_string_chunk_new(4096),
                                     .by_id = g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(resolver->addresses, NULL);
    return resolver;
}

void mp_resolver_free(struct mp_resolver *resolver)
{
    for (guint i = 1; i < resolver->addresses->len; i++) {
        struct mp_code_address *code = resolver->addresses->pdata[i];
        g_free(code->locations);
        g_free(code);
    }
    g_ptr_array_unref(resolver->addresses);
    g_hash_table_unref(resolver->written_modules);
    g_async_queue_unref(resolver->unnamed);
    g_array_unref(resolver->frames);
    g_hash_table_unref(resolver->lines);
    g_hash_table_unref(resolver->names.ids);
    g_hash_table_unref(resolver->symbols.ids);
    g_string_chunk_free(resolver->texts);
    g_hash_table_unref(resolver->by_id);
    g_free(resolver);
}

struct mp_resolver *mp_resolver_new(const struct mp_resolver_options *options, GError **error)
{
    struct mp_resolver *resolver = new_resolver(options);
    if (!options->source)
        resolver->options.source = name_from_module;
    g_autoptr(GThread) thread = mp_start_thread("memprof-names", name_addresses, resolver, error);
    if (!thread)
        g_clear_pointer(&resolver, mp_resolver_free);
    return resolver;
}

uint32_t mp_resolver_add(struct mp_resolver *resolver, const struct mp_module_file *module, uint64_t address)
{
    struct mp_code_address *code = g_new(struct mp_code_address, 1);
    *code = (struct mp_code_address){.module = module, .address = address, .id = resolver->addresses->len};
    g_ptr_array_add(resolver->addresses, code);
    g_async_queue_push(resolver->unnamed, code);
    return mp_resolver_count(resolver);
}

uint32_t mp_resolver_count(const struct mp_resolver *resolver)
{
    return resolver->addresses->len - 1;
}

const struct mp_code_address *mp_resolver_address(const struct mp_resolver *resolver, uint32_t id)
{
    return resolver->addresses->pdata[id];
}

uint32_t mp_resolver_named_count(const struct mp_resolver *resolver)
{
    return resolver->named_count;
}

const struct mp_code_address *mp_resolver_named(const struct mp_resolver *resolver, uint32_t id)
{
    if (!resolver->real)
        return id <= resolver->named_count ? mp_resolver_address(resolver, id) : NULL;
    const struct mp_code_address *own = g_hash_table_lookup(resolver->by_id, GUINT_TO_POINTER(id));
    return own ? own : mp_resolver_named(resolver->real, id);
}

bool mp_resolver_wait(struct mp_resolver *resolver, int64_t limit_us)
{
    int64_t deadline_us = limit_us < 0 ? G_MAXINT64 : g_get_monotonic_time() + limit_us;
    g_mutex_lock(&resolver->mutex);
    resolver->is_awaited = resolver->named_count < mp_resolver_count(resolver);
    if (resolver->is_awaited)
        g_cond_signal(&resolver->awaited);
    while (resolver->named_count < mp_resolver_count(resolver) &&
           g_cond_wait_until(&resolver->caught_up, &resolver->mutex, deadline_us)) {
    }
    resolver->is_awaited = false;
    g_mutex_unlock(&resolver->mutex);
    return resolver->named_count == mp_resolver_count(resolver);
}

static void write_address(struct mp_resolver *resolver, struct mp_store *store,
                          const struct mp_code_address *code)
{
    const struct mp_module_file *module = code->module;
    if (module_id_of(code) && g_hash_table_add(resolver->written_modules, (void *)module))
        MP_STORE(store, module, .id = module->id, .path = module->path, .name = module->name,
                 .build_id = module->build_id, .size = module->size_bytes,
                 .modified_ns = module->modified_ns);
    MP_STORE(store, code_address, .id = code->id, .module_id = module_id_of(code), .address = code->address,
             .first_location_id = code->locations[0].id,
             .last_location_id = code->locations[code->location_count - 1].id);
}

/* Call it in the order in which the addresses were named, which is that of the names' ids. */
static void write_new_names(struct mp_resolver *resolver, struct mp_store *store,
                            const struct mp_code_address *code)
{
    for (uint32_t i = 0; i < code->location_count; i++) {
        for (int kind = 0; kind < MP_LOCATION_NAMES; kind++) {
            struct name_list *list = kind == MP_SYMBOL_NAME ? &resolver->symbols : &resolver->names;
            uint32_t id = code->locations[i].name_ids[kind];
            if (id <= list->last_written_id)
                continue;
            list->last_written_id = id;
            if (kind == MP_SYMBOL_NAME)
                MP_STORE(store, symbol, id, name_of(&code->locations[i], kind));
            else
                MP_STORE(store, name, id, name_of(&code->locations[i], kind));
        }
    }
}

static void write_locations(struct mp_store *store, const struct mp_code_address *code)
{
    for (uint32_t i = 0; i < code->location_count; i++) {
        const struct mp_location *location = &code->locations[i];
        const uint32_t *names = location->name_ids;
        MP_STORE(store, location, .id = location->id, .module_id = module_id_of(code),
                 .address = code->address, .function_id = names[MP_FUNCTION_NAME],
                 .symbol_id = names[MP_SYMBOL_NAME], .file_id = names[MP_SOURCE_PATH],
                 .file_name_id = names[MP_SOURCE_NAME], .line = location->source.line,
                 .offset = location->role.named ? 0 : code->address - function_start(location),
                 .inlined = location->source.inlined, .wrapper = location->role.wrapper,
                 .named = location->role.named);
    }
}

void mp_resolver_write(struct mp_resolver *resolver, struct mp_store *store)
{
    /* The store is fastest with many rows of one table in a row. */
    uint32_t last = resolver->named_count;
    for (uint32_t id = resolver->written_count + 1; id <= last; id++)
        write_address(resolver, store, mp_resolver_address(resolver, id));
    for (uint32_t id = resolver->written_count + 1; id <= last; id++)
        write_new_names(resolver, store, mp_resolver_address(resolver, id));
    for (uint32_t id = resolver->written_count + 1; id <= last; id++)
        write_locations(store, mp_resolver_address(resolver, id));
    resolver->written_count = last;
}

void mp_resolver_retry_generated(struct mp_resolver *resolver, struct mp_store *store)
{
    mp_resolver_write(resolver, store);
    g_autoptr(GArray) frames = g_array_new(false, true, sizeof(struct mp_source_frame));
    for (uint32_t id = 1; id <= mp_resolver_count(resolver); id++) {
        const struct mp_code_address *code = mp_resolver_address(resolver, id);
        struct mp_location *location = code->locations;
        if (!code->module || !code->module->is_generated || location->role.named)
            continue;
        resolver->options.source(resolver->options.context, code, g_array_set_size(frames, 0));
        const char *function = g_array_index(frames, struct mp_source_frame, 0).function;
        if (!function)
            continue;
        location->source.function = function;
        location->role.named = true;
        number_names(resolver, location);
        write_new_names(resolver, store, code);
        write_locations(store, code);
    }
}

static void name_from_symbols(void *texts, const struct mp_code_address *code, GArray *frames)
{
    struct mp_source_frame frame = {0};
    if (code->module && code->module->symbols)
        frame = mp_module_resolve_quickly(code->module->symbols, code->address, texts);
    g_array_append_val(frames, frame);
}

struct mp_resolver *mp_resolver_new_provisional(const struct mp_resolver *real)
{
    struct mp_resolver *provisional = new_resolver(&real->options);
    provisional->options.source = name_from_symbols;
    provisional->options.context = provisional->texts;
    provisional->location_count = provisional->names.last_id = provisional->symbols.last_id =
        MP_FIRST_PROVISIONAL_ID;
    provisional->real = real;
    return provisional;
}

void mp_resolver_write_provisional(struct mp_resolver *provisional, struct mp_store *store)
{
    const struct mp_resolver *real = provisional->real;
    provisional->written_count = MAX(provisional->written_count, real->written_count);
    while (provisional->written_count < mp_resolver_count(real)) {
        const struct mp_code_address *waiting = mp_resolver_address(real, ++provisional->written_count);
        struct mp_code_address *code = g_new(struct mp_code_address, 1);
        *code = (struct mp_code_address){
            .module = waiting->module, .address = waiting->address, .id = waiting->id};
        g_ptr_array_add(provisional->addresses, code);
        g_hash_table_insert(provisional->by_id, GUINT_TO_POINTER(code->id), code);
        name_address(provisional, code);
        write_address(provisional, store, code);
        write_new_names(provisional, store, code);
        write_locations(store, code);
    }
}
