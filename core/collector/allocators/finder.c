#include "core/collector/allocators/finder.h"

#include <string.h>

#include "core/collector/allocators/families.h"
#include "core/collector/allocators/planner.h"
#include "core/symbols/code.h"
#include "core/symbols/inlining.h"
#include "core/symbols/names.h"
#include "wire/entry_points.h"

/* libstdc++'s operator new is a short loop around malloc. */
enum { MAX_STANDARD_NEW_BYTES = 160 };

struct symbol {
    const char *name;
    uint64_t address, size_bytes;
    bool is_local;
};

struct finder {
    struct mp_module *module;
    uint64_t bias;
    const GPtrArray *named;
    GArray *symbols;     /* those that may matter */
    GHashTable *by_name; /* into `symbols` */
    GArray *found;

    /* The group that is being filled. */
    struct mp_found_function model;
    guint group_start;
    char *obstacle;
};

static bool may_matter(const struct finder *finder, const char *name)
{
    static const char *const mangled[] = {"_Zn",           "_Zd",          "_ZN16", "_ZSt15get_new_handler",
                                          "_ZL9handleOOM", "_Z9handleOOM", NULL};
    static const char *const starts[] = {"mi_",
                                         "_mi_",
                                         "tc_",
                                         "scalable_",
                                         "unix_mmap",
                                         "__",
                                         "gnu_",
                                         "_dl_debug_state",
                                         "runtime.goexit",
                                         "glXSwap",
                                         "eglSwap",
                                         "eglGetProc",
                                         "vkQueuePresent",
                                         "vkGet",
                                         NULL};
    for (guint i = 0; i < finder->named->len; i++)
        if (strstr(name, ((const struct mp_named_function *)finder->named->pdata[i])->last_word))
            return true;
    if (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'))
        return mp_name_starts_with_any(name, mangled);
    return strstr(name, "all") || strstr(name, "free") || strstr(name, "memalign") ||
           strstr(name, "pages_") || mp_name_starts_with_any(name, starts);
}

static void note_symbol(void *data, const char *name, uint64_t address, uint64_t size_bytes, bool is_local)
{
    struct finder *finder = data;
    if (may_matter(finder, name))
        g_array_append_vals(finder->symbols, &(struct symbol){name, address, size_bytes, is_local}, 1);
}

static const struct symbol *symbol_at(const struct finder *finder, guint index)
{
    return &g_array_index(finder->symbols, struct symbol, index);
}

/* Of several with one name, a global one is the allocator's, and the others are some file's own. */
static void index_symbols(struct finder *finder)
{
    for (guint i = 0; i < finder->symbols->len; i++) {
        const struct symbol *symbol = symbol_at(finder, i);
        char *name = g_strndup(symbol->name, strcspn(symbol->name, "@"));
        if (symbol->is_local && g_hash_table_contains(finder->by_name, name))
            g_free(name);
        else
            g_hash_table_insert(finder->by_name, name, (void *)symbol);
    }
}

static const struct symbol *find(const struct finder *finder, const char *prefix, const char *name)
{
    g_autofree char *whole = g_strconcat(prefix, name, NULL);
    return g_hash_table_lookup(finder->by_name, whole);
}

static void begin_group(struct finder *finder, enum mp_allocator_kind kind, const char *text)
{
    finder->group_start = finder->found->len;
    finder->model = (struct mp_found_function){.group = (uint16_t)finder->group_start, .kind = (uint8_t)kind};
    g_strlcpy(finder->model.text, text, sizeof finder->model.text);
}

static void obstruct(struct finder *finder, const struct symbol *symbol, const char *reason)
{
    g_autofree char *name = mp_name_from_symbol(symbol->name);
    if (!finder->obstacle)
        finder->obstacle = g_strdup_printf("%.70s cannot be hooked safely, since %s", name, reason);
}

static void append_refusal(struct finder *finder, uint64_t address)
{
    struct mp_found_function refusal = finder->model;
    refusal.address = address;
    refusal.signature.role = MP_FUNCTION_REFUSED;
    g_strlcpy(refusal.text, finder->obstacle, sizeof refusal.text);
    g_clear_pointer(&finder->obstacle, g_free);
    g_array_append_val(finder->found, refusal);
}

/* Half an allocator would give wrong numbers. */
static void end_group(struct finder *finder)
{
    if (!finder->obstacle)
        return;
    uint64_t address = g_array_index(finder->found, struct mp_found_function, finder->group_start).address;
    g_array_set_size(finder->found, finder->group_start);
    append_refusal(finder, address);
}

static bool is_hooked(const struct finder *finder, uint64_t address)
{
    for (guint i = 0; i < finder->found->len; i++) {
        const struct mp_found_function *function = &g_array_index(finder->found, struct mp_found_function, i);
        if (function->address == address && function->signature.role < MP_FUNCTION_USABLE_SIZE)
            return true;
    }
    return false;
}

static void add(struct finder *finder, const struct symbol *symbol, struct mp_signature signature)
{
    struct mp_found_function function = finder->model;
    function.address = finder->bias + symbol->address;
    function.size_bytes = (uint32_t)symbol->size_bytes;
    function.signature = signature;
    function.is_malloc = symbol == find(finder, "", "malloc");
    bool gets_detour = signature.role < MP_FUNCTION_USABLE_SIZE;
    if (gets_detour && is_hooked(finder, function.address))
        return;
    /* A trial, with any slot within reach. */
    uint8_t slot[MP_DETOUR_SLOT_BYTES];
    struct mp_detour detour = {function.address, function.size_bytes,
                               .slot = function.address & -UINT64_C(64)};
    const char *reason =
        gets_detour ? mp_planner_plan_in_file(&detour, finder->module, finder->bias, slot) : NULL;
    /* An empty operator delete must not stand against an operator new that only calls malloc. */
    if (reason && function.kind == MP_ALLOCATOR_OWN && signature.role == MP_FUNCTION_RELEASES &&
        function.size_bytes < MP_DETOUR_JUMP_BYTES && finder->found->len > finder->group_start) {
        g_array_index(finder->found, struct mp_found_function, finder->group_start).is_partial = true;
        return;
    }
    if (reason)
        obstruct(finder, symbol, reason);
    g_array_append_val(finder->found, function);
}

static void add_all(struct finder *finder, const char *prefix, const struct mp_known_function *functions)
{
    for (; functions->name; functions++) {
        const struct symbol *symbol = find(finder, prefix, functions->name);
        if (symbol)
            add(finder, symbol, functions->signature);
    }
}

static void add_mappers(struct finder *finder, const char *const *globs)
{
    for (; *globs; globs++)
        for (guint i = 0; i < finder->symbols->len; i++)
            if (g_pattern_match_simple(*globs, symbol_at(finder, i)->name))
                add(finder, symbol_at(finder, i), (struct mp_signature){.role = MP_FUNCTION_MAPS});
}

static bool are_aliases(const struct symbol *a, const struct symbol *b)
{
    return a && b && a->address == b->address;
}

/* A program may have jemalloc's malloc and operators of its own. */
static bool has_jemallocs_operators(const struct finder *finder)
{
    return find(finder, "", "_ZL9handleOOMmb") || find(finder, "", "_Z9handleOOMmb");
}

/* What a module's standard names have been found to belong to. */
struct claims {
    bool has_malloc, has_operators;
};

static void add_jemalloc(struct finder *finder, const char *prefix, struct claims *claims)
{
    if (!*prefix && claims->has_malloc)
        return;
    begin_group(finder, MP_ALLOCATOR_KNOWN, "jemalloc");
    add_all(finder, prefix, mp_c_functions);
    add_all(finder, prefix, mp_jemalloc_functions);
    if (!*prefix && has_jemallocs_operators(finder)) {
        add_all(finder, "", mp_operators);
        claims->has_operators = true;
    }
    claims->has_malloc |= !*prefix;
    add_mappers(finder, mp_jemalloc_mappers);
    end_group(finder);
}

/* A program's own x_malloc and x_mallocx must not pass for it, and a linker may have dropped any function. */
static bool is_jemallocs_prefix(const struct finder *finder, const char *prefix)
{
    bool is_usual = !*prefix || g_str_has_prefix(prefix, "je_") || g_str_has_suffix(prefix, "_je_") ||
                    g_str_has_suffix(prefix, "jem_");
    return find(finder, prefix, "je_malloc_default") || find(finder, prefix, "mallctlnametomib") ||
           (is_usual && (find(finder, prefix, "mallocx") || find(finder, prefix, "sdallocx") ||
                         find(finder, prefix, "mallctl") || find(finder, prefix, "malloc_default")));
}

static void add_jemallocs(struct finder *finder, struct claims *claims)
{
    g_autoptr(GHashTable) prefixes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < finder->symbols->len; i++) {
        const char *name = symbol_at(finder, i)->name;
        if (!g_str_has_suffix(name, "malloc") && !g_str_has_suffix(name, "mallocx"))
            continue;
        g_autofree char *prefix = g_strndup(name, (size_t)(g_strrstr(name, "malloc") - name));
        if (is_jemallocs_prefix(finder, prefix) && g_hash_table_add(prefixes, g_strdup(prefix)))
            add_jemalloc(finder, prefix, claims);
    }
}

