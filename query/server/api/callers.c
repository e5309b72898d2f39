/* Whole stacks: one of them, those of a site, and those that a search finds. */
#include "query/analysis/stack_matcher.h"
#include "query/server/routes.h"
#include "query/server/sites.h"
#include "query/text/names.h"

static int64_t requested_id(struct mp_http_request *request, const char *name)
{
    return mp_request_integer(request, name, 0, INT64_MAX);
}

json_t *mp_api_whole_stack(struct mp_http_request *request)
{
    return mp_whole_stack_json(request, requested_id(request, "callers_id"),
                               requested_id(request, "stack_id"));
}

json_t *mp_api_site_stack(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    g_autoptr(GArray) totals = mp_request_weigh(request, scope).totals;
    g_autoptr(mp_site_callers) callers = mp_site_callers_new(totals);
    return mp_site_stack_json(request, requested_id(request, "pool_id"), requested_id(request, "stack_id"),
                              callers);
}

static bool name_holds(const struct mp_stack_frame *frame, void *text)
{
    return mp_name_matches(frame->function, text, false);
}

/* The page cannot add this up itself where it lacks the narrowest boxes of a flame graph. */
json_t *mp_api_flame_matches(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    g_autoptr(GArray) totals = mp_request_weigh(request, scope).totals;
    g_autoptr(mp_stack_matcher) matcher =
        mp_stack_matcher_new(name_holds, (void *)mp_request_required(request, "search"));
    int64_t value = 0;
    for (guint i = 0; totals && i < totals->len && !request->error; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        const struct mp_stack *stack =
            mp_stacks_shown(scope->stacks, total->callers_id, total->stack_id, &request->error);
        if (mp_stack_matcher_judge(matcher, stack) == MP_STACK_MATCHES)
            mp_add(&value, total->value);
    }
    return json_integer(value);
}
