#include "core/symbols/module.h"

#include <string.h>

#include "core/symbols/go_table.h"
#include "core/symbols/module_state.h"
#include "core/symbols/names.h"
#include "core/symbols/perf_map_file.h"
#include "core/symbols/plain_symbols.h"
#include "core/symbols/unwind_tables.h"

enum { PREFETCH_AHEAD = 8 };

static struct mp_module *new_module(const char *path, const struct mp_symbol_options *options)
{
    struct mp_module *module = g_new0(struct mp_module, 1);
    module->options = *options;
    module->search = (struct mp_debug_search){.path = g_strdup(path), .debuginfod = options->debuginfod};
    module->name_text = g_string_chunk_new(4096);
    return module;
}

struct mp_module *mp_module_open(int fd, const char *path, const struct mp_symbol_options *options)
{
    struct mp_elf_file *binary = mp_elf_file_adopt(fd, path);
    if (!binary)
        return NULL;
    struct mp_module *module = new_module(path, options);
    module->binary = binary;
    module->at_risk = mp_elf_file_at_risk(binary);
    return module;
}

/* How much a file tells of names and lines. */
static int detail_of(const struct mp_elf_file *file)
{
    return 4 * mp_elf_file_has(file, "debug_info") + 2 * (mp_elf_file_section(file, SHT_SYMTAB) != NULL) +
           mp_elf_file_has(file, "gnu_debugdata");
}

/* Removes the most detailed file from the list, or the most detailed that has code. NULL if there is none. */
static struct mp_elf_file *take_best(GPtrArray *files, bool with_code)
{
    guint best = files->len;
    for (guint i = 0; i < files->len; i++) {
        if ((!with_code || mp_elf_file_has(files->pdata[i], "text")) &&
            (best == files->len || detail_of(files->pdata[i]) > detail_of(files->pdata[best])))
            best = i;
    }
    return best < files->len ? g_ptr_array_steal_index(files, best) : NULL;
}

struct mp_module *mp_module_open_by_build_id(const char *build_id, const char *recorded_path,
                                             const char *const *debug_dirs,
                                             const struct mp_symbol_options *options)
{
    /* It comes out of a capture, and goes into paths. */
    if (!build_id || strlen(build_id) < 2 || build_id[strspn(build_id, "0123456789abcdef")])
        return NULL;
    struct mp_module *module = new_module(recorded_path ? recorded_path : "", options);
    module->search.dirs = g_strdupv((char **)debug_dirs);
    g_autoptr(GPtrArray) files = mp_debug_file_find_all(build_id, &module->search);
    module->binary = take_best(files, true);
    module->debug_file = take_best(files, false);
    if (!module->binary)
        module->binary = g_steal_pointer(&module->debug_file);
    if (!module->binary && options->debuginfod)
        module->binary = mp_debug_file_download(build_id);
    if (!module->binary)
        g_clear_pointer(&module, mp_module_free);
    else if (module->debug_file && detail_of(module->debug_file) <= detail_of(module->binary))
        g_clear_pointer(&module->debug_file, mp_elf_file_free);
    return module;
}

static void add_path(GStrvBuilder *paths, const struct mp_elf_file *file)
{
    g_autofree char *path = file ? g_canonicalize_filename(file->path, NULL) : NULL;
    if (path)
        g_strv_builder_add(paths, path);
}

char **mp_module_paths(const struct mp_module *module)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    add_path(paths, module->binary);
    add_path(paths, module->debug_file);
    add_path(paths, module->downloaded);
    add_path(paths, module->debug_info ? mp_debug_info_shared_file(module->debug_info) : NULL);
    for (guint i = 0; module->packages && i < module->packages->len; i++)
        add_path(paths, module->packages->pdata[i]);
    return g_strv_builder_end(paths);
}

struct mp_module *mp_module_open_generated(struct mp_perf_map_file *map)
{
    struct mp_module *module = new_module(NULL, &(struct mp_symbol_options){0});
    module->generated = map;
    return module;
}

