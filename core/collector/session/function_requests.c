#include "core/collector/session/function_requests.h"

#include "core/collector/allocators/finder.h"
#include "core/collector/allocators/planner.h"

static void answer_with_functions(struct mp_request *request, struct mp_module *module,
                                  const GPtrArray *named)
{
    struct mp_function_request *asked = &request->body.functions;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct mp_found_function));
    if (asked->scope == MP_SEARCH_ONE_SWAP)
        mp_find_swap_at(module, asked->bias, asked->address, asked->swap % MP_SWAPS, named, found);
    else
        mp_find_functions(module, asked->bias, asked->scope, named, found);
    size_t first = MIN(asked->first, found->len), row_bytes = sizeof(struct mp_found_function);
    asked->total = found->len;
    asked->text_bytes = (uint32_t)(MIN(found->len - first, MP_REQUEST_TEXT_BYTES / row_bytes) * row_bytes);
    mp_request_answer_bytes(request, asked->text_bytes ? found->data + first * row_bytes : "",
                            asked->text_bytes);
}

static void answer_with_slot(struct mp_request *request, struct mp_module *module)
{
    struct mp_function_request *asked = &request->body.functions;
    uint8_t slot[MP_DETOUR_SLOT_BYTES];
    const char *obstacle = mp_planner_plan_in_file(&asked->detour, module, asked->bias, slot);
    asked->text_bytes = obstacle ? (uint32_t)strlen(obstacle) + 1 : sizeof slot;
    if (obstacle)
        mp_request_answer(request, false, obstacle);
    else
        mp_request_answer_bytes(request, slot, sizeof slot);
}

void mp_function_requests_answer(struct mp_request *request, struct mp_modules *modules,
                                 const GPtrArray *named)
{
    struct mp_function_request *asked = &request->body.functions;
    const struct mp_module_file *file =
        asked->module_id ? mp_modules_get(modules, asked->module_id)
                         : mp_modules_at(modules, request->pid, asked->address, request->text);
    asked->module_id = file ? file->id : 0;
    if (!file || !file->symbols || file->is_generated)
        mp_request_answer(request, false, NULL);
    else if (request->body.kind == MP_REQUEST_FUNCTIONS)
        answer_with_functions(request, file->symbols, named);
    else
        answer_with_slot(request, file->symbols);
}
