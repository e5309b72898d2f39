/* A function's source and assembly. Which files may be read is for query/annotate to decide. */
#include "query/annotate/annotate.h"
#include "query/server/routes.h"

json_t *mp_api_annotation(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    g_autoptr(GArray) weights =
        mp_request_text(request, "metric") ? mp_request_weigh(request, scope).totals : NULL;
    struct mp_annotate_request wanted = {
        .function = mp_request_text(request, "function"),
        .module_id = mp_request_integer(request, "module", 0, INT64_MAX),
        .address = (uint64_t)mp_request_integer(request, "address", 0, INT64_MAX),
        .file = mp_request_text(request, "file"),
        .defined_in = mp_request_text(request, "in"),
        .line = (int)mp_request_integer(request, "in_line", 0, INT_MAX),
        .scope = scope,
        .weights = weights,
        .inlined_own_lines = mp_request_text(request, "inlined"),
        .assembly = mp_request_text(request, "assembly"),
        .att_syntax = mp_request_text(request, "att"),
        .microarchitecture = mp_request_text(request, "cpu"),
        .selected_address = (uint64_t)mp_request_integer(request, "selected", 0, INT64_MAX),
        .path_maps = request->path_maps,
    };
    if (!wanted.address)
        mp_request_required(request, "function");
    return request->error ? NULL : mp_annotate(&wanted, &request->error);
}

json_t *mp_api_listing(struct mp_http_request *request)
{
    json_t *annotation = mp_api_annotation(request);
    if (!annotation)
        return NULL;
    struct mp_listing_style style = {.source = mp_request_text(request, "source"),
                                     .bytes = mp_request_text(request, "bytes"),
                                     .relative_addresses = mp_request_text(request, "relative")};
    g_autofree char *text = mp_annotation_text(annotation, &style);
    json_decref(annotation);
    return mp_json_text(text);
}
