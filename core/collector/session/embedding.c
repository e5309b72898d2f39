#include "core/collector/session/embedding.h"

#include <zstd.h>

#include "core/store/embedded.h"
#include "core/store/schema/capture.h"
#include "core/symbols/code.h"
#include "core/symbols/source_file.h"

struct file {
    int64_t module_id;
    const char *kind, *path;
    int64_t modified_ns;
    const char *bytes;
    size_t size;
};

static void store_file(struct mp_store *store, const struct file *file)
{
    size_t room = ZSTD_compressBound(MIN(file->size, MP_EMBEDDED_PIECE_BYTES));
    g_autofree char *packed = g_malloc(room);
    for (size_t offset = 0; offset < file->size; offset += MP_EMBEDDED_PIECE_BYTES) {
        size_t size = ZSTD_compress(packed, room, file->bytes + offset,
                                    MIN(file->size - offset, MP_EMBEDDED_PIECE_BYTES), ZSTD_CLEVEL_DEFAULT);
        /* One piece is written while the next is packed, and no more pile up. */
        mp_store_wait(store);
        MP_STORE(store, embedded_file, .module_id = file->module_id, .kind = file->kind, .path = file->path,
                 .modified_ns = file->modified_ns, .piece = (int64_t)(offset / MP_EMBEDDED_PIECE_BYTES),
                 .content = {packed, ZSTD_isError(size) ? 0 : size});
    }
}

static void report_left_out(struct mp_problems *problems, const char *path, const char *reason,
                            uint64_t time_ns)
{
    g_autofree char *detail = g_strdup_printf("%s was not embedded: %s", path, reason);
    mp_problem_about(problems, "not_embedded", time_ns, detail);
}

static void embed_module(struct mp_store *store, struct mp_problems *problems,
                         const struct mp_module_file *module, uint64_t time_ns)
{
    for (int debug = 0; debug <= 1; debug++) {
        struct file file = {.module_id = module->id,
                            .kind = debug ? "debug" : "binary",
                            .path = module->path,
                            .modified_ns = module->modified_ns};
        file.bytes = mp_module_image(module->symbols, debug, &file.size);
        if (file.bytes && file.size <= MP_MAX_EMBEDDED_BYTES)
            store_file(store, &file);
        else if (file.bytes || !debug)
            report_left_out(problems, module->path,
                            file.bytes ? "it is larger than 4 GiB" : "it was overwritten", time_ns);
    }
}

static void embed_source(struct mp_store *store, struct mp_problems *problems, const char *path,
                         uint64_t time_ns)
{
    struct file file = {.kind = "source", .path = path};
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = mp_source_file_read(path, &file.modified_ns, &error);
    if (text) {
        file.bytes = g_bytes_get_data(text, &file.size);
        store_file(store, &file);
    } else if (error->code != G_FILE_ERROR_NOENT) { /* the source of a system library is seldom installed */
        report_left_out(problems, path, error->message, time_ns);
    }
}

void mp_embed_files(struct mp_store *store, const struct mp_resolver *resolver, struct mp_problems *problems,
                    uint64_t time_ns)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t id = 1; id <= mp_resolver_count(resolver); id++) {
        const struct mp_code_address *code = mp_resolver_address(resolver, id);
        const struct mp_module_file *module = code->module;
        if (module && module->symbols && !module->is_generated && g_hash_table_add(modules, (void *)module))
            embed_module(store, problems, module, time_ns);
        for (uint32_t i = 0; i < code->location_count; i++) {
            const char *path = code->locations[i].source.file;
            if (path && g_hash_table_add(paths, (char *)path))
                embed_source(store, problems, path, time_ns);
        }
    }
}
