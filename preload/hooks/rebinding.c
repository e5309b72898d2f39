#include "preload/hooks/rebinding.h"

#include <dlfcn.h>
#include <string.h>

#include "preload/hooks/module_search.h"
#include "preload/recording/thread.h"
#include "preload/recording/unseen.h"
#include "preload/session/dynamic.h"
#include "preload/session/real.h"

/* The C library's allocator. Each has at most three arguments, all in registers. */
#define HEAP_FUNCTIONS(X) \
    X(malloc) X(calloc) X(realloc) X(free) X(memalign) X(aligned_alloc) X(posix_memalign) X(valloc) X(pvalloc)

typedef uintptr_t heap_function(uintptr_t, uintptr_t, uintptr_t);

static bool is_c_library_hooked;

static void report_unseen_call(void *caller)
{
    static _Atomic bool is_reported;
    /* The program's allocator may itself be built on the C library's. */
    if (is_reported || mp_is_internal || mp_self->gate == MP_GATE_BUSY || mp_is_allocator_code(caller) ||
        atomic_exchange(&is_reported, true))
        return;
    struct dl_find_object object;
    mp_unseen_library("opened with RTLD_DEEPBIND uses glibc's allocator and not the program's",
                      _dl_find_object(caller, &object) == 0 ? object.dlfo_link_map->l_name
                                                            : "generated code");
}

#define DEFINE_REPORTER(name) \
    static heap_function *libc_##name; \
    static uintptr_t reporting_##name(uintptr_t first, uintptr_t second, uintptr_t third) \
    { \
        if (!is_c_library_hooked) \
            report_unseen_call(__builtin_return_address(0)); \
        return libc_##name(first, second, third); \
    }
#define AS_REPORTER(name) {#name, reporting_##name, &libc_##name},

HEAP_FUNCTIONS(DEFINE_REPORTER)

static const struct heap_reporter {
    const char *name;
    heap_function *function, **original;
} reporters[] = {HEAP_FUNCTIONS(AS_REPORTER)};

/* Every version of the name, as a preloaded definition stands in for all of them too. */
static bool point_name_at(const struct link_map *module, const char *name, uintptr_t function)
{
    bool done = true;
    for (const ElfW(Sym) *symbol = NULL; (symbol = mp_dynamic_find(module, name, symbol));)
        done &= ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                mp_dynamic_overwrite(module, &(const uintptr_t *){&symbol->st_value}, 1,
                                     function - module->l_addr);
    return done;
}

static const struct heap_reporter *find_reporter(const char *name)
{
    for (size_t i = 0; i < sizeof reporters / sizeof *reporters; i++)
        if (strcmp(reporters[i].name, name) == 0)
            return &reporters[i];
    return NULL;
}

/* The module that a hook forwards to, or else the C library: those after it may be unloaded at any time. */
static const struct link_map *next_definer(const struct link_map *shim, const struct link_map *libc,
                                           const char *name)
{
    const struct link_map *module = shim->l_next;
    while (module != libc && !mp_dynamic_find(module, name, NULL))
        module = module->l_next;
    return module;
}

static bool redirect_hook(const struct link_map *shim, const char *name, uintptr_t hook)
{
    const struct link_map *libc = mp_dynamic_c_library(),
                          *allocator = mp_dynamic_object_at(mp_real.malloc).dlfo_link_map;
    const struct link_map *next = next_definer(shim, libc, name);
    const struct heap_reporter *reporter = find_reporter(name);
    /* These hooks end in the program's free, which may not be the C library's. */
    bool is_sized_free = strcmp(name, "free_sized") == 0 || strcmp(name, "free_aligned_sized") == 0;
    /* Any other module is left alone: it may yet look up the function that comes after its own. */
    bool forwards_there = next == allocator || (next == libc && !reporter && !is_sized_free);
    bool done = !forwards_there || point_name_at(next, name, hook);
    if (reporter && !(forwards_there && next == libc)) {
        *reporter->original = (heap_function *)(libc->l_addr + mp_dynamic_find(libc, name, NULL)->st_value);
        done &= point_name_at(libc, name, (uintptr_t)reporter->function);
    }
    return done;
}

static bool redirect_all_hooks(void)
{
    struct mp_own_exports exports = mp_dynamic_own_exports();
    const void *hook;
    bool done = true;
    for (const char *name; (name = mp_own_exports_next(&exports, &hook));)
        done &= redirect_hook(exports.shim, name, (uintptr_t)hook);
    return done;
}

bool mp_rebinding_redirect(void)
{
    static bool has_tried, done;
    is_c_library_hooked = is_c_library_hooked || mp_module_search_hook_c_library();
    struct mp_internal_section section = mp_internal_begin();
    mp_lock_acquire(&mp_process->lock);
    if (!has_tried) {
        has_tried = true;
        /* Some hooks go through the program's own malloc, if it has one. */
        done = !mp_real.replaced && redirect_all_hooks();
    }
    mp_lock_release(&mp_process->lock);
    mp_internal_end(&section);
    return done || is_c_library_hooked;
}

const char *mp_rebinding_find_other_allocator(void)
{
    const struct link_map *module = mp_dynamic_object_at(reporters).dlfo_link_map;
    while ((module = mp_dynamic_first_definer(module->l_next, "malloc")))
        if (module != mp_dynamic_c_library() && !mp_is_allocator_code(module->l_ld) &&
            !mp_module_search_hooks(module, "malloc"))
            return module->l_name;
    return NULL;
}