void mp_module_free(struct mp_module *module)
{
    if (!module)
        return;
    g_clear_pointer(&module->data_index, mp_data_index_free);
    g_clear_pointer(&module->data_symbols, mp_data_symbols_free);
    mp_debug_info_free(module->debug_info);
    mp_symbol_table_clear(&module->local_symbols);
    mp_symbol_table_clear(&module->downloaded_symbols);
    g_clear_pointer(&module->imports, g_hash_table_unref);
    g_clear_pointer(&module->caller_steps, g_hash_table_unref);
    g_clear_pointer(&module->unwind_tables, dwarf_cfi_end);
    g_clear_pointer(&module->generated, mp_perf_map_file_free);
    g_clear_pointer(&module->packages, g_ptr_array_unref);
    g_free(module->names);
    g_string_chunk_free(module->name_text);
    mp_elf_file_free(module->downloaded);
    mp_elf_file_free(module->debug_file);
    mp_elf_file_free(module->binary);
    g_free(module->search.path);
    g_strfreev(module->search.dirs);
    g_mutex_clear(&module->filling);
    g_mutex_clear(&module->reading);
    g_free(module);
}

const char *mp_module_build_id(const struct mp_module *module)
{
    return module->binary ? module->binary->build_id : NULL;
}

bool mp_module_at_risk(const struct mp_module *module)
{
    return module->at_risk;
}

/* False if the module has no files, or they can no longer be read. */
static bool find_files(struct mp_module *module)
{
    if (!module->binary || mp_elf_file_overwritten(module->binary))
        return false;
    g_mutex_lock(&module->filling);
    if (!module->files_found) {
        if (!module->debug_file && !mp_elf_file_has(module->binary, "debug_info"))
            module->debug_file = mp_debug_file_find(module->binary);
        module->packages = mp_debug_file_find_packages(
            module->debug_file ? module->debug_file : module->binary, &module->search);
        module->files_found = true;
    }
    g_mutex_unlock(&module->filling);
    return !mp_elf_file_overwritten(module->debug_file);
}

void mp_module_detach(struct mp_module *module)
{
    if (!find_files(module))
        return;
    mp_elf_file_detach(module->binary);
    mp_elf_file_detach(module->debug_file);
    for (guint i = 0; i < module->packages->len; i++)
        mp_elf_file_detach(module->packages->pdata[i]);
}

/* The symbols that need no download. NULL if they cannot be read. */
static const struct mp_symbol_table *local_symbols(struct mp_module *module)
{
    if (!find_files(module))
        return NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&module->filling);
    if (!module->local_symbols.functions) {
        bool separate = module->debug_file && mp_elf_file_section(module->debug_file, SHT_SYMTAB);
        mp_symbol_table_read(&module->local_symbols, separate ? module->debug_file : module->binary);
    }
    return &module->local_symbols;
}

struct mp_elf_file *mp_module_dwarf_file(const struct mp_module *module)
{
    if (module->downloaded)
        return module->downloaded;
    return module->debug_file ? module->debug_file : module->binary;
}

bool mp_module_read_symbols(struct mp_module *module)
{
    const struct mp_symbol_table *local = local_symbols(module);
    if (!local || module->symbols)
        return local != NULL;
    module->symbols = local;
    if (module->options.debuginfod && module->binary->build_id &&
        !mp_elf_file_has(mp_module_dwarf_file(module), "debug_info"))
        module->downloaded = mp_debug_file_download(module->binary->build_id);
    if (module->downloaded && mp_elf_file_section(module->downloaded, SHT_SYMTAB)) {
        mp_symbol_table_read(&module->downloaded_symbols, module->downloaded);
        module->symbols = &module->downloaded_symbols;
    }
    module->go_table = mp_elf_file_data(module->binary, "gopclntab");
    if (!module->go_table)
        module->go_table = mp_elf_file_data(module->binary, "data.rel.ro.gopclntab");
    const Elf_Data *go_module = mp_elf_file_data(module->binary, "go.module");
    if (go_module)
        module->go_text_start = mp_go_table_text_start(go_module->d_buf, go_module->d_size);
    module->names = g_new0(struct mp_function_name, module->symbols->functions->len);
    return true;
}

