/* Totals by call stack: the flame graph, functions with their callers and callees, and time ranges. */
#include "query/analysis/call_tree.h"
#include "query/analysis/cut_stacks.h"
#include "query/analysis/flows.h"
#include "query/analysis/identities.h"
#include "query/analysis/leaks.h"
#include "query/server/routes.h"
#include "query/server/sites.h"
#include "query/server/table.h"
#include "query/text/names.h"

enum { MOST_FLAME_NODES = 30000, LISTED_FUNCTIONS = 500, LISTED_NEIGHBOURS = 50, LISTED_FLOWS = 200 };

static void add_sentence(GString *text, char *sentence)
{
    if (sentence)
        g_string_append_printf(text, "%s%s", text->len ? "; " : "", sentence);
    g_free(sentence);
}

/* Adds what the page says beside the totals, and what its links need to keep their amounts. */
static json_t *with_remarks(json_t *answer, const mp_scope *scope, const struct mp_weighed_stacks *weighed,
                            GError **error)
{
    g_autoptr(GString) notice = g_string_new(NULL);
    add_sentence(notice, mp_describe_undecided(scope, weighed->measure, error));
    if (notice->len == 0)
        add_sentence(notice, mp_describe_cut_totals(scope, weighed->measure, weighed->totals, error));
    add_sentence(notice, mp_describe_unsuppressed(scope, weighed->measure, error));
    char *stand_ins = mp_describe_stand_ins(scope, weighed->measure, error);
    json_object_set_new(answer, "from_snapshots", json_boolean(stand_ins));
    add_sentence(notice, stand_ins);
    json_object_set_new(answer, "notice", notice->len ? mp_json_text(notice->str) : json_null());
    return MP_JSON_INTEGERS(answer, {"tracked", mp_totals_tracked(weighed->totals)},
                            {"peak_ns", weighed->peak_ns});
}

