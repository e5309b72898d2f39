#include "preload/hooks/found_functions.h"

#include "preload/hooks/linked_allocators.h"
#include "preload/recording/allocator_stats.h"
#include "preload/recording/built_in_suppressions.h"
#include "preload/recording/note.h"
#include "preload/recording/unseen.h"
#include "preload/session/detours.h"
#include "preload/session/dynamic.h"
#include "preload/session/linked_code.h"
#include "preload/session/real.h"
#include "preload/unwinding/readable.h"
#include "wire/text.h"

enum { MAX_ALLOCATORS = 128 };

/* By the number of the detour. */
static struct mp_function_hook hooks[MP_MAX_DETOURS];
static struct mp_linked_allocator allocators[MAX_ALLOCATORS];

/* What has been announced of the process's allocators. */
static struct {
    char name[MP_MAX_POOL_BYTES];
    unsigned facts;
} linked;

static struct mp_linked_allocator *new_allocator(const struct mp_found_function *first)
{
    bool is_used[MAX_ALLOCATORS] = {0};
    for (uint32_t i = 0; i < mp_detours_count(); i++)
        if (hooks[i].allocator)
            is_used[hooks[i].allocator - allocators] = true;
    const bool *unused = memchr(is_used, false, sizeof is_used);
    if (!unused)
        return NULL;
    struct mp_linked_allocator *allocator = &allocators[unused - is_used];
    *allocator = (struct mp_linked_allocator){.kind = first->kind};
    MP_JOIN(allocator->name, first->text);
    return allocator;
}

static bool list_detour(const struct link_map *module, const struct mp_found_function *function,
                        struct mp_linked_allocator *allocator, const struct mp_discoveries *discoveries)
{
    if (mp_detours_original((void *)function->address) != (void *)function->address)
        return true;
    const void *hook =
        function->kind == MP_ALLOCATOR_KNOWN ? mp_linked_allocators_hook(&function->signature) : NULL;
    if (!hook)
        mp_wrapped_calls_prepare(discoveries);
    struct mp_detour wanted = {.function = function->address,
                               .size_bytes = function->size_bytes,
                               .hook = (uintptr_t)(hook ? hook : mp_wrap_code),
                               .style = hook ? MP_DETOUR_WITH_ARGUMENT : MP_DETOUR_KEEPING_REGISTERS,
                               .is_required = function->kind != MP_ALLOCATOR_NONE};
    MP_JOIN(wanted.name, function->text);
    struct mp_detour *detour = mp_detours_add(&wanted);
    if (!detour)
        return false;
    struct mp_function_hook *context = &hooks[detour - mp_detours_at(0)];
    *context = (struct mp_function_hook){mp_detours_original((void *)function->address), allocator,
                                         function->signature, module, module->l_addr};
    detour->context = (uintptr_t)context;
    return true;
}

static void take_helper(struct mp_linked_allocator *allocator, const struct mp_found_function *function)
{
    void *address = (void *)function->address;
    if (function->signature.role == MP_FUNCTION_USABLE_SIZE)
        allocator->usable_size = address;
    else if (function->signature.role == MP_FUNCTION_SIZE_CLASS)
        allocator->size_class = address;
    else if (function->signature.role == MP_FUNCTION_VISITS_HEAP)
        allocator->visit_heap = address;
    else if (function->signature.role == MP_FUNCTION_MAPS)
        mp_linked_code_add_mapper(
            (struct mp_span){function->address, function->address + function->size_bytes});
}

const struct mp_found_function *mp_found_functions_list(const struct link_map *module,
                                                        const struct mp_found_function *first,
                                                        const struct mp_found_function *end,
                                                        const struct mp_discoveries *discoveries,
                                                        bool *has_room)
{
    struct mp_linked_allocator *allocator = first->kind == MP_ALLOCATOR_NONE ? NULL : new_allocator(first);
    *has_room &= allocator || first->kind == MP_ALLOCATOR_NONE;
    const struct mp_found_function *function = first;
    for (; function < end && function->group == first->group; function++) {
        if (function->signature.role < MP_FUNCTION_USABLE_SIZE)
            *has_room = *has_room && list_detour(module, function, allocator, discoveries);
        else if (allocator)
            take_helper(allocator, function);
    }
    return function;
}

static void write_note(void)
{
    if (linked.name[0] || linked.facts)
        mp_note_fact(MP_NOTE_LINKED_ALLOCATOR, linked.facts, linked.name);
}

void mp_found_functions_after_fork(void)
{
    write_note();
}

bool mp_found_functions_serve_malloc(void)
{
    return linked.facts & MP_LINKED_IS_KNOWN;
}

/* Without the names of its inner functions, what jemalloc maps as it starts could not be told for its own. */
static void start_jemalloc(const struct mp_found_function *size_class)
{
    mp_linked_state = MP_LINKED_RUNNING;
    ((size_t(*)(size_t, int))size_class->address)(1, 0);
    mp_linked_state = MP_LINKED_IDLE;
}

