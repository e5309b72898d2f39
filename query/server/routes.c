#include "query/server/routes.h"

#define ROUTE(name) {#name, mp_api_##name},
static const struct {
    const char *name;
    json_t *(*answer)(struct mp_http_request *request);
} routes[] = {MP_ROUTES(ROUTE)};

json_t *mp_route_answer(const char *name, struct mp_http_request *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (!g_str_equal(routes[i].name, name))
            continue;
        json_t *answer = routes[i].answer(request);
        if (answer && !request->error)
            return answer;
        json_decref(answer);
    }
    mp_fail(&request->error, "there is no answer to '%s'", name);
    return NULL;
}
