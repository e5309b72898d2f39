#include "query/server/sites.h"

#include "query/analysis/stack_text.h"

json_t *mp_pool_json(int64_t id, const char *name, enum mp_tracked_share share)
{
    static const char *const shares[] = {[MP_TRACKED_SOME] = "some", [MP_TRACKED_ALL] = "all"};
    return json_pack("{s:I, s:o, s:s?}", "pool_id", (json_int_t)id, "pool", mp_json_text(name), "tracked",
                     shares[share]);
}

static mp_stacks *stacks_of(struct mp_http_request *request)
{
    if (!request->stacks)
        request->stacks = mp_stacks_open(request->db, &request->error);
    return request->stacks;
}

static json_t *step_label(const struct mp_stack_step *step)
{
    g_autoptr(GString) label = g_string_new(NULL);
    mp_append_step(label, step);
    return mp_json_text(label->str);
}

json_t *mp_stack_frame_json(const struct mp_http_request *request, const struct mp_stack_frame *frame)
{
    struct mp_stack_step alone = {
        .first = &(struct mp_stack){.frame = frame}, .outermost = frame, .count = 1};
    json_t *row = json_pack("{s:o}", "label", step_label(&alone));
    /* The rest makes a link to the source, which a report has none of. */
    if (request->is_report)
        return row;
    json_object_update_new(row, json_pack("{s:o, s:o, s:b}", "function", mp_json_text(frame->function),
                                          "file", mp_json_text(frame->file), "inlined", frame->inlined));
    return MP_JSON_INTEGERS(row, {"line", frame->line}, {"module_id", frame->module_id});
}

static void append_step(const struct mp_http_request *request, json_t *steps,
                        const struct mp_stack_step *step)
{
    if (!step->first->frame->location_id)
        return;
    if (step->count == 1) {
        json_array_append_new(steps, mp_stack_frame_json(request, step->first->frame));
        return;
    }
    json_t *frames = json_array();
    const struct mp_stack *stack = step->first;
    for (guint i = 0; i < step->count; i++, stack = stack->callers)
        json_array_append_new(frames, mp_stack_frame_json(request, stack->frame));
    json_array_append_new(steps, json_pack("{s:o, s:o}", "label", step_label(step), "frames", frames));
}

static void append_path_steps(const struct mp_http_request *request, json_t *steps,
                              const struct mp_caller_path *path, guint from, guint to)
{
    for (guint i = from; i < to; i++)
        append_step(request, steps, &g_array_index(path->steps, struct mp_path_step, i).step);
}

static json_t *summary_json(struct mp_http_request *request, int64_t pool_id, int64_t stack_id,
                            const mp_site_callers *callers)
{
    mp_stacks *stacks = stacks_of(request);
    if (request->error)
        return NULL;
    g_autoptr(mp_caller_paths) paths =
        mp_caller_paths_find(stacks, callers, pool_id, stack_id, &request->error);
    g_autoptr(GPtrArray) lines = mp_stack_lines(mp_stacks_frames(stacks, stack_id, &request->error), paths,
                                                (struct mp_stack_layout){.style = MP_STACK_ONE_LINE});
    return mp_json_text(((const GString *)lines->pdata[0])->str);
}

json_t *mp_site_name_json(struct mp_http_request *request, json_t *row, int64_t pool_id, int64_t stack_id,
                          const mp_site_callers *callers)
{
    if (!request->site_names)
        request->site_names = mp_site_names_open(request->db, &request->error);
    struct mp_site_name name = mp_site_names_get(request->site_names, pool_id, stack_id, &request->error);
    json_object_update_new(row, json_pack("{s:o?, s:b, s:o?, s:o?}", "pool", mp_json_text(name.pool),
                                          "tracked", name.tracked, "function", mp_json_text(name.function),
                                          "file", mp_json_text(name.file)));
    json_object_set_new(row, "summary", summary_json(request, pool_id, stack_id, callers));
    return MP_JSON_INTEGERS(row, {"pool_id", pool_id}, {"stack_id", stack_id}, {"line", name.line});
}

json_t *mp_site_stack_json(struct mp_http_request *request, int64_t pool_id, int64_t stack_id,
                           const mp_site_callers *callers)
{
    mp_stacks *stacks = stacks_of(request);
    if (request->error)
        return NULL;
    g_autoptr(mp_caller_paths) found =
        mp_caller_paths_find(stacks, callers, pool_id, stack_id, &request->error);
    json_t *steps = json_array(), *paths = json_array();
    for (guint i = 0; i < found->site_steps->len; i++)
        append_step(request, steps, &g_array_index(found->site_steps, struct mp_stack_step, i));
    append_path_steps(request, steps, &g_array_index(found->paths, struct mp_caller_path, 0), 0,
                      found->common_count);
    for (guint i = 0; found->paths->len > 1 && i < found->paths->len; i++) {
        const struct mp_caller_path *path = &g_array_index(found->paths, struct mp_caller_path, i);
        json_t *own_steps = json_array();
        append_path_steps(request, own_steps, path, found->common_count, path->steps->len);
        json_array_append_new(paths, json_pack("{s:I, s:o, s:b}", "value", (json_int_t)path->value, "steps",
                                               own_steps, "goes_on", path->goes_on));
    }
    json_t *others =
        MP_JSON_INTEGERS(json_object(), {"count", found->other_count}, {"value", found->other_value});
    return json_pack("{s:o, s:o, s:I, s:o}", "steps", steps, "paths", paths, "value",
                     (json_int_t)found->value, "others", others);
}

void mp_site_finish_row(struct mp_http_request *request, json_t *row, const void *site_callers)
{
    int64_t pool_id = mp_json_field(row, "pool_id"), stack_id = mp_json_field(row, "stack_id");
    json_object_set_new(row, "stack", mp_site_stack_json(request, pool_id, stack_id, site_callers));
    mp_site_name_json(request, row, pool_id, stack_id, site_callers);
}

json_t *mp_whole_stack_json(struct mp_http_request *request, int64_t callers_id, int64_t stack_id)
{
    mp_stacks *stacks = stacks_of(request);
    if (request->error)
        return NULL;
    const struct mp_stack *stack = mp_stacks_shown(stacks, callers_id, stack_id, &request->error);
    struct mp_folding folding = mp_folding_begin(stack);
    json_t *steps = json_array();
    for (struct mp_stack_step step; mp_folding_next(&folding, &step);)
        append_step(request, steps, &step);
    return json_pack("{s:o, s:b}", "steps", steps, "cut", stack->is_cut);
}
