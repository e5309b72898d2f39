#include "core/symbols/code.h"

#include <string.h>

#include "core/symbols/module_state.h"
#include "core/symbols/unwind_tables.h"

bool mp_module_has_code(const struct mp_module *module)
{
    return mp_elf_file_has(module->binary, "text");
}

const uint8_t *mp_module_code(const struct mp_module *module, uint64_t start, uint64_t end)
{
    return mp_elf_file_loaded(module->binary, start, end - start, PF_X);
}

bool mp_module_address_of_offset(const struct mp_module *module, uint64_t offset, uint64_t *address)
{
    GElf_Phdr segment;
    for (int i = 0; mp_elf_file_next_segment(module->binary, &i, PT_LOAD, &segment);) {
        if ((segment.p_flags & PF_X) && offset - segment.p_offset < segment.p_filesz) {
            *address = segment.p_vaddr + offset - segment.p_offset;
            return true;
        }
    }
    return false;
}

static struct mp_function function_of(struct mp_module *module, const struct mp_extent *symbol)
{
    return (struct mp_function){symbol->start, symbol->start + symbol->size,
                                mp_module_name_of(module, symbol)->function};
}

bool mp_module_function_at(struct mp_module *module, uint64_t address, struct mp_function *function)
{
    if (!mp_module_read_symbols(module))
        return false;
    const struct mp_extent *symbol = mp_extents_find(module->symbols->functions, address);
    struct mp_span bounds;
    if (symbol)
        *function = function_of(module, symbol);
    else if (mp_module_function_bounds(module, address, &bounds))
        *function = (struct mp_function){bounds.start, bounds.end, NULL};
    else
        return false;
    return true;
}

GArray *mp_module_functions(struct mp_module *module, const char *part)
{
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct mp_function));
    guint count = mp_module_read_symbols(module) ? module->symbols->functions->len : 0;
    for (guint i = 0; i < count; i++) {
        const struct mp_extent *symbol = &g_array_index(module->symbols->functions, struct mp_extent, i);
        if (symbol->size > 0 && strstr(mp_symbol_table_name(module->symbols, symbol), part)) {
            struct mp_function function = function_of(module, symbol);
            g_array_append_val(functions, function);
        }
    }
    return functions;
}

int mp_module_machine(const struct mp_module *module)
{
    GElf_Ehdr header;
    return gelf_getehdr(module->binary->elf, &header) ? header.e_machine : EM_NONE;
}

uint64_t mp_module_start_address(const struct mp_module *module)
{
    GElf_Ehdr header;
    return gelf_getehdr(module->binary->elf, &header) ? header.e_entry : 0;
}

static void add_imports(GHashTable *imports, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Scn *symbol_section = elf_getscn(elf, header->sh_link);
    GElf_Shdr symbol_header;
    if (!gelf_getshdr(symbol_section, &symbol_header))
        return;
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Data *symbols = elf_getdata(symbol_section, NULL);
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        int index = (int)GELF_R_SYM(relocation.r_info);
        if (index > 0 && gelf_getsym(symbols, index, &symbol))
            g_hash_table_insert(imports, GSIZE_TO_POINTER(relocation.r_offset),
                                elf_strptr(elf, symbol_header.sh_link, symbol.st_name));
    }
}

const char *mp_module_import(struct mp_module *module, uint64_t slot_address)
{
    if (!module->imports) {
        module->imports = g_hash_table_new(NULL, NULL);
        GElf_Shdr header;
        for (Elf_Scn *section = NULL; (section = elf_nextscn(module->binary->elf, section));) {
            if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
                add_imports(module->imports, module->binary->elf, section, &header);
        }
    }
    const char *symbol = g_hash_table_lookup(module->imports, GSIZE_TO_POINTER(slot_address));
    g_autofree char *name = symbol ? mp_name_from_symbol(symbol) : NULL;
    return name ? g_string_chunk_insert_const(module->name_text, name) : NULL;
}

const char *mp_module_image(struct mp_module *module, bool debug_file, size_t *size)
{
    if (!mp_module_read_symbols(module))
        return NULL;
    const struct mp_elf_file *file = debug_file ? mp_module_dwarf_file(module) : module->binary;
    if (debug_file && (!module->debug_info || file == module->binary))
        return NULL;
    *size = file->size;
    return (const char *)file->bytes;
}

void mp_module_adopt_debug_file(struct mp_module *module, int fd)
{
    module->debug_file = mp_elf_file_adopt(fd, module->binary->path);
}
