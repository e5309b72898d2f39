#include "core/collector/holders/loaded_files.h"

#include <link.h>
#include <unistd.h>

#include "core/collector/scan/heap_graph.h"
#include "core/store/schema/holders.h"
#include "core/symbols/variables.h"
#include "wire/arch_threads.h"

/* The program may have overwritten the loader's lists. */
enum { MAX_LINKED_FILES = 1 << 14 };

static struct mp_loaded_file *file_at(const struct mp_loaded_files *files, guint index)
{
    return &g_array_index(files->list, struct mp_loaded_file, index);
}

void mp_loaded_files_init(struct mp_loaded_files *files, mp_layout *layout, struct mp_modules *modules,
                          pid_t pid)
{
    *files = (struct mp_loaded_files){
        layout, modules, pid, g_array_new(false, false, sizeof(struct mp_loaded_file)), {0}};
    for (guint i = 0; i < layout->segments->len; i++) {
        const struct mp_data_segment *segment = &g_array_index(layout->segments, struct mp_data_segment, i);
        struct mp_loaded_file file = {
            {segment->module_start, segment->span.end}, segment->bias, .name = basename(segment->path)};
        if (files->list->len && file_at(files, files->list->len - 1)->span.start == file.span.start)
            *file_at(files, files->list->len - 1) = file;
        else if (file.span.start)
            g_array_append_val(files->list, file);
    }
    for (guint i = 0; i < files->list->len; i++) {
        struct mp_span span = file_at(files, i)->span;
        uint64_t first = span.start >> MP_FILE_FILTER_SHIFT, last = span.end >> MP_FILE_FILTER_SHIFT;
        for (uint64_t at = first; at <= last && at - first < MP_FILE_FILTER_SIZE; at++)
            files->filter[at % MP_FILE_FILTER_SIZE] = true;
    }
}

void mp_loaded_files_destroy(struct mp_loaded_files *files)
{
    g_array_unref(files->list);
}

static int compare_with_file(const void *key, const void *file)
{
    uint64_t address = *(const uint64_t *)key;
    struct mp_span span = ((const struct mp_loaded_file *)file)->span;
    return address < span.start ? -1 : address >= span.end;
}

struct mp_loaded_file *mp_loaded_files_at(const struct mp_loaded_files *files, uint64_t address)
{
    const GArray *list = files->list;
    return list->len
               ? bsearch(&address, list->data, list->len, sizeof(struct mp_loaded_file), compare_with_file)
               : NULL;
}

struct mp_loaded_file *mp_loaded_files_open(const struct mp_loaded_files *files, uint64_t address)
{
    struct mp_loaded_file *file = mp_loaded_files_at(files, address);
    if (!file || file->is_open)
        return file;
    int fd;
    const struct mp_module_file *module =
        mp_modules_of(files->modules, files->pid, mp_maps_find(files->layout->maps, file->span.start), &fd);
    if (fd >= 0)
        close(fd);
    file->symbols = module ? module->symbols : NULL;
    file->module = module;
    file->is_open = true;
    return file;
}

void mp_loaded_files_write(const struct mp_loaded_files *files, struct mp_store *store, int64_t snapshot_id)
{
    for (guint i = 0; i < files->list->len; i++) {
        const struct mp_loaded_file *file = file_at(files, i);
        g_autofree char *name = file->has_nameless_roots ? g_utf8_make_valid(file->name, -1) : NULL;
        if (name)
            MP_STORE(store, holder_file, .snapshot_id = snapshot_id, .name = name,
                     .path = file->module ? file->module->path : NULL,
                     .build_id = file->module ? file->module->build_id : NULL);
    }
}

static uint64_t read_word(const struct mp_loaded_files *files, uint64_t address)
{
    uint64_t word;
    mp_remote_read(&files->layout->remote, address, &word, sizeof word);
    return word;
}

/* The address of a variable in the file whose name begins so, or 0. */
static uint64_t find_variable(const struct mp_loaded_files *files, const char *prefix, const char *symbol)
{
    for (guint i = 0; i < files->list->len; i++) {
        const struct mp_loaded_file *file = file_at(files, i);
        uint64_t address =
            g_str_has_prefix(file->name, prefix)
                ? mp_variables_find(mp_loaded_files_open(files, file->span.start)->symbols, symbol)
                : 0;
        if (address)
            return file->bias + address;
    }
    return 0;
}

/* By the loader's id for their storage. glibc tells debuggers where its list of files has that. */
static GPtrArray *list_files_with_storage(const struct mp_loaded_files *files)
{
    GPtrArray *by_id = g_ptr_array_new();
    uint64_t loader = find_variable(files, "ld-", "_rtld_global");
    uint64_t description = find_variable(files, "libc.so", "_thread_db_link_map_l_tls_modid");
    if (!loader || !description)
        return by_id;
    struct {
        uint32_t bits, count, offset;
    } field;
    mp_remote_read(&files->layout->remote, description, &field, sizeof field);
    uint64_t link = read_word(files, loader);
    for (int i = 0; link && i < MAX_LINKED_FILES; i++) {
        uint64_t id = read_word(files, link + field.offset);
        if (id && id < MAX_LINKED_FILES) {
            g_ptr_array_set_size(by_id, (int)MAX(by_id->len, id + 1));
            by_id->pdata[id] =
                mp_loaded_files_open(files, read_word(files, link + offsetof(struct link_map, l_ld)));
        }
        link = read_word(files, link + offsetof(struct link_map, l_next));
    }
    return by_id;
}

static int compare_storage(const void *left, const void *right)
{
    const struct mp_thread_storage *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

GArray *mp_loaded_files_find_storage(const struct mp_loaded_files *files, const GArray *threads)
{
    GArray *found = g_array_new(false, false, sizeof(struct mp_thread_storage));
    g_autoptr(GPtrArray) by_id = list_files_with_storage(files);
    /* A thread's table has two words for each id, and its length in the entry before the first. */
    struct {
        uint64_t value, allocation;
    } *table = g_malloc_n(by_id->len + 1, sizeof *table);
    for (guint i = 0; by_id->len && i < threads->len; i++) {
        uint64_t pointer = g_array_index(threads, struct mp_root_thread, i).thread_pointer;
        if (!pointer)
            continue;
        mp_remote_read(&files->layout->remote,
                       read_word(files, pointer + MP_TLS_VECTOR_OFFSET) - sizeof *table, table,
                       (by_id->len + 1) * sizeof *table);
        for (guint id = 1; id < by_id->len && id <= table[0].value; id++) {
            struct mp_thread_storage storage = {table[id + 1].value, i + 1, by_id->pdata[id]};
            if (storage.file && storage.start && storage.start != UINT64_MAX)
                g_array_append_val(found, storage);
        }
    }
    g_free(table);
    g_array_sort(found, compare_storage);
    return found;
}