uint64_t mp_module_find_function(struct mp_module *module, const char *name)
{
    const struct mp_symbol_table *symbols = local_symbols(module);
    return symbols ? mp_symbol_table_find(symbols, name) : 0;
}

void mp_module_each_function(struct mp_module *module, mp_function_visitor *visit, void *data)
{
    enum { NAMES_AHEAD = 32 };
    const struct mp_symbol_table *table = local_symbols(module);
    for (guint i = 0; table && i < table->symbol_count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        /* The names lie in another order, and the program waits for this. */
        Elf64_Word later_name = table->symbols[MIN(i + NAMES_AHEAD, table->symbol_count - 1)].st_name;
        __builtin_prefetch(table->names + MIN(later_name, table->names_bytes));
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
            symbol->st_name < table->names_bytes)
            visit(data, table->names + symbol->st_name, symbol->st_value, symbol->st_size,
                  ELF64_ST_BIND(symbol->st_info) == STB_LOCAL);
    }
}

struct mp_source_frame mp_module_resolve_quickly(struct mp_module *module, uint64_t address,
                                                 GStringChunk *texts)
{
    const struct mp_symbol_table *symbols = local_symbols(module);
    const struct mp_extent *function = symbols ? mp_extents_find(symbols->functions, address) : NULL;
    if (!function)
        return (struct mp_source_frame){0};
    const char *symbol = mp_symbol_table_name(symbols, function);
    g_autofree char *text = mp_name_from_symbol(symbol);
    struct mp_function_name name = mp_function_name_keep(texts, text, symbol);
    return (struct mp_source_frame){.function = name.function, .symbol = name.symbol};
}

static bool mentions(const struct mp_symbol_table *symbols, const char *text)
{
    return memmem(symbols->names, symbols->names_bytes, text, strlen(text)) != NULL;
}

/* Some symbols of Ada and Fortran could be C's, unless the module uses that language's runtime. */
static char *name_from_symbol(struct mp_module *module, const char *symbol)
{
    g_autofree char *name = mp_name_from_symbol(symbol);
    if (!g_str_has_prefix(symbol, name))
        return g_steal_pointer(&name);
    g_autofree char *ada = mp_ada_name(name), *fortran = mp_fortran_external_name(name);
    if ((ada || fortran) && !module->runtimes.known) {
        module->runtimes.known = true;
        module->runtimes.ada = mentions(module->symbols, "__gnat_");
        module->runtimes.fortran = mentions(module->symbols, "_gfortran_");
    }
    if (ada && module->runtimes.ada)
        return g_steal_pointer(&ada);
    return fortran && module->runtimes.fortran ? g_steal_pointer(&fortran) : g_steal_pointer(&name);
}

const struct mp_function_name *mp_module_name_of(struct mp_module *module, const struct mp_extent *function)
{
    struct mp_function_name *name =
        &module->names[function - (struct mp_extent *)module->symbols->functions->data];
    if (!name->function) {
        const char *symbol = mp_symbol_table_name(module->symbols, function);
        g_autofree char *text = name_from_symbol(module, symbol);
        *name = mp_function_name_keep(module->name_text, text, symbol);
    }
    return name;
}

