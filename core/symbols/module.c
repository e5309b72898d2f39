#include "core/symbols/module.h"

#include "core/symbols/debug_file.h"
#include "core/symbols/module_state.h"
#include "core/symbols/names.h"

enum { PREFETCH_AHEAD = 8 };

struct mp_module *mp_module_open(int fd, const char *path, const struct mp_symbol_options *options)
{
    struct mp_elf_file *binary = mp_elf_file_adopt(fd, path);
    if (!binary)
        return NULL;
    struct mp_module *module = g_new0(struct mp_module, 1);
    module->options = *options;
    module->binary = binary;
    module->name_text = g_string_chunk_new(4096);
    return module;
}

void mp_module_free(struct mp_module *module)
{
    if (!module)
        return;
    mp_debug_info_free(module->debug_info);
    mp_symbol_table_clear(&module->symbols);
    g_clear_pointer(&module->imports, g_hash_table_unref);
    g_clear_pointer(&module->frame_rules, g_hash_table_unref);
    g_clear_pointer(&module->unwind_tables, dwarf_cfi_end);
    g_free(module->names);
    g_string_chunk_free(module->name_text);
    mp_elf_file_free(module->debug_file);
    mp_elf_file_free(module->binary);
    g_free(module);
}

const char *mp_module_build_id(const struct mp_module *module)
{
    return module->binary->build_id;
}

bool mp_module_read_symbols(struct mp_module *module)
{
    if (mp_elf_file_overwritten(module->binary) || mp_elf_file_overwritten(module->debug_file))
        return false;
    if (module->symbols.functions)
        return true;
    if (!module->debug_file && !mp_elf_file_has_dwarf(module->binary))
        module->debug_file = mp_debug_file_find(module->binary, module->options.debuginfod);
    bool separate = module->debug_file && mp_elf_file_section(module->debug_file, SHT_SYMTAB);
    mp_symbol_table_read(&module->symbols, separate ? module->debug_file : module->binary);
    module->names = g_new0(const char *, module->symbols.functions->len);
    return true;
}

static const struct mp_extent *function_number(const struct mp_module *module, guint index)
{
    return &g_array_index(module->symbols.functions, struct mp_extent, index);
}

const char *mp_module_name_of(struct mp_module *module, const struct mp_extent *function)
{
    const char **name = &module->names[function - function_number(module, 0)];
    if (!*name) {
        g_autofree char *text = mp_name_from_symbol(mp_symbol_table_name(&module->symbols, function));
        *name = g_string_chunk_insert(module->name_text, text);
    }
    return *name;
}

GArray *mp_module_wrapper_ranges(struct mp_module *module, const struct mp_wrappers *wrappers)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct mp_address_range));
    if (!mp_module_read_symbols(module))
        return ranges;
    for (guint i = 0; i < module->symbols.functions->len; i++) {
        const struct mp_extent *function = function_number(module, i);
        /* Names lie in another order than their functions. */
        if (i + PREFETCH_AHEAD < module->symbols.functions->len)
            __builtin_prefetch(mp_symbol_table_name(&module->symbols, function + PREFETCH_AHEAD));
        if (function->size == 0 ||
            !mp_wrappers_match_symbol(wrappers, mp_symbol_table_name(&module->symbols, function)))
            continue;
        struct mp_address_range range = {function->start, function->start + function->size};
        struct mp_address_range *last =
            ranges->len ? &g_array_index(ranges, struct mp_address_range, ranges->len - 1) : NULL;
        if (last && range.start <= last->end)
            last->end = MAX(last->end, range.end);
        else
            g_array_append_val(ranges, range);
    }
    return ranges;
}

static bool is_glibc(const char *path)
{
    static const char *const prefixes[] = {"libc.so",  "libc-2.", "libm.so",     "libm-2.",
                                           "ld-linux", "ld-2.",   "libpthread",  "libdl.so",
                                           "librt.so", "libnss_", "libresolv.so"};
    g_autofree char *name = g_path_get_basename(path);
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    }
    return false;
}

static struct mp_debug_info *debug_info_of(struct mp_module *module)
{
    if (!module->debug_info_tried && (module->options.libc_lines || !is_glibc(module->binary->path)))
        module->debug_info = mp_debug_info_open(module->debug_file ? module->debug_file : module->binary,
                                                module->options.debuginfod);
    module->debug_info_tried = true;
    return module->debug_info;
}

void mp_module_resolve(struct mp_module *module, uint64_t address, GArray *frames)
{
    struct mp_source_frame frame = {0};
    if (mp_module_read_symbols(module)) {
        const struct mp_extent *function = mp_extents_find(module->symbols.functions, address);
        frame.function = function ? mp_module_name_of(module, function) : NULL;
        if (debug_info_of(module)) {
            mp_debug_info_resolve(module->debug_info, address, frame.function, frames);
            return;
        }
    }
    g_array_append_val(frames, frame);
}