static void add_family(struct finder *finder, const struct mp_family *family, struct claims *claims)
{
    if (!find(finder, "", family->signs[0]) && !find(finder, "", family->signs[1]))
        return;
    begin_group(finder, MP_ALLOCATOR_KNOWN, family->name);
    if (!claims->has_malloc && are_aliases(find(finder, "", "free"), find(finder, family->prefix, "free"))) {
        add_all(finder, "", mp_c_functions);
        claims->has_malloc = true;
    }
    if (!claims->has_operators &&
        are_aliases(find(finder, "", "_Znwm"), find(finder, family->prefix, "new"))) {
        add_all(finder, "", mp_operators);
        claims->has_operators = true;
    }
    add_all(finder, family->prefix, mp_c_functions);
    add_all(finder, family->prefix, family->functions);
    add_mappers(finder, family->mappers);
    end_group(finder);
}

static bool has_standard_new(const struct finder *finder)
{
    return find(finder, "", "_ZSt15get_new_handlerv") &&
           find(finder, "", "_Znwm")->size_bytes <= MAX_STANDARD_NEW_BYTES;
}

static bool is_in_group(const struct finder *finder, uint64_t address)
{
    for (guint i = finder->group_start; i < finder->found->len; i++) {
        const struct mp_found_function *function = &g_array_index(finder->found, struct mp_found_function, i);
        if (finder->bias + address - function->address < function->size_bytes)
            return true;
    }
    return false;
}

