#include "preload/hooks/module_search.h"

#include <stdlib.h>

#include "preload/hooks/found_functions.h"
#include "preload/recording/built_in_suppressions.h"
#include "preload/recording/unseen.h"
#include "preload/session/detours.h"
#include "preload/session/dynamic.h"
#include "preload/session/known_modules.h"
#include "preload/session/private_requests.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"
#include "preload/unwinding/module_table.h"
#include "wire/text.h"

enum { MAX_NAMESPACES = 16 };

#define NO_ANSWER "the collector did not answer"

/* In each namespace, how many modules at the head of the list have been searched. */
static size_t searched_counts[MAX_NAMESPACES];
static size_t first_module_count;
static bool has_program_begun, has_searched_first_modules, is_watching_loader;

/* Too large for a thread's stack. They are used under the search lock. */
static struct mp_mailbox_request message;
static struct mp_found_function found[MP_MAX_FOUND_FUNCTIONS];

struct search {
    const struct link_map *module;
    enum mp_search_scope scope;
    int connection;
    uint32_t module_id;
    bool is_lasting;
    bool has_none; /* the collector has read the file, and found nothing to hook */
    /* For MP_SEARCH_ONE_SWAP, the only search that is not under the loader's lock. */
    const void *swap_function;
    enum mp_swap swap;
};

static void search_new_modules(void);
static mp_swap_hooker hook_swap;
static const struct mp_discoveries discoveries = {search_new_modules, hook_swap};

static const char *name_module_in_message(const struct link_map *module)
{
    return *module->l_name ? mp_process_absolute_path(message.text, module->l_name)
                           : MP_JOIN(message.text, mp_process_executable());
}

static bool ask(struct search *search, enum mp_request_kind kind, uint32_t first,
                const struct mp_detour *detour)
{
    const struct link_map *module = search->module;
    message.body = (struct mp_request_body){.kind = kind};
    const void *inside = search->swap_function ? search->swap_function : module->l_ld;
    message.body.functions = (struct mp_function_request){.address = (uintptr_t)inside,
                                                          .swap = search->swap,
                                                          .bias = module->l_addr,
                                                          .module_id = search->module_id,
                                                          .first = first,
                                                          .scope = search->scope};
    if (detour)
        message.body.functions.detour = *detour;
    name_module_in_message(module);
    bool is_granted = mp_private_requests_ask(search->connection, &message);
    search->module_id = message.body.functions.module_id;
    return is_granted;
}

/* Fills `found`, and returns how many there are. More than it holds count as none. */
static size_t find(struct search *search)
{
    size_t count = 0;
    while (ask(search, MP_REQUEST_FUNCTIONS, (uint32_t)count, NULL)) {
        size_t total = message.body.functions.total, more = message.body.functions.text_bytes / sizeof *found;
        search->has_none = total == 0;
        if (total > MP_MAX_FOUND_FUNCTIONS)
            mp_found_functions_refuse(search->module, &(struct mp_found_function){.kind = MP_ALLOCATOR_KNOWN},
                                      "it has too many functions to hook");
        if (total > MP_MAX_FOUND_FUNCTIONS || count + more > total ||
            more * sizeof *found > sizeof message.text)
            return 0;
        memcpy(found + count, message.text, more * sizeof *found);
        count += more;
        if (count == total || !more)
            return count;
    }
    return 0;
}

/* The same. Most files have none, and only the first process of a tree to load one need ask. */
static size_t find_unless_known(struct search *search)
{
    struct mp_module_mark mark = mp_module_table_mark(search->module);
    uint64_t key = mp_known_modules_key(&mark, name_module_in_message(search->module), MP_REQUEST_FUNCTIONS,
                                        search->scope);
    struct mp_module_answer unused;
    size_t count = mp_known_modules_find(key, &unused) ? 0 : find(search);
    if (search->has_none)
        mp_known_modules_add(key, unused);
    return count;
}

