#include "core/symbols/inlining.h"

#include <dwarf.h>

#include "core/symbols/module_state.h"

enum { MAX_NESTING = 512 };

/* NULL if it has none. */
static const void *origin_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin) ? origin.addr
                                                                                          : NULL;
}

static void collect(Dwarf_Die *scope, const void *origin, Dwarf_Addr function, int nesting, GArray *functions)
{
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end && nesting < MAX_NESTING;
         end = dwarf_siblingof(&die, &die)) {
        Dwarf_Addr around = function, base, last;
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && dwarf_ranges(&die, 0, &base, &around, &last) <= 0)
            continue;
        if (tag == DW_TAG_inlined_subroutine && around && origin_of(&die) == origin)
            g_array_append_vals(functions, &(uint64_t){around}, 1);
        else if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
                 tag == DW_TAG_lexical_block || tag == DW_TAG_namespace)
            collect(&die, origin, around, nesting + 1, functions);
    }
}

GArray *mp_module_inlining_functions(struct mp_module *module, uint64_t address)
{
    GArray *functions = g_array_new(false, false, sizeof(uint64_t));
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&module->reading);
    struct mp_debug_info *info = mp_module_read_symbols(module) ? mp_module_debug_info(module) : NULL;
    g_autoptr(GArray) scopes = info ? mp_debug_info_scopes(info, address) : NULL;
    Dwarf_Die *function = scopes && scopes->len ? &g_array_index(scopes, Dwarf_Die, 0) : NULL, unit;
    if (function && origin_of(function) && dwarf_diecu(function, &unit, NULL, NULL))
        collect(&unit, origin_of(function), 0, 0, functions);
    return functions;
}
