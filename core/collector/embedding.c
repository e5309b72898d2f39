#include "core/collector/embedding.h"

#include <zstd.h>

#include "core/collector/ledger/problems.h"
#include "core/store/embedded.h"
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
        mp_store_row(store, "INSERT INTO embedded_files VALUES (?, ?, ?, ?, ?, ?)", "zttiib", file->module_id,
                     file->kind, file->path, file->modified_ns, (int64_t)(offset / MP_EMBEDDED_PIECE_BYTES),
                     packed, ZSTD_isError(size) ? 0 : size);
    }
}

static void report_left_out(struct mp_ledger *ledger, const char *path, const char *reason, uint64_t time_ns)
{
    g_autofree char *detail = g_strdup_printf("%s was not embedded: %s", path, reason);
    mp_problem_about(ledger, "not_embedded", time_ns, detail);
}

static void embed_module(struct mp_ledger *ledger, const struct mp_module_file *module, uint64_t time_ns)
{
    for (int debug = 0; debug <= 1; debug++) {
        struct file file = {.module_id = module->id,
                            .kind = debug ? "debug" : "binary",
                            .path = module->path,
                            .modified_ns = module->modified_ns};
        file.bytes = mp_module_image(module->symbols, debug, &file.size);
        if (file.bytes && file.size <= MP_MAX_EMBEDDED_BYTES)
            store_file(ledger->store, &file);
        else if (file.bytes || !debug)
            report_left_out(ledger, module->path,
                            file.bytes ? "it is larger than 4 GiB" : "it was overwritten", time_ns);
    }
}

static void embed_source(struct mp_ledger *ledger, const char *path, uint64_t time_ns)
{
    struct file file = {.kind = "source", .path = path};
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) text = mp_source_file_read(path, &file.modified_ns, &error);
    if (text) {
        file.bytes = g_bytes_get_data(text, &file.size);
        store_file(ledger->store, &file);
    } else if (error->code != G_FILE_ERROR_NOENT) { /* the source of a system library is seldom installed */
        report_left_out(ledger, path, error->message, time_ns);
    }
}

void mp_embed_files(struct mp_ledger *ledger, uint64_t time_ns)
{
    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GList) locations = mp_stacks_lines(ledger->stacks);
    for (const GList *each = locations; each; each = each->next) {
        const struct mp_location *location = each->data;
        if (location->module && location->module->symbols && g_hash_table_add(modules, location->module))
            embed_module(ledger, location->module, time_ns);
        if (location->source.file && g_hash_table_add(paths, (char *)location->source.file))
            embed_source(ledger, location->source.file, time_ns);
    }
}
