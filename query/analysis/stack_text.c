#include "query/analysis/stack_text.h"

#include <string.h>

#include "query/text/names.h"
#include "query/text/units.h"

enum {
    MOST_LINES = 8,
    WANTED_OWN_FRAMES = 3,
    LINE_WIDTH = 72,
    MOST_LIBRARIES = 2,
    SHOWN_FORKS = 2,
    BRIEF_PATHS = 2
};

void mp_append_function(GString *out, const char *function, enum mp_stack_style style)
{
    if (style == MP_STACK_FULL)
        g_string_append(out, function);
    else
        mp_append_short_name(out, function);
}

static const char *file_name(const char *path, enum mp_stack_style style)
{
    const char *slash = strrchr(path, '/');
    return slash && style != MP_STACK_FULL ? slash + 1 : path;
}

/* Nameless code is called by where its function begins; this tells the calls in one function apart. */
static void append_offset(GString *out, const struct mp_stack_frame *frame)
{
    const char *digits = g_strrstr(frame->function, "0x");
    uint64_t start = digits ? g_ascii_strtoull(digits, NULL, 16) : frame->address;
    if (start < frame->address)
        g_string_append_printf(out, " (+0x%" G_GINT64_MODIFIER "x)", frame->address - start);
}

void mp_append_frame(GString *out, const struct mp_stack_frame *frame, enum mp_stack_style style)
{
    mp_append_function(out, frame->function, style);
    if (*frame->file)
        g_string_append_printf(out, " (%s:%d)", file_name(frame->file, style), frame->line);
    else if (*frame->module_path && frame->named)
        g_string_append_printf(out, " (%s)", file_name(frame->module_path, style));
    else if (!frame->named)
        append_offset(out, frame);
}

static void append_plain_name(GString *out, const struct mp_stack_frame *frame)
{
    g_autofree char *plain = mp_plain_name(frame->function);
    mp_append_short_name(out, plain);
    if (g_str_has_suffix(plain, "::operator"))
        g_string_append(out, "()");
}

static const char *library_of(const struct mp_stack_frame *frame)
{
    return frame->is_standard ? "std" : file_name(frame->module_path, MP_STACK_SHORT);
}

static void append_libraries(GString *out, const struct mp_stack *stack, guint count)
{
    const char *seen[MOST_LIBRARIES + 1] = {NULL};
    for (guint seen_count = 0; count-- > 0; stack = stack->callers) {
        const char *library = library_of(stack->frame);
        if (g_strv_contains(seen, library))
            continue;
        if (seen_count == MOST_LIBRARIES) {
            g_string_append(out, ", …");
            return;
        }
        g_string_append_printf(out, "%s%s", seen_count > 0 ? ", " : "", library);
        seen[seen_count++] = library;
    }
}

/* A run of library frames is known by its outermost, which is what the user's code called. */
static void append_run(GString *out, const struct mp_stack *first, guint count)
{
    const struct mp_stack *last = first;
    for (guint i = 1; i < count; i++)
        last = last->callers;
    if (count == 1) {
        mp_append_frame(out, first->frame, MP_STACK_SHORT);
        return;
    }
    if (last->frame->named) {
        append_plain_name(out, last->frame);
        g_string_append_c(out, ' ');
    }
    g_string_append_printf(out, "(%u frames in ", count);
    append_libraries(out, first, count);
    g_string_append_c(out, ')');
}

void mp_append_step(GString *out, const struct mp_stack_step *step)
{
    append_run(out, step->first, step->count);
}

static GString *add_line(GPtrArray *lines, const char *start)
{
    GString *line = g_string_new(lines->len > 0 ? start : "");
    g_ptr_array_add(lines, line);
    return line;
}

/* The innermost frame names the site, so it has a line of its own. */
static void add_step(GPtrArray *lines, const struct mp_stack *first, guint count)
{
    if (lines->len == 0 && count > 1) {
        add_step(lines, first, 1);
        first = first->callers;
        count--;
    }
    append_run(add_line(lines, "<- "), first, count);
}

static const struct mp_caller_path *path_at(const mp_caller_paths *paths, guint index)
{
    return &g_array_index(paths->paths, struct mp_caller_path, index);
}

static const struct mp_path_step *step_at(const struct mp_caller_path *path, guint index)
{
    return &g_array_index(path->steps, struct mp_path_step, index);
}

static char *step_name(const struct mp_stack_step *step)
{
    GString *name = g_string_new(NULL);
    if (step->is_own || step->outermost->named)
        append_plain_name(name, step->outermost);
    else
        g_string_append(name, file_name(step->outermost->module_path, MP_STACK_SHORT));
    return g_string_free(name, FALSE);
}

/*
 * What a path cannot do without: a named start, its first own frame, its last forks, and its end if it has
 * one.
 */