/* Fills the slot. NULL, or why not. */
static const char *plan(struct search *search, struct mp_detour *detour)
{
    if (!ask(search, MP_REQUEST_DETOUR, 0, detour))
        return message.body.refused ? message.text : NO_ANSWER;
    const struct mp_detour *planned = &message.body.functions.detour;
    if (memcmp((void *)detour->function, planned->original, sizeof planned->original) != 0)
        return "its code differs from the file's, as under a debugger's breakpoint";
    if (!mp_detours_write_code(detour->slot, message.text, MP_DETOUR_SLOT_BYTES))
        return "the system does not let the process change its code";
    memcpy(detour->original, planned->original, sizeof detour->original);
    memcpy(detour->jump, planned->jump, sizeof detour->jump);
    return NULL;
}

static struct mp_detour *uninstalled_detour(const struct mp_found_function *function)
{
    struct mp_detour *detour =
        function->signature.role < MP_FUNCTION_USABLE_SIZE ? mp_detours_of((void *)function->address) : NULL;
    return detour && !mp_detours_is_installed(detour) ? detour : NULL;
}

/* No function of a group is changed before all are ready. */
static const char *install(struct search *search, const struct mp_found_function *first,
                           const struct mp_found_function *end)
{
    const char *obstacle = NULL;
    struct mp_detour *detour;
    for (const struct mp_found_function *function = first; function < end && !obstacle; function++)
        if ((detour = uninstalled_detour(function)))
            obstacle = plan(search, detour);
    for (const struct mp_found_function *function = first; function < end && !obstacle; function++)
        if ((detour = uninstalled_detour(function)) &&
            !mp_detours_write_code(detour->function, detour->jump, sizeof detour->jump))
            obstacle = "the system does not let the process change its code";
    return obstacle;
}

static int tidy_while_locked(struct dl_phdr_info *first, size_t size_bytes, void *module)
{
    (void)first, (void)size_bytes;
    mp_found_functions_tidy(module);
    return 1;
}

static void tidy(const struct search *search)
{
    if (search->swap_function)
        dl_iterate_phdr(tidy_while_locked, (void *)search->module);
    else
        mp_found_functions_tidy(search->module);
}

static void hook_groups(struct search *search, size_t count)
{
    for (const struct mp_found_function *first = found, *end; first < found + count; first = end) {
        bool has_room = true;
        tidy(search);
        end = mp_found_functions_list(search->module, first, found + count, &discoveries, &has_room);
        const char *obstacle = first->signature.role == MP_FUNCTION_REFUSED ? first->text
                               : has_room                                   ? install(search, first, end)
                                          : "there is no room for more detours near its functions";
        if (obstacle)
            mp_found_functions_refuse(search->module, first, obstacle);
        else
            mp_found_functions_announce(first, end, search->is_lasting);
    }
    tidy(search);
}

static void run_search(struct search search)
{
    if (!mp_control || !mp_process_is_recording())
        return;
    struct mp_internal_section section = mp_internal_begin();
    mp_lock_acquire(&mp_process->search_lock);
    search.connection = MP_BY_MAILBOX;
    search.is_lasting = !has_program_begun && !has_searched_first_modules;
    mp_private_requests_prepare();
    size_t count = search.swap_function ? find(&search) : find_unless_known(&search);
    /* An answer that may be forged can only say whether it is worth asking again. */
    if (count && has_program_begun) {
        struct mp_found_function hint = {.kind = found[0].kind};
        search.module_id = 0;
        search.connection = mp_private_requests_connect();
        count = search.connection == MP_BY_MAILBOX ? 0 : find(&search);
        if (!count)
            mp_found_functions_refuse(search.module, &hint,
                                      "the process can no longer reach the collector's socket");
    }
    if (count)
        hook_groups(&search, count);
    mp_close_descriptors(&search.connection, 1);
    mp_lock_release(&mp_process->search_lock);
    mp_internal_end(&section);
}

static void search_module(const struct link_map *module, enum mp_search_scope scope)
{
    run_search((struct search){.module = module, .scope = scope});
}

static void hook_swap(const void *function, enum mp_swap swap)
{
    const struct link_map *module = mp_dynamic_object_at(function).dlfo_link_map;
    /* A driver may have been unloaded, and be at the same address again. */
    const struct mp_detour *detour = mp_detours_of(function);
    if (!module)
        mp_unseen_function(MP_PROBLEM_UNHOOKED_FUNCTION, "generated code", mp_swap_name(swap));
    else if (!detour || !mp_detours_is_installed(detour))
        run_search((struct search){module, MP_SEARCH_ONE_SWAP, .swap_function = function, .swap = swap});
}