/* Only an allocator that is compiled with the program can be. */
static void mark_inlined(struct finder *finder)
{
    for (guint i = finder->group_start; i < finder->found->len && !finder->obstacle; i++) {
        struct mp_found_function *function = &g_array_index(finder->found, struct mp_found_function, i);
        g_autoptr(GArray) others =
            mp_module_inlining_functions(finder->module, function->address - finder->bias);
        for (guint j = 0; j < others->len && function->signature.role < MP_FUNCTION_USABLE_SIZE; j++)
            function->is_partial |= !is_in_group(finder, g_array_index(others, uint64_t, j));
    }
}

static void add_own(struct finder *finder, const struct mp_known_function *functions, const char *name)
{
    begin_group(finder, MP_ALLOCATOR_OWN, name);
    add_all(finder, "", functions);
    mark_inlined(finder);
    end_group(finder);
}

/* Its reallocarray calls whichever realloc the process uses, so that block may be another allocator's. */
static void add_glibc(struct finder *finder)
{
    begin_group(finder, MP_ALLOCATOR_KNOWN, "glibc");
    for (const struct mp_known_function *function = mp_c_functions; function->name; function++) {
        const struct symbol *symbol = find(finder, "", function->name);
        if (symbol && function->signature.entry != MP_ENTRY_REALLOCARRAY)
            add(finder, symbol, function->signature);
    }
    end_group(finder);
}

static void add_allocators(struct finder *finder, bool is_interposed)
{
    struct claims claims = {is_interposed, is_interposed};
    add_jemallocs(finder, &claims);
    for (const struct mp_family *family = mp_families; family->name; family++)
        add_family(finder, family, &claims);
    bool has_malloc = !claims.has_malloc && find(finder, "", "malloc") && find(finder, "", "free");
    if (has_malloc && find(finder, "", "gnu_get_libc_version"))
        add_glibc(finder);
    else if (has_malloc)
        add_own(finder, mp_c_functions, "malloc");
    if (!claims.has_operators && find(finder, "", "_Znwm") && !has_standard_new(finder))
        add_own(finder, mp_operators, "operator new");
}

static void add_named_symbol(struct finder *finder, struct mp_named_function *function,
                             const struct symbol *symbol)
{
    const char *suffix = symbol->name + mp_name_symbol_length(symbol->name);
    /* These are pieces of the function, which are reached through its entry or its inlined start. */
    if (strstr(suffix, ".cold") || strstr(suffix, ".part"))
        return;
    function->is_found = true;
    add(finder, symbol, function->signature);
    if (function->pool && (strstr(suffix, ".isra") || strstr(suffix, ".constprop")))
        obstruct(finder, symbol, "the compiler has made a copy of it with other arguments");
    if (find(finder, "", "runtime.goexit.abi0") && strchr(function->name, '.'))
        obstruct(finder, symbol, "Go runs it on a small stack");
}

/* The functions of one rule, or of neighbouring ones for a pool, are a group. */
static void add_named(struct finder *finder)
{
    const char *pool = NULL;
    begin_group(finder, MP_ALLOCATOR_NONE, "");
    for (guint i = 0; i < finder->named->len; i++) {
        struct mp_named_function *function = finder->named->pdata[i];
        if (!function->pool && mp_swap_named(function->name) < MP_SWAPS)
            continue;
        if (g_strcmp0(pool, function->pool) != 0) {
            mark_inlined(finder);
            end_group(finder);
            pool = function->pool;
            begin_group(finder, pool ? MP_ALLOCATOR_TRACKED : MP_ALLOCATOR_NONE, pool ? pool : "");
        }
        for (guint j = 0; j < finder->symbols->len; j++)
            if (mp_named_function_matches(function, symbol_at(finder, j)->name))
                add_named_symbol(finder, function, symbol_at(finder, j));
    }
    mark_inlined(finder);
    end_group(finder);
}

