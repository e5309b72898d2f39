#include "core/symbolize/new_names.h"

#include <string.h>

/* What the capture says of an address. */
struct old_names {
    struct mp_module_outcome *module; /* NULL for generated code */
    uint64_t address;
    guint first_frame, frame_count;
};

struct old_capture {
    GArray *addresses; /* struct old_names, in order of id */
    GArray *frames;    /* struct mp_source_frame */
};

enum quality { UNNAMED, NAMED, WITH_LINE };

char *mp_copy_text(sqlite3_stmt *row, int column)
{
    return g_strdup((const char *)sqlite3_column_text(row, column));
}

static GHashTable *open_modules(struct mp_statements *capture, const struct mp_symbol_search *search,
                                GPtrArray *outcomes)
{
    GHashTable *by_id = g_hash_table_new(NULL, NULL);
    sqlite3_stmt *row = mp_statements_bind(
        capture, "SELECT id, ifnull(path, ''), ifnull(name, ''), build_id, size, modified_ns FROM modules",
        NULL, 0);
    while (mp_statements_step(capture, row)) {
        struct mp_module_outcome *module = g_new0(struct mp_module_outcome, 1);
        struct mp_module_file *file = &module->file;
        *file = (struct mp_module_file){.id = (uint32_t)sqlite3_column_int64(row, 0),
                                        .path = mp_copy_text(row, 1),
                                        .name = mp_copy_text(row, 2),
                                        .build_id = mp_copy_text(row, 3),
                                        .size_bytes = sqlite3_column_int64(row, 4),
                                        .modified_ns = sqlite3_column_int64(row, 5)};
        file->symbols =
            mp_module_open_by_build_id(file->build_id, file->path, search->debug_dirs, &search->options);
        g_ptr_array_add(outcomes, module);
        g_hash_table_insert(by_id, GUINT_TO_POINTER(file->id), module);
    }
    return by_id;
}

/* The inverse of what the resolver writes. */
static struct mp_source_frame read_frame(sqlite3_stmt *row)
{
    struct mp_source_frame frame = {.file = mp_copy_text(row, 4), .line = sqlite3_column_int(row, 5)};
    const char *function = (const char *)sqlite3_column_text(row, 3);
    if (sqlite3_column_int(row, 6)) {
        frame.function = g_strdup(function);
        frame.symbol = mp_copy_text(row, 7);
    } else if (function && strrchr(function, 'x')) {
        frame.function_start = g_ascii_strtoull(strrchr(function, 'x') + 1, NULL, 16);
        frame.is_runtime_helper = sqlite3_column_int(row, 8);
    }
    return frame;
}

static void read_addresses(struct mp_statements *capture, GHashTable *modules, struct old_capture *old)
{
    sqlite3_stmt *row = mp_statements_bind(
        capture,
        "SELECT a.id, a.module_id, a.address, function, file, line, named, symbol, wrapper FROM "
        "code_addresses a"
        " CROSS JOIN locations l ON l.id BETWEEN first_location_id AND last_location_id ORDER BY a.id, l.id",
        NULL, 0);
    while (mp_statements_step(capture, row)) {
        int64_t id = sqlite3_column_int64(row, 0);
        if (id == (int64_t)old->addresses->len + 1) {
            struct old_names names = {
                g_hash_table_lookup(modules, GUINT_TO_POINTER(sqlite3_column_int(row, 1))),
                (uint64_t)sqlite3_column_int64(row, 2), old->frames->len, 0};
            g_array_append_val(old->addresses, names);
        } else if (id < 1 || id != old->addresses->len) {
            mp_statements_fail(capture, SQLITE_CORRUPT, "a code address is missing");
            break;
        }
        struct mp_source_frame frame = read_frame(row);
        g_array_append_val(old->frames, frame);
        g_array_index(old->addresses, struct old_names, id - 1).frame_count++;
    }
}

static enum quality quality_of(const struct mp_source_frame *frame)
{
    return !frame->function ? UNNAMED : frame->file ? WITH_LINE : NAMED;
}

static void name_again(void *context, const struct mp_code_address *code, GArray *frames)
{
    const struct old_capture *old = context;
    const struct old_names *names = &g_array_index(old->addresses, struct old_names, code->id - 1);
    const struct mp_source_frame *old_frames =
        &g_array_index(old->frames, struct mp_source_frame, names->first_frame);
    struct mp_module_outcome *module = names->module;
    enum quality quality = quality_of(old_frames);
    if (module && module->file.symbols && quality < WITH_LINE)
        mp_module_resolve(module->file.symbols, code->address, frames);
    bool is_better = frames->len && quality_of((struct mp_source_frame *)frames->data) > quality;
    if (is_better)
        quality = quality_of((struct mp_source_frame *)frames->data);
    else
        g_array_append_vals(g_array_set_size(frames, 0), old_frames, names->frame_count);
    if (!module)
        return;
    module->address_count++;
    module->improved_count += is_better;
    module->named_count += quality >= NAMED;
    module->line_count += quality == WITH_LINE;
}

struct mp_new_names mp_new_names_find(struct mp_statements *capture, const struct mp_symbol_search *search,
                                      const struct mp_wrappers *wrappers, struct mp_pool_rules *pool_rules)
{
    struct mp_new_names found = {.modules = g_ptr_array_new()};
    g_autoptr(GHashTable) modules = open_modules(capture, search, found.modules);
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(struct old_names));
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct mp_source_frame));
    struct old_capture old = {addresses, frames};
    read_addresses(capture, modules, &old);

    found.resolver = mp_resolver_new(
        &(struct mp_resolver_options){
            .wrappers = wrappers, .pool_rules = pool_rules, .source = name_again, .context = &old},
        capture->error ? NULL : &capture->error);
    if (!found.resolver)
        return found;
    for (guint i = 0; i < addresses->len; i++) {
        const struct old_names *names = &g_array_index(addresses, struct old_names, i);
        mp_resolver_add(found.resolver, names->module ? &names->module->file : NULL, names->address);
    }
    mp_resolver_wait(found.resolver, -1);
    return found;
}
