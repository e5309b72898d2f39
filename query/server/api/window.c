/* A window as people type it, in the nanoseconds that every other question takes. */
#include "query/analysis/capture_facts.h"
#include "query/server/routes.h"

json_t *mp_api_window(struct mp_http_request *request)
{
    struct mp_criteria typed = {.from = mp_request_text(request, "from"),
                                .to = mp_request_text(request, "to")};
    g_autoptr(mp_scope) scope = mp_scope_new(request->capture, &typed, &request->error);
    if (!scope)
        return NULL;
    /* 0 leaves that side open. */
    return MP_JSON_INTEGERS(json_object(), {"from", scope->from_ns},
                            {"to", scope->to_ns < INT64_MAX ? scope->to_ns : 0});
}