static bool is_needed(const struct mp_caller_path *path, guint from, guint index)
{
    guint later_forks = 0;
    bool has_earlier_own = false, has_later_own = false;
    for (guint i = from; i < path->steps->len; i++) {
        later_forks += i > index && step_at(path, i)->is_fork;
        has_earlier_own |= i < index && step_at(path, i)->step.is_own;
        has_later_own |= i > index && step_at(path, i)->step.is_own;
    }
    const struct mp_path_step *step = step_at(path, index), *previous = index > from ? step - 1 : NULL;
    bool sets_apart = step->is_fork || (previous && previous->is_fork && !previous->step.is_own);
    return (index == from && step->step.outermost->named) || (sets_apart && later_forks < SHOWN_FORKS) ||
           (step->step.is_own && (!has_earlier_own || (!has_later_own && !path->goes_on)));
}

/* Names the steps that are needed, and then the others from the innermost on while there is room. */
static void choose_steps(const struct mp_caller_path *path, guint from, size_t width, char **names)
{
    size_t used = 0;
    for (guint i = from; i < path->steps->len; i++) {
        if (width == SIZE_MAX || is_needed(path, from, i)) {
            names[i] = step_name(&step_at(path, i)->step);
            used += strlen(names[i]) + strlen(" <- ");
        }
    }
    for (guint i = from; i < path->steps->len && used < width; i++) {
        if (names[i])
            continue;
        names[i] = step_name(&step_at(path, i)->step);
        used += strlen(names[i]) + strlen(" <- ");
        if (used > width)
            g_clear_pointer(&names[i], g_free);
    }
}

static void append_path(GString *out, const struct mp_caller_path *path, guint from, size_t width)
{
    g_autofree char **names = g_new0(char *, path->steps->len + 1);
    choose_steps(path, from, width, names);
    size_t start = out->len;
    g_autofree char *previous = NULL;
    for (guint i = from; i < path->steps->len + path->goes_on; i++) {
        char *name = names[i] ? names[i] : g_strdup("…");
        /* A gap is marked once, and overloads that call each other read the same. */
        if (g_strcmp0(name, previous) != 0)
            g_string_append_printf(out, "%s%s", out->len > start ? " <- " : "", name);
        g_free(previous);
        previous = name;
    }
    if (out->len == start)
        g_string_append(out, "no further caller");
}

static void append_share(GString *out, const mp_caller_paths *paths, int64_t value)
{
    if (paths->value != 0)
        g_string_append_printf(out, "%s ", mp_percent(mp_share(value, paths->value)).text);
}

static void append_others(GString *out, const mp_caller_paths *paths)
{
    g_string_append_printf(out, "%s other path%s", mp_count(paths->other_count).text,
                           mp_plural(paths->other_count));
}

static bool has_paths(const mp_caller_paths *paths, guint from)
{
    return paths->paths->len > 1 || path_at(paths, 0)->steps->len > from;
}

char *mp_caller_paths_text(const mp_caller_paths *paths)
{
    if (!has_paths(paths, 0))
        return NULL;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < paths->paths->len; i++) {
        append_share(g_string_append(text, i > 0 ? "; " : ""), paths, path_at(paths, i)->value);
        append_path(text, path_at(paths, i), 0, SIZE_MAX);
    }
    if (paths->other_count > 0) {
        append_share(g_string_append(text, "; "), paths, paths->other_value);
        append_others(text, paths);
    }
    return g_string_free(text, FALSE);
}

static GString *add_path_line(GPtrArray *lines, const mp_caller_paths *paths, int64_t value, bool has_shares)
{
    GString *line = add_line(lines, "");
    if (has_shares && paths->paths->len > 1)
        append_share(line, paths, value);
    return g_string_append(line, "via ");
}

static void add_other_paths(GPtrArray *lines, const mp_caller_paths *paths, bool has_shares)
{
    if (paths->other_count > 0)
        append_others(add_path_line(lines, paths, paths->other_value, has_shares), paths);
}

/* Every frame of a path, but for those that the site has shown. */
static void add_full_path(GPtrArray *lines, const mp_caller_paths *paths, const struct mp_caller_path *path,
                          bool has_shares)
{
    GString *line = add_path_line(lines, paths, path->value, has_shares);
    guint shown = paths->frames_left_to_paths, frame_count = 0;
    for (guint i = 0; i < path->steps->len; i++, shown = 0) {
        const struct mp_stack_step *step = &step_at(path, i)->step;
        const struct mp_stack *stack = step->first;
        for (guint frame = 0; frame < step->count; frame++, stack = stack->callers) {
            if (frame >= shown)
                mp_append_frame(frame_count++ == 0 ? line : add_line(lines, "    <- "), stack->frame,
                                MP_STACK_FULL);
        }
    }
    if (path->goes_on)
        g_string_append(add_line(lines, "    <- "), "several callers (--depth tells them apart)");
    else if (frame_count == 0)
        g_string_append(line, "no further caller");
}

static void add_full_lines(GPtrArray *lines, const GPtrArray *site, const mp_caller_paths *paths,
                           bool has_shares)
{
    for (guint i = 0; i < site->len; i++)
        mp_append_frame(add_line(lines, "<- "), site->pdata[i], MP_STACK_FULL);
    for (guint i = 0; i < paths->paths->len && has_paths(paths, 0); i++)
        add_full_path(lines, paths, path_at(paths, i), has_shares);
    add_other_paths(lines, paths, has_shares);
}

