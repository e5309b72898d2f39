#include "core/symbols/debug_info.h"

#include <dwarf.h>
#include <string.h>

#include "core/symbols/die_names.h"
#include "core/symbols/extents.h"
#include "core/symbols/line_table.h"
#include "core/symbols/split_units.h"

enum { MAX_NESTING = 512 };

/* The code in a unit, a function or an inlined call: its functions, or the calls inlined directly into it. */
struct code_parts {
    GArray *bodies; /* struct code_body; NULL until needed */
    GArray *ranges;
};

struct code_body {
    Dwarf_Die die;
    struct code_parts calls;
};

enum search_depth { NOT_SEARCHED, LIKELY_SCOPES, EVERYWHERE };

struct dwarf_unit {
    Dwarf_Die die;  /* has the line table, also when the rest is in a .dwo file */
    Dwarf_Die root; /* of the rest, once it has been needed */
    enum search_depth searched;
    enum mp_language language;
    struct mp_line_table *lines; /* NULL until needed */
    struct code_parts functions;
};

struct mp_debug_info {
    struct mp_elf_file *file;
    Dwarf *dwarf;
    struct mp_elf_file *shared_file;
    Dwarf *shared_dwarf;
    GArray *units;
    GArray *unit_ranges; /* our own, since clang writes no .debug_aranges */
    struct mp_split_units *split_units;
    struct mp_die_names *names;
    Elf_Data *line_section;
};

static GArray *new_array(guint item_size, GDestroyNotify clear)
{
    GArray *array = g_array_new(FALSE, FALSE, item_size);
    g_array_set_clear_func(array, clear);
    return array;
}

static void clear_parts(struct code_parts *parts)
{
    g_clear_pointer(&parts->bodies, g_array_unref);
    g_clear_pointer(&parts->ranges, g_array_unref);
}

static void clear_body(void *body)
{
    clear_parts(&((struct code_body *)body)->calls);
}

static struct code_parts new_parts(void)
{
    return (struct code_parts){new_array(sizeof(struct code_body), clear_body),
                               new_array(sizeof(struct mp_extent), NULL)};
}

static void clear_unit(void *data)
{
    struct dwarf_unit *unit = data;
    clear_parts(&unit->functions);
    g_clear_pointer(&unit->lines, mp_line_table_free);
}

/* False if `die` has no code. The linker leaves code that it discarded at address 0. */
static bool add_ranges_of(Dwarf_Die *die, GArray *ranges, uint32_t value)
{
    guint before = ranges->len;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (start > 0 && start < end)
            mp_extents_add(ranges, start, end, value);
    }
    return ranges->len > before;
}

struct mp_debug_info *mp_debug_info_open(struct mp_elf_file *file, const GPtrArray *packages,
                                         const struct mp_debug_search *search)
{
    Dwarf *dwarf = mp_elf_file_has(file, "debug_info") ? mp_elf_file_open_dwarf(file) : NULL;
    if (!dwarf)
        return NULL;
    struct mp_debug_info *info = g_new0(struct mp_debug_info, 1);
    info->file = file;
    info->dwarf = dwarf;
    info->shared_file = mp_debug_file_find_shared(file, dwarf, search);
    if (info->shared_file) {
        info->shared_dwarf = mp_elf_file_open_dwarf(info->shared_file);
        dwarf_setalt(dwarf, info->shared_dwarf);
    }
    info->split_units = mp_split_units_new(file, packages);
    info->names = mp_die_names_new();
    info->line_section = mp_elf_file_data(file, "debug_line");
    info->units = new_array(sizeof(struct dwarf_unit), clear_unit);
    info->unit_ranges = new_array(sizeof(struct mp_extent), NULL);
    struct dwarf_unit unit = {0};
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit.die, NULL) == 0;) {
        if (!unit.die.addr)
            continue;
        add_ranges_of(&unit.die, info->unit_ranges, info->units->len);
        g_array_append_val(info->units, unit);
    }
    mp_extents_sort(info->unit_ranges);
    return info;
}

const struct mp_elf_file *mp_debug_info_shared_file(const struct mp_debug_info *info)
{
    return info->shared_file;
}

void mp_debug_info_free(struct mp_debug_info *info)
{
    if (!info)
        return;
    g_array_unref(info->units);
    g_array_unref(info->unit_ranges);
    mp_die_names_free(info->names);
    mp_split_units_free(info->split_units);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    mp_elf_file_free(info->shared_file);
    g_free(info);
}

static void add_part(struct code_parts *parts, Dwarf_Die *die)
{
    struct code_body body = {.die = *die};
    if (add_ranges_of(die, parts->ranges, parts->bodies->len))
        g_array_append_val(parts->bodies, body);
}

static struct code_body *find_part(const struct code_parts *parts, uint64_t address)
{
    const struct mp_extent *range = parts->bodies ? mp_extents_find(parts->ranges, address) : NULL;
    return range ? &g_array_index(parts->bodies, struct code_body, range->value) : NULL;
}

static bool may_hold_functions(Dwarf_Die *die, int tag, enum search_depth search)
{
    /* gcc, which says where each entry's sibling is, defines functions outside their namespaces. */
    if (tag == DW_TAG_namespace || tag == DW_TAG_module)
        return search == EVERYWHERE || !dwarf_hasattr(die, DW_AT_sibling);
    return search == EVERYWHERE &&
           (tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
            tag == DW_TAG_enumeration_type || tag == DW_TAG_lexical_block ||
            (tag == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration)));
}