static bool is_programs_malloc(const struct mp_found_function *function)
{
    const struct link_map *first = mp_dynamic_first_definer(mp_real.loader->r_map, "malloc");
    return function->is_malloc && first == mp_dynamic_object_at((void *)function->address).dlfo_link_map;
}

void mp_found_functions_announce(const struct mp_found_function *first, const struct mp_found_function *end,
                                 bool is_lasting)
{
    const struct mp_found_function *by_role[MP_FUNCTION_REFUSED + 1] = {0};
    const struct link_map *module = mp_dynamic_object_at((void *)first->address).dlfo_link_map;
    bool serves_malloc = false, is_partial = false;
    for (const struct mp_found_function *function = first; function < end; function++) {
        by_role[function->signature.role] = function;
        serves_malloc |= is_lasting && is_programs_malloc(function);
        is_partial |= function->is_partial;
    }
    if (by_role[MP_FUNCTION_SUPPRESSIONS] && is_lasting)
        mp_built_in_suppressions_take((void *)by_role[MP_FUNCTION_SUPPRESSIONS]->address);
    if (first->kind == MP_ALLOCATOR_NONE || first->kind == MP_ALLOCATOR_TRACKED) {
        char reason[MP_MAX_NAME_BYTES];
        if (is_partial && module)
            mp_found_functions_refuse(module, first,
                                      MP_JOIN(reason, "the compiler has inlined some calls",
                                              *first->text ? " for the pool " : "", first->text,
                                              "; only the others are seen"));
        return;
    }
    if (first->kind == MP_ALLOCATOR_OWN && module && !module->l_prev && !serves_malloc && !mp_real.replaced &&
        mp_unseen_is_beyond_malloc(module))
        linked.facts |= MP_LINKED_IS_ONLY_ONE;
    if (by_role[MP_FUNCTION_SIZE_CLASS] && !by_role[MP_FUNCTION_MAPS] && is_lasting && !mp_attach_state)
        start_jemalloc(by_role[MP_FUNCTION_SIZE_CLASS]);
    if (by_role[MP_FUNCTION_CONTROL] && is_lasting)
        mp_allocator_stats_use_jemalloc((void *)by_role[MP_FUNCTION_CONTROL]->address);
    if (first->kind == MP_ALLOCATOR_KNOWN)
        mp_linked_allocators_frame_real_calls();
    /* The program's shared allocator is known by its file, and a second glibc is treated like the first. */
    bool is_shared = mp_is_allocator_code((void *)first->address) && *mp_real.library;
    bool is_known = first->kind == MP_ALLOCATOR_KNOWN;
    if (is_known && !is_shared && strcmp(first->text, "glibc") != 0 && (serves_malloc || !linked.name[0]))
        MP_JOIN(linked.name, first->text);
    if (serves_malloc)
        linked.facts |= MP_LINKED_SERVES_MALLOC | (is_known ? MP_LINKED_IS_KNOWN : 0);
    if (is_partial)
        linked.facts |= MP_LINKED_IS_PARTIAL;
    write_note();
}

void mp_found_functions_refuse(const struct link_map *module, const struct mp_found_function *first,
                               const char *reason)
{
    bool is_allocator = first->kind == MP_ALLOCATOR_KNOWN || first->kind == MP_ALLOCATOR_OWN;
    mp_unseen_function(!is_allocator     ? MP_PROBLEM_UNHOOKED_FUNCTION
                       : *module->l_name ? MP_PROBLEM_UNSEEN_LIBRARY
                                         : MP_PROBLEM_OWN_ALLOCATOR,
                       *module->l_name ? module->l_name : "the executable", reason);
}

static bool is_loaded(const struct link_map *module)
{
    for (const struct r_debug *loader = mp_real.loader; loader; loader = mp_dynamic_next_namespace(loader))
        for (const struct link_map *other = loader->r_map; other; other = other->l_next)
            if (other == module)
                return true;
    return false;
}

static bool is_in_no_module(uint64_t address)
{
    return !mp_dynamic_object_at((void *)address).dlfo_link_map;
}

void mp_found_functions_tidy(const struct link_map *module)
{
    bool has_dropped = false;
    for (uint32_t i = 0; i < mp_detours_count(); i++) {
        struct mp_detour *detour = mp_detours_at(i);
        /* Another module may have the record, or the addresses, of one that has gone. */
        if (!hooks[i].module ||
            (is_loaded(hooks[i].module) && hooks[i].module->l_addr == hooks[i].bias &&
             (hooks[i].module != module ||
              (mp_is_readable(detour->function & -sizeof(uintptr_t)) && mp_detours_is_installed(detour)))))
            continue;
        has_dropped |= hooks[i].module != module;
        hooks[i] = (struct mp_function_hook){0};
        mp_detours_drop(detour);
    }
    if (has_dropped)
        mp_linked_code_drop_mappers(is_in_no_module);
}