static bool exports_swap(const struct link_map *module)
{
    enum mp_swap swap = 0;
    while (swap < MP_EXPORTED_SWAPS && !mp_dynamic_find(module, mp_swap_name(swap), NULL))
        swap++;
    return swap < MP_EXPORTED_SWAPS;
}

static bool exports_any(const struct link_map *module, const char *const *names)
{
    while (*names && !mp_dynamic_find(module, *names, NULL))
        names++;
    return *names;
}

static bool exports_prefixed_allocator(const struct link_map *module)
{
    return exports_any(module, (const char *const[]){"mi_free", "tc_malloc", "scalable_malloc", "je_malloc",
                                                     "_rjem_malloc", NULL});
}

static bool exports_malloc_or_new(const struct link_map *module)
{
    return exports_any(module, (const char *const[]){"malloc", "_Znwm", NULL});
}

/* Every known allocator gives pages back, and asks for the break, its processor or its use of resources. */
static bool imports_like_allocator(const struct link_map *module)
{
    return mp_dynamic_needs(module, "madvise") &&
           (mp_dynamic_needs(module, "sbrk") || mp_dynamic_needs(module, "__sbrk") ||
            mp_dynamic_needs(module, "getrusage") || mp_dynamic_needs(module, "sched_getcpu"));
}

static bool is_before_shim(const struct link_map *module)
{
    while (module && !mp_is_shim_code(module->l_ld))
        module = module->l_next;
    return module && !mp_attach_state;
}

static void search_if_worthwhile(const struct link_map *module)
{
    /* The kernel's module has no file, and the loader appears in each namespace. */
    bool is_library = *module->l_name;
    if (!mp_control || !module->l_ld ||
        (is_library && (!strchr(module->l_name, '/') ||
                        exports_any(module, (const char *const[]){"memprof_api_1", "_rtld_global", NULL}))))
        return;
    /* The loader binds calls of these two to the shim, under their standard names. */
    bool is_interposed =
        module == mp_dynamic_c_library() || (is_library && mp_is_allocator_code(module->l_ld));
    bool may_have_allocator =
        !is_library || exports_prefixed_allocator(module) ||
        (!is_interposed && (mp_dynamic_find(module, "malloc", NULL) || imports_like_allocator(module) ||
                            (mp_dynamic_find(module, "_Znwm", NULL) && is_before_shim(module))));
    if (may_have_allocator)
        search_module(module, is_interposed ? MP_SEARCH_BUT_STANDARD_NAMES : MP_SEARCH_ALL);
    else if (mp_control->has_named_functions || exports_swap(module))
        search_module(module, MP_SEARCH_NAMED);
}

static size_t position_of(const struct link_map *module)
{
    size_t position = 0;
    while ((module = module->l_prev))
        position++;
    return position;
}

static void search_first_modules(void)
{
    if (has_searched_first_modules || !mp_control)
        return;
    mp_built_in_suppressions_expect();
    const struct link_map *module = mp_real.loader->r_map;
    for (size_t i = 0; i < first_module_count; i++, module = module->l_next)
        search_if_worthwhile(module);
    has_searched_first_modules = true;
}

/* The first constructor runs before any has loaded more. */
static void count_first_modules(const struct link_map *module)
{
    if (first_module_count)
        return;
    while (module->l_next)
        module = module->l_next;
    first_module_count = position_of(module) + 1;
}

static bool may_call_found_function(const struct link_map *module)
{
    const struct link_map *first = module;
    while (first->l_prev)
        first = first->l_prev;
    /* What comes before the shim serves every library. A sanitizer's must not be started early. */
    for (; position_of(module) && first && !mp_dynamic_find(first, "memprof_api_1", NULL);
         first = first->l_next)
        if (exports_malloc_or_new(first))
            return !mp_dynamic_find(first, "__sanitizer_print_stack_trace", NULL);
    return exports_prefixed_allocator(module) || imports_like_allocator(module) || getenv("MEMPROF_TRACK") ||
           getenv("MEMPROF_FRAME_ON");
}