static void collect_functions(struct dwarf_unit *unit, Dwarf_Die *scope, int nesting)
{
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
            add_part(&unit->functions, &die);
        if (nesting < MAX_NESTING && may_hold_functions(&die, tag, unit->searched))
            collect_functions(unit, &die, nesting + 1);
    }
}

static void search_further(struct dwarf_unit *unit)
{
    clear_parts(&unit->functions);
    unit->functions = new_parts();
    unit->searched++;
    collect_functions(unit, &unit->root, 0);
    mp_extents_sort(unit->functions.ranges);
}

/* Types are most of a unit and seldom hold code, so they are searched only after a miss. */
static struct code_body *find_function(struct dwarf_unit *unit, uint64_t address)
{
    struct code_body *function;
    while (!(function = find_part(&unit->functions, address)) && unit->searched != EVERYWHERE)
        search_further(unit);
    return function;
}

static void collect_calls(struct code_parts *calls, Dwarf_Die *scope, int nesting)
{
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine)
            add_part(calls, &die);
        else if (nesting < MAX_NESTING &&
                 (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block))
            collect_calls(calls, &die, nesting + 1);
    }
}

static struct code_body *find_call(struct code_body *caller, uint64_t address)
{
    if (!caller->calls.bodies) {
        caller->calls = new_parts();
        collect_calls(&caller->calls, &caller->die, 0);
        mp_extents_sort(caller->calls.ranges);
    }
    return find_part(&caller->calls, address);
}

static void name_frame(struct mp_debug_info *info, const struct dwarf_unit *unit, struct code_body *body,
                       struct mp_source_frame *frame)
{
    struct mp_function_name name = mp_die_names_function(info->names, &body->die, unit->language);
    frame->function = name.function;
    frame->symbol = name.symbol;
}

/* A symbol is the best name in C, C++ and Rust. In other languages it leaves doubts that DWARF does not. */
static void name_outer_frame(struct mp_debug_info *info, const struct dwarf_unit *unit,
                             struct code_body *function, struct mp_source_frame *frame)
{
    const char *symbol = frame->symbol ? frame->symbol : frame->function;
    if (symbol && (unit->language == MP_LANGUAGE_CXX || unit->language == MP_LANGUAGE_OTHER)) {
        /* A C function that only looked like one of Ada or Fortran. */
        if (frame->symbol && g_strcmp0(dwarf_diename(&function->die), symbol) == 0) {
            frame->function = symbol;
            frame->symbol = NULL;
        }
        return;
    }
    struct mp_function_name name = mp_die_names_function(info->names, &function->die, unit->language);
    if (!name.function)
        return;
    frame->function = name.function;
    frame->symbol = !symbol ? name.symbol : strcmp(symbol, name.function) != 0 ? symbol : NULL;
}

static struct dwarf_unit *open_unit(struct mp_debug_info *info, guint index)
{
    struct dwarf_unit *unit = &g_array_index(info->units, struct dwarf_unit, index);
    if (!unit->root.addr) {
        unit->root = mp_split_units_root(info->split_units, &unit->die);
        unit->language = mp_language_of(&unit->root);
    }
    return unit;
}

static struct dwarf_unit *unit_at(struct mp_debug_info *info, uint64_t address)
{
    const struct mp_extent *range = mp_extents_find(info->unit_ranges, address);
    return range ? open_unit(info, range->value) : NULL;
}

GArray *mp_debug_info_units(struct mp_debug_info *info)
{
    GArray *roots = new_array(sizeof(Dwarf_Die), NULL);
    for (guint i = 0; i < info->units->len; i++)
        g_array_append_val(roots, open_unit(info, i)->root);
    Dwarf_Die root;
    for (Dwarf_CU *at = NULL; dwarf_get_units(info->shared_dwarf, at, &at, NULL, NULL, &root, NULL) == 0;)
        g_array_append_val(roots, root);
    return roots;
}

struct mp_die_names *mp_debug_info_names(const struct mp_debug_info *info)
{
    return info->names;
}

GArray *mp_debug_info_scopes(struct mp_debug_info *info, uint64_t address)
{
    GArray *scopes = new_array(sizeof(Dwarf_Die), NULL);
    struct dwarf_unit *unit = unit_at(info, address);
    for (struct code_body *body = unit ? find_function(unit, address) : NULL;
         body && scopes->len < MAX_NESTING; body = find_call(body, address))
        g_array_append_val(scopes, body->die);
    return scopes;
}

void mp_debug_info_resolve(struct mp_debug_info *info, uint64_t address, struct mp_source_frame *outer,
                           GArray *inlined)
{
    struct dwarf_unit *unit = unit_at(info, address);
    if (!unit)
        return;
    if (!unit->lines)
        unit->lines = mp_line_table_new(&unit->die, info->line_section, &info->file->writing);
    struct mp_source_frame frame = {.inlined = true};
    mp_line_table_find(unit->lines, address, &frame);
    struct code_body *function = find_function(unit, address);
    struct code_body *calls[MAX_NESTING];
    int count = 0;
    for (struct code_body *body = function; body && count < MAX_NESTING && (body = find_call(body, address));)
        calls[count++] = body;
    while (count > 0) {
        struct code_body *call = calls[--count];
        name_frame(info, unit, call, &frame);
        g_array_append_val(inlined, frame);
        frame = (struct mp_source_frame){.inlined = true};
        mp_line_table_find_call(unit->lines, &call->die, &frame);
    }
    outer->file = frame.file;
    outer->line = frame.line;
    if (function)
        name_outer_frame(info, unit, function, outer);
}