static json_t *frame_json(const struct mp_stack_frame *frame)
{
    return json_pack("{s:o, s:o, s:i, s:o*}", "function", mp_json_text(frame->function), "file",
                     mp_json_text(frame->file), "line", frame->line, "stand_in",
                     frame->location_id ? NULL : json_true());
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

static json_t *flame_json(const struct mp_call_node *root, int64_t most_nodes)
{
    int64_t counts[64] = {0}, all = 1; /* by the highest bit of their value */
    int depth = 0;
    for (const struct mp_call_node *node = root; (node = next_node(node, 1, &depth)); all++)
        counts[g_bit_storage(node->value) - 1]++;
    int64_t least = 1;
    for (int64_t bit = 0, count = all; least <= root->value / 2 && count > most_nodes; least *= 2)
        count -= counts[bit++];
    json_t *frames = json_pack("[{s:s}]", "function", "all"), *nodes = json_array();
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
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
    struct mp_weighed_stacks weighed = mp_request_weigh(request, scope);
    g_autoptr(GArray) totals = weighed.totals;
    enum mp_tree_direction direction =
        mp_request_text(request, "inverted") ? MP_TREE_CALLERS : MP_TREE_CALLEES;
    g_autoptr(mp_call_tree) tree =
        totals ? mp_call_tree_build(scope->stacks, totals, direction, 1.0 / MOST_FLAME_NODES, &request->error)
               : NULL;
    return tree ? with_remarks(flame_json(mp_call_tree_root(tree), boxes), scope, &weighed, &request->error)
                : NULL;
}

static void name_function(struct mp_http_request *request G_GNUC_UNUSED, json_t *row, const void *functions)
{
    json_object_update_new(row, frame_json(g_array_index((const GArray *)functions, struct mp_function_total,
                                                         mp_json_field(row, "rank"))
                                               .frame));
}

json_t *mp_api_functions(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    struct mp_weighed_stacks weighed = mp_request_weigh(request, scope);
    g_autoptr(GArray) totals = weighed.totals;
    g_autoptr(GArray) functions = totals ? mp_function_totals(scope->stacks, totals, &request->error) : NULL;
    if (!functions)
        return NULL;
    const char *search = mp_request_text(request, "search");
    json_t *rows = json_array();
    for (guint i = 0; i < functions->len; i++) {
        const struct mp_function_total *total = &g_array_index(functions, struct mp_function_total, i);
        if (!search || mp_name_matches(total->frame->function, search, false))
            json_array_append_new(rows, MP_JSON_INTEGERS(json_object(), {"rank", i}, {"value", total->value},
                                                         {"self", total->self}));
    }
    json_t *table = mp_table_json(
        request, (struct mp_json_table){"functions", LISTED_FUNCTIONS, name_function, functions}, rows);
    return with_remarks(table, scope, &weighed, &request->error);
}

/* The row without a function is for the stacks that have none on that side. */
static json_t *neighbours_json(struct mp_http_request *request, const mp_scope *scope, const GArray *totals,
                               enum mp_tree_direction direction)
{
    g_autoptr(GArray) neighbours = mp_function_neighbours(
        scope->stacks, totals, mp_request_required(request, "function"), direction, &request->error);
    json_t *rows = json_array();
    int64_t sum = 0;
    for (guint i = 0; i < neighbours->len; i++) {
        const struct mp_neighbour *neighbour = &g_array_index(neighbours, struct mp_neighbour, i);
        json_t *row = neighbour->frame ? frame_json(neighbour->frame) : json_pack("{s:n}", "function");
        json_array_append_new(
            rows, MP_JSON_INTEGERS(row, {"value", neighbour->value}, {"recursive", neighbour->recursive}));
        mp_add(&sum, neighbour->value);
    }
    struct mp_json_table table = {.name = direction == MP_TREE_CALLERS ? "callers" : "callees",
                                  .usual_rows = LISTED_NEIGHBOURS};
    return MP_JSON_INTEGERS(mp_table_json(request, table, rows), {"value", sum});
}

json_t *mp_api_calls(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    struct mp_weighed_stacks weighed = mp_request_weigh(request, scope);
    g_autoptr(GArray) totals = weighed.totals;
    if (!totals)
        return NULL;
    json_t *answer =
        json_pack("{s:o, s:o}", "callers", neighbours_json(request, scope, totals, MP_TREE_CALLERS),
                  "callees", neighbours_json(request, scope, totals, MP_TREE_CALLEES));
    return with_remarks(answer, scope, &weighed, &request->error);
}

static void name_flow(struct mp_http_request *request, json_t *row, const void *data G_GNUC_UNUSED)
{
    mp_site_name_json(request, row, mp_json_field(row, "pool_id"), mp_json_field(row, "stack_id"), NULL);
}

static json_t *flows_json(struct mp_http_request *request, const char *name, const GArray *flows)
{
    static const char *const keys[MP_FLOW_KINDS][2] = {
        [MP_FLOW_ALLOCATED] = {"allocated_bytes", "allocated_count"},
        [MP_FLOW_RETAINED] = {"live_bytes", "live_count"},
        [MP_FLOW_FREED] = {"freed_bytes", "freed_count"},
    };
    json_t *rows = json_array();
    for (guint i = 0; i < flows->len; i++) {
        const struct mp_flow *flow = &g_array_index(flows, struct mp_flow, i);
        json_t *row =
            MP_JSON_INTEGERS(json_object(), {"pool_id", flow->pool_id}, {"stack_id", flow->stack_id});
        for (int kind = 0; kind < MP_FLOW_KINDS; kind++)
            MP_JSON_INTEGERS(row, {keys[kind][0], flow->amounts[kind].bytes},
                             {keys[kind][1], flow->amounts[kind].count});
        json_array_append_new(rows, row);
    }
    return mp_table_json(request, (struct mp_json_table){name, LISTED_FLOWS, name_flow, NULL}, rows);
}

json_t *mp_api_range(struct mp_http_request *request)
{
    g_autoptr(mp_scope) scope = mp_request_scope(request);
    if (scope && mp_request_text(request, "fiber"))
        mp_scope_keep_track(scope, mp_request_integer(request, "fiber", 0, INT64_MAX), &request->error);
    bool with_frees = mp_request_integer(request, "frees", 1, 1);
    g_autoptr(mp_flows) flows = scope ? mp_flows_find(scope, with_frees, &request->error) : NULL;
    if (!flows)
        return NULL;
    g_autofree char *notice = mp_capture_take_notice(request->capture);
    return json_pack("{s:o, s:o, s:o?}", "pools", flows_json(request, "pools", flows->pools), "sites",
                     flows_json(request, "sites", flows->sites), "notice", mp_json_text(notice));
}
