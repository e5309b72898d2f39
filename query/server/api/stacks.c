/* Totals by call stack: the flame graph, functions with their callers and callees, and time ranges. */
#include <string.h>

#include "query/analysis/call_tree.h"
#include "query/analysis/cut_stacks.h"
#include "query/analysis/flows.h"
#include "query/analysis/leaks.h"
#include "query/server/routes.h"
#include "query/server/sites.h"

enum { MOST_FLAME_NODES = 30000, LISTED_FUNCTIONS = 500, LISTED_FLOWS = 200 };

/* NULL on failure. `remarks`, unless NULL, gets an object with what the page says beside the totals. */
static GArray *requested_totals(struct mp_http_request *request, const mp_scope *scope, json_t **remarks)
{
    enum mp_measure measure;
    if (!scope || !mp_measure_parse(mp_request_required(request, "metric"), &measure, &request->error))
        return NULL;
    GArray *totals = mp_caller_totals(scope, measure, &request->error);
    if (totals && remarks) {
        g_autofree char *cut = mp_describe_undecided(scope, measure, &request->error);
        if (!cut)
            cut = mp_describe_cut_totals(scope, measure, totals, &request->error);
        g_autofree char *unsuppressed = mp_describe_unsuppressed(scope, measure, &request->error);
        g_autofree char *both = cut && unsuppressed ? g_strconcat(cut, "; ", unsuppressed, NULL) : NULL;
        *remarks = json_pack("{s:o?, s:I}", "notice",
                             mp_json_text(both  ? both
                                          : cut ? cut
                                                : unsuppressed),
                             "tracked", (json_int_t)mp_totals_tracked(totals));
    }
    return totals;
}

static json_t *with_remarks(json_t *answer, json_t *remarks)
{
    json_object_update_new(answer, remarks);
    return answer;
}

static json_t *frame_json(const struct mp_stack_frame *frame)
{
    return json_pack("{s:o, s:o, s:i}", "function", mp_json_text(frame->function), "file",
                     mp_json_text(frame->file), "line", frame->line);
}

/* The node after this one, depth first, without those below `least`; NULL at the end. */
static const struct mp_call_node *next_node(const struct mp_call_node *node, int64_t least, int *depth)
{
    if (node->first_child && node->first_child->value >= least) {
        ++*depth;
        return node->first_child;
    }
    for (; node->parent; node = node->parent, --*depth) {
        if (node->next_sibling && node->next_sibling->value >= least)
            return node->next_sibling;
    }
    return NULL;
}

static int64_t count_nodes(const struct mp_call_node *root, int64_t least)
{
    int64_t count = 0;
    int depth = 0;
    for (const struct mp_call_node *node = root; node; node = next_node(node, least, &depth))
        count++;
    return count;
}

static json_t *flame_json(const struct mp_call_node *root, int64_t most_nodes)
{
    int64_t least = 1, all = count_nodes(root, least);
    while (least <= root->value / 2 && count_nodes(root, least) > most_nodes)
        least *= 2;
    json_t *frames = json_pack("[{s:s}]", "function", "all"), *nodes = json_array();
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    int depth = 0;
    for (const struct mp_call_node *node = root; node; node = next_node(node, least, &depth)) {
        gsize index = GPOINTER_TO_SIZE(g_hash_table_lookup(indexes, node->frame));
        if (node->frame && index == 0) {
            index = json_array_size(frames);
            json_array_append_new(frames, frame_json(node->frame));
            g_hash_table_insert(indexes, (void *)node->frame, GSIZE_TO_POINTER(index));
        }
        json_array_append_new(nodes, json_pack("[i, I, I, I]", depth, (json_int_t)index,
                                               (json_int_t)node->value, (json_int_t)node->self));
    }
    json_int_t omitted = all - (int64_t)json_array_size(nodes);
    return json_pack("{s:o, s:o, s:I}", "frames", frames, "nodes", nodes, "omitted", omitted);
}