GArray *mp_module_wrapper_ranges(struct mp_module *module, const struct mp_wrappers *wrappers)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct mp_span));
    const struct mp_symbol_table *symbols = local_symbols(module);
    for (guint i = 0; symbols && i < symbols->functions->len; i++) {
        const struct mp_extent *function = &g_array_index(symbols->functions, struct mp_extent, i);
        /* Names lie in another order than their functions. */
        if (i + PREFETCH_AHEAD < symbols->functions->len)
            __builtin_prefetch(mp_symbol_table_name(symbols, function + PREFETCH_AHEAD));
        if (function->size == 0 ||
            !mp_wrappers_match_symbol(wrappers, mp_symbol_table_name(symbols, function)))
            continue;
        struct mp_span range = {function->start, function->start + function->size};
        struct mp_span *last = ranges->len ? &g_array_index(ranges, struct mp_span, ranges->len - 1) : NULL;
        if (last && range.start <= last->end)
            last->end = MAX(last->end, range.end);
        else
            g_array_append_val(ranges, range);
    }
    return ranges;
}

static bool name_starts_with_any(const char *path, const char *const *prefixes)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static bool is_glibc(const char *path)
{
    static const char *const prefixes[] = {"libc.so",  "libc-2.", "libm.so",      "libm-2.",
                                           "ld-linux", "ld-2.",   "libpthread",   "libdl.so",
                                           "librt.so", "libnss_", "libresolv.so", NULL};
    return name_starts_with_any(path, prefixes);
}

/* These are installed stripped, and their unnamed parts only serve the named ones. */
static bool is_language_runtime(const char *path)
{
    static const char *const prefixes[] = {"libstdc++.so", "libc++.so", "libgfortran", "libgnat-", NULL};
    return name_starts_with_any(path, prefixes);
}

/* What a library allocates as it is loaded is its own. */
static bool is_constructor(const struct mp_module *module, uint64_t start)
{
    const Elf_Data *list = mp_elf_file_data(module->binary, "init_array");
    return list && memmem(list->d_buf, list->d_size, &start, sizeof start);
}

struct mp_debug_info *mp_module_debug_info(struct mp_module *module)
{
    if (!module->debug_info_tried && (module->options.libc_lines || !is_glibc(module->search.path)))
        module->debug_info =
            mp_debug_info_open(mp_module_dwarf_file(module), module->packages, &module->search);
    module->debug_info_tried = true;
    return module->debug_info;
}

static const char *keep_once(struct mp_module *module, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? g_string_chunk_insert_const(module->name_text, valid) : NULL;
}

static void resolve_go(struct mp_module *module, uint64_t address, struct mp_source_frame *frame)
{
    struct mp_go_location location;
    if (!mp_go_table_find(module->go_table->d_buf, module->go_table->d_size, module->go_text_start, address,
                          &location))
        return;
    frame->function = keep_once(module, location.function);
    frame->file = keep_once(module, location.file);
    frame->line = location.line;
}

static void resolve_in_file(struct mp_module *module, uint64_t address, GArray *frames)
{
    struct mp_source_frame frame = {0};
    const struct mp_extent *function = mp_extents_find(module->symbols->functions, address);
    if (function) {
        const struct mp_function_name *name = mp_module_name_of(module, function);
        frame = (struct mp_source_frame){.function = name->function, .symbol = name->symbol};
    }
    if (mp_module_debug_info(module))
        mp_debug_info_resolve(module->debug_info, address, &frame, frames);
    else if (module->go_table)
        resolve_go(module, address, &frame);
    struct mp_span bounds;
    if (!frame.function && mp_module_function_bounds(module, address, &bounds)) {
        frame.function_start = bounds.start;
        frame.is_runtime_helper =
            is_language_runtime(module->search.path) && !is_constructor(module, bounds.start);
    }
    g_array_append_val(frames, frame);
}

void mp_module_resolve(struct mp_module *module, uint64_t address, GArray *frames)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&module->reading);
    if (mp_module_read_symbols(module)) {
        resolve_in_file(module, address, frames);
        return;
    }
    struct mp_source_frame frame = {0};
    if (module->generated)
        frame.function = mp_perf_map_file_find(module->generated, address);
    g_array_append_val(frames, frame);
}