void mp_module_search_before_constructors(const struct link_map *module)
{
    count_first_modules(module);
    if (position_of(module) >= first_module_count) {
        mp_startup();
        search_first_modules();
        search_if_worthwhile(module);
    } else if (!has_searched_first_modules && (mp_started || may_call_found_function(module))) {
        mp_startup();
        search_first_modules();
    }
}

void mp_module_search_at_start(void)
{
    count_first_modules(mp_real.loader->r_map);
    search_first_modules();
    has_program_begun = true;
}

static bool is_hooked(const struct link_map *module, const char *name)
{
    const ElfW(Sym) *symbol = mp_dynamic_find(module, name, NULL);
    return symbol && mp_detours_of((void *)(module->l_addr + symbol->st_value));
}

bool mp_module_search_hooks(const struct link_map *module, const char *name)
{
    search_if_worthwhile(module);
    return is_hooked(module, name);
}

bool mp_module_search_hook_c_library(void)
{
    /* Other threads must not be running it, as they would for an allocator that is built on it. */
    const struct link_map *allocator = mp_dynamic_object_at(mp_detours_function(mp_real.free)).dlfo_link_map;
    bool is_idle = mp_real.replaced ? mp_found_functions_serve_malloc()
                                    : !mp_real.is_libc && (exports_prefixed_allocator(allocator) ||
                                                           mp_dynamic_find(allocator, "mallocx", NULL));
    /* Its own name for malloc is never pointed elsewhere. */
    if (is_idle && !is_hooked(mp_dynamic_c_library(), "__libc_malloc"))
        search_module(mp_dynamic_c_library(), MP_SEARCH_ALL);
    return is_hooked(mp_dynamic_c_library(), "__libc_malloc");
}

/* The loader calls this when it has mapped or unmapped modules, and before it runs any of their code. */
static void search_new_modules(void)
{
    size_t *count = searched_counts;
    for (const struct r_debug *loader = mp_real.loader; loader && count < searched_counts + MAX_NAMESPACES;
         loader = mp_dynamic_next_namespace(loader), count++) {
        /* A preloaded shim hears of the first namespace's modules from themselves. */
        if (loader->r_state != RT_CONSISTENT || (loader == mp_real.loader && !mp_attach_state))
            continue;
        size_t position = 0;
        for (const struct link_map *module = loader->r_map; module; module = module->l_next)
            if (position++ >= *count)
                search_if_worthwhile(module);
        *count = position;
    }
}

bool mp_module_search_watch_loader(void)
{
    const void *notifier = (const void *)mp_real.loader->r_brk;
    if (!is_watching_loader && !mp_detours_of(notifier))
        search_module(mp_dynamic_object_at(notifier).dlfo_link_map, MP_SEARCH_LOADER);
    return is_watching_loader = mp_detours_of(notifier) != NULL;
}

static const struct link_map *module_of(const struct mp_found_function *function)
{
    return mp_dynamic_object_at((void *)function->address).dlfo_link_map;
}

bool mp_module_search_list_attached(void)
{
    const struct mp_found_function *first = mp_attach_state->found,
                                   *end = first + mp_attach_state->found_count;
    bool has_room = true;
    while (first < end)
        first = module_of(first)
                    ? mp_found_functions_list(module_of(first), first, end, &discoveries, &has_room)
                    : first + 1;
    return has_room;
}

void mp_module_search_begin_attached(void)
{
    const struct mp_found_function *all = mp_attach_state->found, *last = all + mp_attach_state->found_count;
    has_program_begun = has_searched_first_modules = true;
    mp_private_requests_prepare();
    for (const struct mp_found_function *first = all, *end; first < last; first = end) {
        for (end = first; end < last && end->group == first->group;)
            end++;
        if (module_of(first) && first->signature.role == MP_FUNCTION_REFUSED)
            mp_found_functions_refuse(module_of(first), first, first->text);
        else if (module_of(first))
            mp_found_functions_announce(first, end, !*module_of(first)->l_name);
    }
    size_t *count = searched_counts;
    for (const struct r_debug *loader = mp_real.loader; loader && count < searched_counts + MAX_NAMESPACES;
         loader = mp_dynamic_next_namespace(loader), count++)
        for (const struct link_map *module = loader->r_map; module; module = module->l_next)
            ++*count;
}