json_t *mp_api_flame(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    int64_t boxes = mp_request_integer(request, "boxes", MOST_FLAME_NODES, MOST_FLAME_NODES);
    json_t *remarks = NULL;
    g_autoptr(GArray) totals = requested_totals(request, scope, &remarks);
    enum mp_tree_direction direction =
        mp_request_text(request, "inverted") ? MP_TREE_CALLERS : MP_TREE_CALLEES;
    g_autoptr(mp_call_tree) tree =
        totals ? mp_call_tree_build(scope->stacks, totals, direction, 1.0 / MOST_FLAME_NODES, &request->error)
               : NULL;
    return with_remarks(tree ? flame_json(mp_call_tree_root(tree), boxes) : NULL, remarks);
}

/* Takes the array, which may be NULL. `search` may be NULL too. */
static json_t *functions_json(GArray *functions, const char *search)
{
    json_t *rows = json_array();
    json_int_t count = 0;
    for (guint i = 0; functions && i < functions->len; i++) {
        const struct mp_function_total *total = &g_array_index(functions, struct mp_function_total, i);
        if ((search && !strcasestr(total->frame->function, search)) || count++ >= LISTED_FUNCTIONS)
            continue;
        json_t *row = frame_json(total->frame);
        json_object_set_new(row, "value", json_integer(total->value));
        json_object_set_new(row, "self", json_integer(total->self));
        json_array_append_new(rows, row);
    }
    g_clear_pointer(&functions, g_array_unref);
    return json_pack("{s:o, s:I}", "rows", rows, "count", count);
}

json_t *mp_api_functions(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    json_t *remarks = NULL;
    g_autoptr(GArray) totals = requested_totals(request, scope, &remarks);
    if (!totals)
        return NULL;
    return with_remarks(functions_json(mp_function_totals(scope->stacks, totals, &request->error),
                                       mp_request_text(request, "search")),
                        remarks);
}

json_t *mp_api_calls(struct mp_http_request *request)
{
    const char *function = mp_request_required(request, "function");
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    g_autoptr(GArray) totals = requested_totals(request, scope, NULL);
    if (!totals)
        return NULL;
    GArray *callers =
        mp_function_neighbours(scope->stacks, totals, function, MP_TREE_CALLERS, &request->error);
    GArray *callees =
        mp_function_neighbours(scope->stacks, totals, function, MP_TREE_CALLEES, &request->error);
    return json_pack("{s:o, s:o}", "callers", functions_json(callers, NULL), "callees",
                     functions_json(callees, NULL));
}

static json_t *flows_json(struct mp_http_request *request, const GArray *flows)
{
    static const char *const keys[MP_FLOW_KINDS][2] = {
        [MP_FLOW_ALLOCATED] = {"allocated_bytes", "allocated_count"},
        [MP_FLOW_RETAINED] = {"live_bytes", "live_count"},
        [MP_FLOW_FREED] = {"freed_bytes", "freed_count"},
    };
    json_t *rows = json_array();
    for (guint i = 0; i < MIN(flows->len, LISTED_FLOWS); i++) {
        const struct mp_flow *flow = &g_array_index(flows, struct mp_flow, i);
        json_t *row = mp_site_name_json(request, json_object(), flow->pool_id, flow->stack_id, NULL);
        for (int kind = 0; kind < MP_FLOW_KINDS; kind++) {
            json_object_set_new(row, keys[kind][0], json_integer(flow->amounts[kind].bytes));
            json_object_set_new(row, keys[kind][1], json_integer(flow->amounts[kind].count));
        }
        json_array_append_new(rows, row);
    }
    return rows;
}

json_t *mp_api_range(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    bool with_frees = mp_request_integer(request, "frees", 1, 1);
    g_autoptr(mp_flows) flows = scope ? mp_flows_find(scope, with_frees, &request->error) : NULL;
    if (!flows)
        return NULL;
    g_autofree char *notice = mp_capture_take_notice(request->capture);
    return json_pack("{s:o, s:o, s:I, s:o?}", "pools", flows_json(request, flows->pools), "sites",
                     flows_json(request, flows->sites), "site_count", (json_int_t)flows->sites->len, "notice",
                     mp_json_text(notice));
}
