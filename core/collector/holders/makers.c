#include "core/collector/holders/makers.h"

#include <string.h>

#include "core/symbols/names.h"
#include "core/symbols/type_names.h"
#include "core/symbols/variables.h"
#include "wire/entry_points.h"

enum { MAX_LOCATIONS = 64 };

enum maker_role {
    ENDS_SEARCH,
    PASSES_ON,
    ALLOCATES_RESULT,   /* T *allocate(n) */
    ALLOCATES_ONE,      /* of its first template argument */
    ALLOCATES_ELEMENTS, /* likewise */
    ALLOCATES_TABLE,
};

/* The first glob that matches a function's plain name decides. */
static const struct {
    const char *glob;
    enum maker_role role;
} roles[] = {
    {"operator new*", PASSES_ON},
    {"std::*__libcpp_*", PASSES_ON},
    {"std::__new_allocator::allocate", ALLOCATES_RESULT},
    {"__gnu_cxx::new_allocator::allocate", ALLOCATES_RESULT},
    {"std::allocator::allocate", ALLOCATES_RESULT},
    {"std::__1::allocator::allocate", ALLOCATES_RESULT},
    {"std::make_unique*", ALLOCATES_ONE},
    {"std::__1::make_unique*", ALLOCATES_ONE},
    {"std::__cxx11::basic_string::*", ALLOCATES_ELEMENTS},
    {"alloc::boxed::Box::new", ALLOCATES_ONE},
    {"alloc::boxed::Box::new_uninit*", ALLOCATES_ONE},
    {"alloc::raw_vec::RawVec::*", ALLOCATES_ELEMENTS},
    {"hashbrown::raw::RawTable::*", ALLOCATES_TABLE},
    {"*__rust_*", PASSES_ON},
    {"*__rdl_*", PASSES_ON},
    {"std::sys::*alloc*", PASSES_ON},
    {"*alloc::alloc::*", PASSES_ON},
    {"alloc::boxed::*", PASSES_ON},
    {"alloc::raw_vec::*", PASSES_ON},
    {"hashbrown::raw::*", PASSES_ON},
    {"hashbrown::alloc::*", PASSES_ON},
};

static enum maker_role role_of(const struct mp_location *location)
{
    g_autofree char *plain = mp_name_plain(location->source.function);
    /* Rust's newer symbols give <Box>::new. */
    g_autoptr(GString) name = g_string_new(plain + strspn(plain, "<"));
    g_string_replace(name, ">::", "::", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        if (g_pattern_match_simple(roles[i].glob, name->str))
            return roles[i].role;
    return ENDS_SEARCH;
}

/* Innermost first. Returns their number. */
static uint32_t list_locations(const struct mp_scan_accounts *accounts, const struct mp_scan_account *account,
                               const struct mp_location **locations)
{
    uint32_t count = 0, named_count = mp_resolver_named_count(accounts->resolver);
    for (uint32_t frame = 0; frame < account->frame_count && account->frames[frame]->id <= named_count;
         frame++)
        for (uint32_t i = 0; i < account->frames[frame]->location_count && count < MAX_LOCATIONS; i++)
            locations[count++] = &account->frames[frame]->locations[i];
    return count;
}

static void find_type(struct mp_maker *maker, const struct mp_location *location, enum maker_role role,
                      struct mp_types *types, GStringChunk *text)
{
    const struct mp_code_address *code = location->code;
    maker->type = mp_variables_type_made(types, code->module ? code->module->symbols : NULL, code->address,
                                         (uint32_t)(location - code->locations), role == ALLOCATES_RESULT);
    maker->makes_arrays = role != ALLOCATES_ONE;
    maker->pads = role == ALLOCATES_TABLE;
    if (maker->type) {
        maker->type_name = maker->type->name;
        return;
    }
    /* Without DWARF, another function may have been inlined into any but these. Rust's names only say "T". */
    const char *function = location->source.function;
    g_autofree char *argument = role == ALLOCATES_RESULT || g_str_has_prefix(function, "std::__cxx11::")
                                    ? mp_type_name_argument(function)
                                    : NULL;
    g_autofree char *name = argument ? mp_type_name_simplify(argument) : NULL;
    maker->type_name = name ? g_string_chunk_insert_const(text, name) : NULL;
}

static const char *site_function(const struct mp_location **locations, uint32_t count, GStringChunk *text)
{
    struct mp_site_start start = {0};
    for (uint32_t i = 0; i < count && mp_site_start_next(&start, locations[i]->role);)
        i++;
    g_autofree char *name =
        mp_name_plain(start.skipped < count ? locations[start.skipped]->source.function : "?");
    return g_string_chunk_insert_const(text, name);
}

struct mp_maker mp_maker_of(const struct mp_scan_accounts *accounts, const struct mp_scan_account *account,
                            struct mp_types *types, GStringChunk *text)
{
    const struct mp_location *locations[MAX_LOCATIONS];
    uint32_t count = list_locations(accounts, account, locations), first = 0;
    const char *entry = mp_entry_point(account->entry).symbol ? mp_entry_point(account->entry).symbol : "";
    struct mp_maker maker = {.function = site_function(locations, count, text),
                             .is_plain_new = g_str_has_prefix(entry, "_Znw"),
                             .is_resizing = g_str_has_prefix(entry, "_Zna") || strstr(entry, "realloc")};
    enum maker_role role = ENDS_SEARCH;
    for (; first < count && (role = role_of(locations[first])) == PASSES_ON; first++)
        maker.is_plain_new |= g_str_has_prefix(locations[first]->source.function, "operator new(");
    maker.call_id = first < count ? locations[first]->code->id : 0;
    if (role <= PASSES_ON)
        return maker;
    find_type(&maker, locations[first], role, types, text);
    maker.is_plain_new &= role == ALLOCATES_ONE;
    for (uint32_t i = first; i < count && !maker.makes_links; i++)
        maker.makes_links = strstr(locations[i]->source.function, ">::_M_allocate_map") != NULL;
    return maker;
}