/* `symbol` may be NULL. */
static void add_alone(struct finder *finder, const struct symbol *symbol, struct mp_signature signature)
{
    begin_group(finder, MP_ALLOCATOR_NONE, "");
    if (symbol)
        add(finder, symbol, signature);
    end_group(finder);
}

/* The function of --frame-on takes the place of all others. */
static bool is_swap_wanted(const struct finder *finder, enum mp_swap swap)
{
    const struct mp_named_function *chosen = mp_named_functions_frame_on(finder->named);
    return !chosen || mp_swap_named(chosen->name) == swap;
}

static void add_swap(struct finder *finder, const struct symbol *symbol, enum mp_swap swap)
{
    struct mp_named_function *chosen = mp_named_functions_frame_on(finder->named);
    if (!symbol || !is_swap_wanted(finder, swap))
        return;
    add_alone(finder, symbol, (struct mp_signature){MP_FUNCTION_SWAPS, .entry = (uint16_t)swap});
    if (chosen)
        chosen->is_found = true;
}

/* GLX's lookups give only exported swaps. A Vulkan layer has lookups too, but only the loader calls those. */
static void add_swaps(struct finder *finder)
{
    static const struct {
        const char *name;
        struct mp_signature signature;
    } lookups[] = {
        {"eglGetProcAddress", {MP_FUNCTION_LOOKS_UP_SWAPS, .block = 1, .entry = MP_SWAP_EGL}},
        {"vkGetInstanceProcAddr", {MP_FUNCTION_LOOKS_UP_SWAPS, .block = 2, .entry = MP_SWAP_VULKAN}},
        {"vkGetDeviceProcAddr", {MP_FUNCTION_LOOKS_UP_SWAPS, .block = 2, .entry = MP_SWAP_VULKAN}},
    };
    for (enum mp_swap swap = 0; swap < MP_SWAPS; swap++) {
        enum mp_swap interface = mp_swap_interface(swap);
        if (!is_swap_wanted(finder, swap) || !find(finder, "", mp_swap_name(interface)))
            continue;
        add_swap(finder, find(finder, "", mp_swap_name(swap)), swap);
        for (size_t i = 0; i < G_N_ELEMENTS(lookups); i++)
            if (lookups[i].signature.entry == interface)
                add_alone(finder, find(finder, "", lookups[i].name), lookups[i].signature);
    }
}

/* A closed driver may have no unwind tables. Where functions are aligned, a jump fits into any of them. */
static uint64_t measure_function(struct mp_module *module, uint64_t start)
{
    enum { ALIGNMENT = 16 };
    struct mp_function function;
    if (mp_module_function_at(module, start, &function))
        return function.start == start ? function.end - start : 0;
    return start % ALIGNMENT ? 0 : ALIGNMENT;
}

void mp_find_swap_at(struct mp_module *module, uint64_t bias, uint64_t address, enum mp_swap swap,
                     const GPtrArray *named, GArray *found)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    struct finder finder = {module, bias, named, .by_name = by_name, .found = found};
    struct symbol symbol = {.name = mp_swap_name(swap), .address = address - bias};
    symbol.size_bytes = measure_function(module, symbol.address);
    add_swap(&finder, &symbol, swap);
}

void mp_find_functions(struct mp_module *module, uint64_t bias, enum mp_search_scope scope,
                       const GPtrArray *named, GArray *found)
{
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct symbol));
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct finder finder = {module, bias, named, symbols, by_name, .found = found};
    mp_module_each_function(module, note_symbol, &finder);
    index_symbols(&finder);
    /* A sanitizer's malloc is there to be left alone. */
    if (scope <= MP_SEARCH_BUT_STANDARD_NAMES && !find(&finder, "", "__sanitizer_print_stack_trace"))
        add_allocators(&finder, scope == MP_SEARCH_BUT_STANDARD_NAMES);
    if (scope == MP_SEARCH_LOADER) {
        add_alone(&finder, find(&finder, "", "_dl_debug_state"),
                  (struct mp_signature){.role = MP_FUNCTION_TELLS_OF_LOADS});
        return;
    }
    add_named(&finder);
    add_swaps(&finder);
    add_alone(&finder, find(&finder, "", "__lsan_default_suppressions"),
              (struct mp_signature){.role = MP_FUNCTION_SUPPRESSIONS});
}
