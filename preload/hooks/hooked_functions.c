#include "preload/hooks/hooked_functions.h"

#include <errno.h>
#include <string.h>

#include "preload/hooks/instrumented.h"
#include "preload/hooks/resolve.h"
#include "preload/hooks/wrapped_calls.h"
#include "preload/session/detours.h"
#include "preload/session/dynamic.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "wire/text.h"

/* The most important of several names for one function comes first. */
static const char *const of_allocator[] = {"malloc",
                                           "free",
                                           "calloc",
                                           "realloc",
                                           "aligned_alloc",
                                           "memalign",
                                           "posix_memalign",
                                           "valloc",
                                           "pvalloc",
                                           "mallocx",
                                           "rallocx",
                                           "xallocx",
                                           "dallocx",
                                           "sdallocx",
                                           "free_sized",
                                           "free_aligned_sized",
                                           NULL};

/* These only call other hooked functions, or matter only to a shim that the loader binds to. */
static const char *const needless[] = {
    "reallocarray", "on_exit", "__cxa_at_quick_exit", "__gmon_start__", "__asan_default_options", NULL};

static struct {
    pid_t (*fork)(void);
    void *(*dlsym)(void *, const char *);
    void *(*realloc)(void *, size_t), *(*memalign)(size_t, size_t), *(*aligned_alloc)(size_t, size_t);
} real;

/* Handlers that are registered with pthread_atfork could never be taken back. */
static pid_t fork_with_handlers(void)
{
    mp_fork_prepare();
    pid_t child = real.fork();
    int saved_errno = errno;
    (child == 0 ? mp_fork_in_child : mp_fork_in_parent)();
    errno = saved_errno;
    return child;
}

/* This is how a library that is loaded later looks for the shim. The loader must see the real caller. */
static void *find_symbol(void *library, const char *name)
{
    const void *api = library == RTLD_DEFAULT ? mp_instrumented_find(name) : NULL;
    return api ? (void *)api : real.dlsym(library, name);
}

/*
 * glibc's may end in a jump to malloc. With a frame of ours below, that passes the detour by, and a call that
 * sampling has passed over gets no second chance.
 */
#define DEFINE_FRAMED(name, first_type) \
    static void *framed_##name(first_type first, size_t size) \
    { \
        void *block = real.name(first, size); \
        __asm__ volatile(""); \
        return block; \
    }
DEFINE_FRAMED(realloc, void *)
DEFINE_FRAMED(memalign, size_t)
DEFINE_FRAMED(aligned_alloc, size_t)

void mp_hooked_functions_resolve(void)
{
    real.fork = mp_real_next("fork");
    real.dlsym = mp_real_next("dlsym");
    if (!mp_control->sample_bytes)
        return;
    real.realloc = __atomic_exchange_n(&mp_real.realloc, framed_realloc, __ATOMIC_RELAXED);
    real.memalign = __atomic_exchange_n(&mp_real.memalign, framed_memalign, __ATOMIC_RELAXED);
    real.aligned_alloc = __atomic_exchange_n(&mp_real.aligned_alloc, framed_aligned_alloc, __ATOMIC_RELAXED);
}

static bool is_among(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static struct mp_span module_around(const void *address)
{
    struct dl_find_object object = mp_dynamic_object_at(address);
    return (struct mp_span){(uintptr_t)object.dlfo_map_start, (uintptr_t)object.dlfo_map_end};
}

/* Where the allocator calls its own functions from. In an executable that cannot be told. */
static struct mp_span allocator_code(void)
{
    struct mp_definition allocator = mp_detours_find("malloc");
    if (allocator.module != mp_detours_find("gnu_get_libc_version").module)
        return allocator.module->l_prev ? module_around(allocator.address) : (struct mp_span){0};
    struct mp_span range = {UINT64_MAX, 0};
    for (const char *const *name = of_allocator; *name; name++) {
        struct mp_definition function = mp_detours_find(*name);
        uint64_t start = (uintptr_t)function.address;
        if (function.module != allocator.module)
            continue;
        range.start = start < range.start ? start : range.start;
        range.end =
            start + function.symbol->st_size > range.end ? start + function.symbol->st_size : range.end;
    }
    return range;
}

static bool add(const char *name, const void *hook, struct mp_span bypass, bool is_required)
{
    struct mp_definition function = mp_detours_find(name);
    if (!function.module || ELF64_ST_TYPE(function.symbol->st_info) != STT_FUNC)
        return true;
    struct mp_detour detour = {.function = (uintptr_t)function.address,
                               .size_bytes = function.symbol->st_size,
                               .hook = (uintptr_t)hook,
                               .bypasses = {{module_around(add).start, (uintptr_t)mp_wrap_code}, bypass},
                               .is_required = is_required};
    MP_JOIN(detour.name, name);
    return mp_detours_of(function.address) || mp_detours_add(&detour);
}

static bool is_operator(const char *name)
{
    return strncmp(name, "_Z", 2) == 0;
}

/* Beside a program's or an allocator's own operators, the standard ones must go on calling those. */
static bool are_operators_standard(void)
{
    const void *hook;
    struct mp_own_exports exports = mp_dynamic_own_exports();
    for (const char *name; (name = mp_own_exports_next(&exports, &hook));) {
        const struct link_map *module = is_operator(name) ? mp_detours_find(name).module : NULL;
        if (module && !mp_hooks_new_is_standard_library(module))
            return false;
    }
    return true;
}

bool mp_hooked_functions_list(void)
{
    const struct link_map *allocator = mp_detours_find("malloc").module;
    const struct mp_span own_calls = allocator_code(), none = {0};
    const struct mp_span libc = module_around(mp_detours_find("gnu_get_libc_version").address);
    struct mp_own_exports exports = mp_dynamic_own_exports();
    bool is_listed = true, hooks_operators = are_operators_standard();
    for (const char *const *name = of_allocator; *name; name++)
        if (mp_detours_find(*name).module == allocator)
            is_listed &= add(
                *name, (char *)exports.shim->l_addr + mp_dynamic_find(exports.shim, *name, NULL)->st_value,
                own_calls, true);
    /* The C library's own calls of these matter: from exit and from daemon. */
    is_listed &=
        add("_exit", (char *)exports.shim->l_addr + mp_dynamic_find(exports.shim, "_exit", NULL)->st_value,
            none, false);
    is_listed &= add("fork", fork_with_handlers, none, false) && add("dlsym", find_symbol, libc, false);
    const void *hook;
    for (const char *name; (name = mp_own_exports_next(&exports, &hook));) {
        const struct link_map *module = mp_detours_find(name).module;
        if (is_operator(name) && (hooks_operators || (module == allocator && module->l_prev)))
            is_listed &= add(name, hook, own_calls, module == allocator);
        else if (!is_operator(name) && !is_among(of_allocator, name) && !is_among(needless, name))
            is_listed &= add(name, hook, libc, false);
    }
    return is_listed;
}
