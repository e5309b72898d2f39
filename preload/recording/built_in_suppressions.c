#include "preload/recording/built_in_suppressions.h"

#include <dlfcn.h>
#include <string.h>

#include "preload/recording/note.h"
#include "preload/session/dynamic.h"
#include "preload/session/real.h"

#define FUNCTION_NAME "__lsan_default_suppressions"

typedef const char *suppressions_function(void);

/* The loader binds this to the first export of a module that was there at the start. */
__attribute__((weak, visibility("default"))) suppressions_function __lsan_default_suppressions;

static suppressions_function *_Atomic of_executable, *_Atomic of_library;
static _Atomic bool has_looked;

void mp_built_in_suppressions_expect(void)
{
    has_looked = true;
}

void mp_built_in_suppressions_take(void *function)
{
    if (mp_dynamic_object_at(function).dlfo_link_map == mp_real.loader->r_map)
        of_executable = function;
}

static void find_in_executable(void)
{
    if (has_looked)
        return;
    of_executable = mp_process_find_function(mp_real.loader->r_map, FUNCTION_NAME);
    has_looked = true;
}

/* NULL if the address is in no module, or in one without the function. */
static suppressions_function *exported_by_module_at(void *address)
{
    struct dl_find_object object;
    if (_dl_find_object(address, &object) != 0 || !mp_dynamic_find(object.dlfo_link_map, FUNCTION_NAME, NULL))
        return NULL;
    return mp_process_find_function(object.dlfo_link_map, FUNCTION_NAME);
}

void mp_built_in_suppressions_find_in_library(void *address)
{
    suppressions_function *function = exported_by_module_at(address);
    if (function && !exported_by_module_at(of_library))
        of_library = function;
}

const char *mp_built_in_suppressions_text(void)
{
    suppressions_function *function = of_executable;
    if (!function)
        function = __lsan_default_suppressions;
    /* That library may have been unloaded since. */
    if (!function)
        function = exported_by_module_at(of_library);
    return function ? function() : NULL;
}

void mp_built_in_suppressions_send(void)
{
    /* A signal handler that has interrupted the allocator could not let the function allocate. */
    if (mp_self->gate == MP_GATE_BUSY || atomic_exchange(&mp_process->has_sent_suppressions, true))
        return;
    struct mp_internal_section section = mp_internal_begin();
    find_in_executable();
    const char *text = mp_built_in_suppressions_text();
    mp_internal_end(&section);
    for (size_t length; text && *text; text += length) {
        length = strnlen(text, MP_MAX_TEXT_BYTES);
        mp_note(MP_TO_NAME, MP_NOTE_SUPPRESSIONS, MP_VALUES(0), text, length);
    }
}
