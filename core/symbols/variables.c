#include "core/symbols/variables.h"

#include <dwarf.h>
#include <string.h>

#include "core/symbols/die_names.h"
#include "core/symbols/type_names.h"
#include "core/symbols/type_state.h"
#include "wire/arch_threads.h"

enum { MAX_NESTING = 64 };

static const char *keep(struct mp_types *types, char *text)
{
    const char *kept = g_string_chunk_insert_const(types->text, text);
    g_free(text);
    return kept;
}

static const struct mp_type *type_of(const struct mp_dwarf_type *entry)
{
    return entry ? &entry->type : NULL;
}

static const Elf64_Sym *symbol_at(struct mp_module *module, uint64_t address, bool is_thread_local)
{
    if (!module->data_symbols)
        module->data_symbols = mp_data_symbols_new(module->symbols);
    return mp_data_symbols_at(module->data_symbols, address, is_thread_local);
}

bool mp_variables_static(struct mp_types *types, struct mp_module *module, uint64_t address,
                         bool is_thread_local, struct mp_variable *variable)
{
    g_autoptr(GMutexLocker) locker = mp_types_enter(module);
    const Elf64_Sym *symbol = locker ? symbol_at(module, address, is_thread_local) : NULL;
    if (!symbol)
        return false;
    const struct mp_data_index *index = mp_types_index(module);
    struct mp_indexed_variable *found =
        index ? mp_data_index_variable(index, symbol->st_value, is_thread_local) : NULL;
    char *name = found && found->is_piece ? mp_name_from_symbol(module->symbols->names + symbol->st_name)
                                          : mp_data_symbols_name(module->data_symbols, symbol);
    *variable =
        (struct mp_variable){.name = keep(types, name),
                             .start = symbol->st_value,
                             .size_bytes = symbol->st_size,
                             .offset = found ? found->offset : 0,
                             .type = found ? type_of(mp_types_of_entry(types, module, &found->die)) : NULL};
    return true;
}

uint64_t mp_variables_find(struct mp_module *module, const char *symbol)
{
    g_autoptr(GMutexLocker) locker = mp_types_enter(module);
    return locker ? mp_data_symbols_find(module->symbols, symbol) : 0;
}

struct local_search {
    struct mp_types *types;
    struct mp_module *module;
    uint64_t pc, base;
    struct mp_frame_state frame;
    const char *function;
    GArray *variables;
};

/* NULL unless the attribute is one operation at `pc`. */
static const Dwarf_Op *operation_at(Dwarf_Die *die, unsigned name, uint64_t pc)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    bool found = dwarf_getlocation_addr(dwarf_attr(die, name, &attribute), pc, &operations, &count, 1) == 1;
    return found && count == 1 ? operations : NULL;
}

/* 0 if it is not known. */
static uint64_t register_value(struct mp_frame_state frame, unsigned number)
{
    static const unsigned saved[] = {MP_CALLEE_SAVED_REGISTERS};
    for (size_t i = 0; i < G_N_ELEMENTS(saved); i++)
        if (number == saved[i])
            return frame.registers[number];
    return number == MP_REGISTER_SP ? frame.sp : 0;
}

static uint64_t frame_base(Dwarf_Die *function, uint64_t pc, struct mp_frame_state frame)
{
    const Dwarf_Op *operation = operation_at(function, DW_AT_frame_base, pc);
    if (!operation)
        return 0;
    return operation->atom == DW_OP_call_frame_cfa ? frame.caller_sp
                                                   : register_value(frame, operation->atom - DW_OP_reg0);
}

