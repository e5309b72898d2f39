#include "core/symbols/debug_info.h"

#include <dwarf.h>

#include "core/symbols/debug_file.h"
#include "core/symbols/die_names.h"
#include "core/symbols/extents.h"

enum { MAX_NESTING = 512, NOT_INLINED = -1 };

struct inlined_call {
    Dwarf_Die die;
    int caller; /* index of the call that this one is inside, or NOT_INLINED */
};

struct function {
    Dwarf_Die die;
    GArray *calls;       /* struct inlined_call; NULL until needed */
    GArray *call_ranges; /* in tree order, so the last one that holds an address is the innermost */
};

enum search { NOT_SEARCHED, NAMESPACES, EVERYWHERE };

struct unit {
    Dwarf_Die die; /* has the line table, also when the rest is in a .dwo file */
    enum search searched;
    bool cxx;
    GArray *functions;
    GArray *function_ranges;
};

struct mp_debug_info {
    Dwarf *dwarf;
    struct mp_elf_file *shared_file;
    Dwarf *shared_dwarf;
    GArray *units;
    GArray *unit_ranges; /* our own, since clang writes no .debug_aranges */
    struct mp_die_names *names;
    GHashTable *paths; /* by the address of libdw's string */
};

static GArray *new_array(guint item_size, GDestroyNotify clear)
{
    GArray *array = g_array_new(FALSE, FALSE, item_size);
    g_array_set_clear_func(array, clear);
    return array;
}

static void clear_function(void *data)
{
    struct function *function = data;
    g_clear_pointer(&function->calls, g_array_unref);
    g_clear_pointer(&function->call_ranges, g_array_unref);
}

static void clear_unit(void *data)
{
    struct unit *unit = data;
    g_clear_pointer(&unit->functions, g_array_unref);
    g_clear_pointer(&unit->function_ranges, g_array_unref);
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

struct mp_debug_info *mp_debug_info_open(const struct mp_elf_file *file, bool debuginfod)
{
    Dwarf *dwarf = mp_elf_file_has_dwarf(file) ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return NULL;
    struct mp_debug_info *info = g_new0(struct mp_debug_info, 1);
    info->dwarf = dwarf;
    info->shared_file = mp_debug_file_find_shared(file, dwarf, debuginfod);
    if (info->shared_file) {
        info->shared_dwarf = dwarf_begin_elf(info->shared_file->elf, DWARF_C_READ, NULL);
        dwarf_setalt(dwarf, info->shared_dwarf);
    }
    info->names = mp_die_names_new();
    info->paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    info->units = new_array(sizeof(struct unit), clear_unit);
    info->unit_ranges = new_array(sizeof(struct mp_extent), NULL);
    struct unit unit = {0};
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit.die, NULL) == 0;) {
        if (unit.die.addr && add_ranges_of(&unit.die, info->unit_ranges, info->units->len))
            g_array_append_val(info->units, unit);
    }
    mp_extents_sort(info->unit_ranges);
    return info;
}

void mp_debug_info_free(struct mp_debug_info *info)
{
    if (!info)
        return;
    g_array_unref(info->units);
    g_array_unref(info->unit_ranges);
    g_hash_table_unref(info->paths);
    mp_die_names_free(info->names);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    mp_elf_file_free(info->shared_file);
    g_free(info);
}

static bool may_hold_functions(int tag, enum search search)
{
    if (tag == DW_TAG_namespace || tag == DW_TAG_module)
        return true;
    return search == EVERYWHERE &&
           (tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
            tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block);
}

static void collect_functions(struct unit *unit, Dwarf_Die *scope, int nesting)
{
    Dwarf_Die die;
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)) &&
            add_ranges_of(&die, unit->function_ranges, unit->functions->len)) {
            struct function function = {.die = die};
            g_array_append_val(unit->functions, function);
        }
        if (nesting < MAX_NESTING && may_hold_functions(tag, unit->searched))
            collect_functions(unit, &die, nesting + 1);
    }
}