/* Returns how many of its frames are the user's. */
static guint add_site_steps(GPtrArray *lines, const mp_caller_paths *paths, guint *omitted)
{
    guint own_count = 0;
    for (guint i = 0; i < paths->site_steps->len; i++) {
        const struct mp_stack_step *step = &g_array_index(paths->site_steps, struct mp_stack_step, i);
        own_count += step->is_own;
        if (lines->len < MOST_LINES || (*omitted == 0 && i + 1 == paths->site_steps->len))
            add_step(lines, step->first, step->count);
        else
            *omitted += step->count;
    }
    return own_count;
}

static void add_short_lines(GPtrArray *lines, const mp_caller_paths *paths, struct mp_stack_layout layout)
{
    guint omitted = 0, own_count = add_site_steps(lines, paths, &omitted), from = 0;
    const struct mp_caller_path *largest = path_at(paths, 0);
    bool has_folded = own_count < paths->site_steps->len || paths->frames_left_to_paths > 0;
    if (omitted > 0) {
        g_string_append_printf(add_line(lines, "<- "), "%u more frames (--full)",
                               omitted + paths->frames_left_to_paths);
    } else if (paths->frames_left_to_paths > 0 && paths->common_count == 0) {
        /* The site ends in a library that is entered in several ways. */
        add_step(lines, paths->rest_of_site, paths->frames_left_to_paths);
    }
    for (; has_folded && omitted == 0 && from < paths->common_count; from++) {
        if (own_count >= WANTED_OWN_FRAMES && (from > 0 || paths->frames_left_to_paths == 0))
            break;
        const struct mp_stack_step *step = &step_at(largest, from)->step;
        add_step(lines, step->first, step->count);
        own_count += step->is_own;
    }
    if (!has_paths(paths, from) ||
        (layout.callers == MP_CALLERS_IF_NEEDED && (!has_folded || own_count >= WANTED_OWN_FRAMES)))
        return;
    for (guint i = 0; i < paths->paths->len; i++)
        append_path(add_path_line(lines, paths, path_at(paths, i)->value, layout.has_shares),
                    path_at(paths, i), from, LINE_WIDTH);
    add_other_paths(lines, paths, layout.has_shares);
}

/* The innermost frame, then the user's first ones. The first of those is shown however long the line gets. */
static void add_one_line(GPtrArray *lines, const GPtrArray *site, const mp_caller_paths *paths)
{
    GString *line = add_line(lines, "");
    mp_append_frame(line, site->pdata[0], MP_STACK_ONE_LINE);
    const struct mp_caller_path *largest = path_at(paths, 0);
    guint site_count = paths->site_steps->len;
    bool has_own = false, is_in_gap = false;
    for (guint i = 0; i < site_count + (has_own ? 0 : largest->steps->len); i++) {
        const struct mp_stack_step *step = i < site_count
                                               ? &g_array_index(paths->site_steps, struct mp_stack_step, i)
                                               : &step_at(largest, i - site_count)->step;
        size_t fitting = line->len;
        if (i > 0 && step->is_own) {
            g_string_append(line, is_in_gap ? " <- … <- " : " <- ");
            if (has_own)
                mp_append_function(line, step->outermost->function, MP_STACK_ONE_LINE);
            else
                mp_append_frame(line, step->outermost, MP_STACK_ONE_LINE);
            g_string_append(line, i >= site_count + paths->common_count ? " and others" : "");
        }
        if (has_own && line->len > LINE_WIDTH) {
            g_string_truncate(line, fitting);
            break;
        }
        is_in_gap = !step->is_own && (i > 0 || step->count > 1);
        has_own |= step->is_own;
    }
}

/* A site that is reached in one way only needs no more than its line. */
static void add_brief_paths(GPtrArray *lines, const mp_caller_paths *paths, bool has_shares)
{
    for (guint i = 0; paths->paths->len > 1 && i < MIN(paths->paths->len, BRIEF_PATHS); i++)
        append_path(add_path_line(lines, paths, path_at(paths, i)->value, has_shares), path_at(paths, i),
                    paths->common_count, LINE_WIDTH);
}

static void free_line(void *line)
{
    g_string_free(line, TRUE);
}

GPtrArray *mp_stack_lines(const GPtrArray *site, const mp_caller_paths *paths, struct mp_stack_layout layout)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(free_line);
    if (site->len == 0)
        g_string_append(add_line(lines, ""), "[no stack]");
    else if (layout.style == MP_STACK_FULL)
        add_full_lines(lines, site, paths, layout.has_shares);
    else if (layout.style == MP_STACK_ONE_LINE)
        add_one_line(lines, site, paths);
    else
        add_short_lines(lines, paths, layout);
    if (layout.style == MP_STACK_ONE_LINE && layout.callers == MP_CALLERS_ALWAYS)
        add_brief_paths(lines, paths, layout.has_shares);
    return lines;
}