static void add_local(const struct local_search *search, Dwarf_Die *die)
{
    const Dwarf_Op *operation = operation_at(die, DW_AT_location, search->pc);
    const char *name = dwarf_diename(die);
    if (!operation || !name)
        return;
    uint64_t base = operation->atom == DW_OP_fbreg
                        ? search->base
                        : register_value(search->frame, operation->atom - DW_OP_breg0);
    uint64_t value = register_value(search->frame, operation->atom - DW_OP_reg0);
    const struct mp_type *type =
        base || value ? type_of(mp_types_of_entry(search->types, search->module, die)) : NULL;
    if (!type)
        return;
    struct mp_variable variable = {keep(search->types, g_utf8_make_valid(name, -1)),
                                   search->function,
                                   base ? base + operation->number : 0,
                                   MAX(type->size_bytes, sizeof(void *)),
                                   0,
                                   value,
                                   type};
    g_array_append_val(search->variables, variable);
}

static void add_locals(const struct local_search *search, Dwarf_Die *scope, int nesting)
{
    Dwarf_Die die;
    for (int end = nesting == MAX_NESTING || dwarf_child(scope, &die); !end;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            add_local(search, &die);
        else if (tag == DW_TAG_lexical_block && dwarf_haspc(&die, search->pc) == 1)
            add_locals(search, &die, nesting + 1);
    }
}

void mp_variables_local(struct mp_types *types, struct mp_module *module, uint64_t pc,
                        struct mp_frame_state frame, GArray *variables)
{
    g_autoptr(GMutexLocker) locker = mp_types_enter(module);
    struct mp_debug_info *info = locker ? mp_module_debug_info(module) : NULL;
    g_autoptr(GArray) scopes = info ? mp_debug_info_scopes(info, pc) : NULL;
    struct local_search search = {types, module, pc, .frame = frame, .variables = variables};
    for (guint i = 0; scopes && i < scopes->len; i++) {
        Dwarf_Die *scope = &g_array_index(scopes, Dwarf_Die, i), unit;
        if (i == 0)
            search.base = frame_base(scope, pc, frame);
        search.function = mp_die_names_function(mp_debug_info_names(info), scope,
                                                mp_language_of(dwarf_diecu(scope, &unit, NULL, NULL)))
                              .function;
        add_locals(&search, scope, 0);
    }
}

const char *mp_variables_vtable(struct mp_types *types, struct mp_module *module, uint64_t address)
{
    static const char prefix[] = "vtable for ";
    g_autoptr(GMutexLocker) locker = mp_types_enter(module);
    /* An object points past its vtable's first two words, and so to the very end of one without functions. */
    const Elf64_Sym *symbol = locker ? symbol_at(module, address - 2 * sizeof(void *), false) : NULL;
    g_autofree char *name = symbol ? mp_name_from_symbol(module->symbols->names + symbol->st_name) : NULL;
    return name && g_str_has_prefix(name, prefix) ? keep(types, mp_type_name_simplify(name + strlen(prefix)))
                                                  : NULL;
}

const struct mp_type *mp_variables_type_named(struct mp_types *types, struct mp_module *module,
                                              const char *name)
{
    g_autoptr(GMutexLocker) locker = mp_types_enter(module);
    struct mp_data_index *index = locker ? mp_types_index(module) : NULL;
    Dwarf_Die *die = index ? mp_data_index_definition(index, name) : NULL;
    return die ? type_of(mp_types_load(types, module, die)) : NULL;
}

const struct mp_type *mp_variables_type_made(struct mp_types *types, struct mp_module *module,
                                             uint64_t address, uint32_t index, bool by_result)
{
    g_autoptr(GMutexLocker) locker = mp_types_enter(module);
    struct mp_debug_info *info = locker ? mp_module_debug_info(module) : NULL;
    g_autoptr(GArray) scopes = info ? mp_debug_info_scopes(info, address) : NULL;
    if (!scopes || index >= scopes->len)
        return NULL;
    Dwarf_Die *function = &g_array_index(scopes, Dwarf_Die, scopes->len - 1 - index);
    if (!by_result)
        return type_of(mp_types_argument(types, module, function));
    struct mp_dwarf_type *result = mp_types_of_entry(types, module, function);
    return result && result->type.form == MP_TYPE_POINTER
               ? type_of(mp_types_of_entry(types, module, &result->die))
               : NULL;
}