static void search_further(struct unit *unit)
{
    Dwarf_Die split = {0};
    uint8_t type = 0;
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    Dwarf_Die *root = type == DW_UT_skeleton && split.addr ? &split : &unit->die;
    int language = dwarf_srclang(root);
    unit->cxx = language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
                language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
    clear_unit(unit);
    unit->functions = new_array(sizeof(struct function), clear_function);
    unit->function_ranges = new_array(sizeof(struct mp_extent), NULL);
    unit->searched++;
    collect_functions(unit, root, 0);
    mp_extents_sort(unit->function_ranges);
}

/* Types are most of a unit and seldom hold code, so they are searched only after a miss. */
static struct function *find_function(struct unit *unit, uint64_t address)
{
    for (;; search_further(unit)) {
        const struct mp_extent *range =
            unit->functions ? mp_extents_find(unit->function_ranges, address) : NULL;
        if (range)
            return &g_array_index(unit->functions, struct function, range->value);
        if (unit->searched == EVERYWHERE)
            return NULL;
    }
}

static void collect_calls(struct function *function, Dwarf_Die *scope, int caller, int nesting)
{
    Dwarf_Die die;
    if (nesting >= MAX_NESTING)
        return;
    for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine) {
            struct inlined_call call = {die, caller};
            guint index = function->calls->len;
            g_array_append_val(function->calls, call);
            add_ranges_of(&die, function->call_ranges, index);
            collect_calls(function, &die, (int)index, nesting + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
            collect_calls(function, &die, caller, nesting + 1);
        }
    }
}

static int find_innermost_call(struct function *function, uint64_t address)
{
    if (!function->calls) {
        function->calls = new_array(sizeof(struct inlined_call), NULL);
        function->call_ranges = new_array(sizeof(struct mp_extent), NULL);
        collect_calls(function, &function->die, NOT_INLINED, 0);
    }
    for (guint i = function->call_ranges->len; i-- > 0;) {
        const struct mp_extent *range = &g_array_index(function->call_ranges, struct mp_extent, i);
        if (address - range->start < range->size)
            return (int)range->value;
    }
    return NOT_INLINED;
}

static const char *full_path(struct mp_debug_info *info, struct unit *unit, const char *file)
{
    if (!file)
        return NULL;
    char *path = g_hash_table_lookup(info->paths, file);
    if (path)
        return path;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    if (folder && !g_path_is_absolute(folder))
        folder = NULL;
    g_autofree char *absolute =
        folder || g_path_is_absolute(file) ? g_canonicalize_filename(file, folder) : NULL;
    path = g_utf8_make_valid(absolute ? absolute : file, -1);
    g_hash_table_insert(info->paths, (void *)file, path);
    return path;
}

static struct mp_source_frame call_site(struct mp_debug_info *info, struct unit *unit, Dwarf_Die *call)
{
    struct mp_source_frame frame = {0};
    Dwarf_Attribute attribute;
    Dwarf_Files *files = NULL;
    Dwarf_Word number = 0;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        frame.file = full_path(info, unit, dwarf_filesrc(files, number, NULL, NULL));
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        frame.line = (int)number;
    return frame;
}

void mp_debug_info_resolve(struct mp_debug_info *info, uint64_t address, const char *symbol_name,
                           GArray *frames)
{
    struct mp_source_frame frame = {0};
    const struct mp_extent *range = mp_extents_find(info->unit_ranges, address);
    struct unit *unit = range ? &g_array_index(info->units, struct unit, range->value) : NULL;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
    if (line) {
        frame.file = full_path(info, unit, dwarf_linesrc(line, NULL, NULL));
        dwarf_lineno(line, &frame.line);
    }
    struct function *function = unit ? find_function(unit, address) : NULL;
    for (int index = function ? find_innermost_call(function, address) : NOT_INLINED; index != NOT_INLINED;) {
        struct inlined_call *call = &g_array_index(function->calls, struct inlined_call, index);
        frame.function = mp_die_names_function(info->names, &call->die, unit->cxx);
        frame.inlined = true;
        g_array_append_val(frames, frame);
        frame = call_site(info, unit, &call->die);
        index = call->caller;
    }
    frame.function = symbol_name;
    if (!symbol_name && function)
        frame.function = mp_die_names_function(info->names, &function->die, unit->cxx);
    g_array_append_val(frames, frame);
}
