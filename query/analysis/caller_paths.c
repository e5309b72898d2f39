#include "query/analysis/caller_paths.h"

enum { MOST_PATHS = 4 };

/* Paths are split further only while those shown keep this much of what they had after the first split. */
static const double least_coverage = 0.9;

struct mp_site_callers {
    GHashTable *sites; /* from a struct mp_stack_total to a GArray of all those of its site */
};

mp_site_callers *mp_site_callers_new(const GArray *totals)
{
    mp_site_callers *callers = g_new(mp_site_callers, 1);
    callers->sites =
        g_hash_table_new_full(mp_site_hash, mp_site_equal, g_free, (GDestroyNotify)g_array_unref);
    for (guint i = 0; totals && i < totals->len; i++) {
        const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
        GArray *of_site = g_hash_table_lookup(callers->sites, total);
        if (!of_site) {
            of_site = g_array_new(FALSE, FALSE, sizeof *total);
            g_hash_table_insert(callers->sites, g_memdup2(total, sizeof *total), of_site);
        }
        g_array_append_vals(of_site, total, 1);
    }
    return callers;
}

void mp_site_callers_free(mp_site_callers *callers)
{
    g_hash_table_unref(callers->sites);
    g_free(callers);
}

/* A whole stack, read as far as the path that it is in. */
struct member {
    int64_t callers_id;
    int64_t value;
    struct mp_folding folding;
    struct mp_stack_step next; /* its count is 0 at the end */
};

/* The members of a path are neighbours in one array, largest first. */
struct branch {
    struct mp_caller_path path;
    struct member *members;
    guint count;
    bool is_final;
};

/* How often a function calls itself makes no other path. */
static void advance(struct member *member)
{
    const struct mp_stack_frame *previous = member->next.outermost;
    do {
        if (!mp_folding_next(&member->folding, &member->next))
            member->next = (struct mp_stack_step){0};
    } while (previous && member->next.is_own && member->next.outermost->function == previous->function);
}

/* A library's nameless functions are all one, since a reader could not tell what sets them apart. */
static int64_t next_function(const struct member *member)
{
    const struct mp_stack_frame *frame = member->next.outermost;
    if (member->next.count == 0)
        return -1;
    return frame->named || member->next.is_own ? frame->function_number
                                               : (int64_t)((uint64_t)frame->module_id << 32);
}

static int by_next_function(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return next_function(a) != next_function(b) ? MP_COMPARE(next_function(a), next_function(b))
                                                : MP_COMPARE(b->value, a->value);
}

/* Adds the steps that all members share. */
static void extend(struct branch *branch, bool is_fork)
{
    for (;; is_fork = false) {
        for (guint i = 1; i < branch->count; i++) {
            if (next_function(&branch->members[i]) != next_function(branch->members)) {
                branch->path.goes_on = true;
                return;
            }
        }
        if (branch->members->next.count == 0)
            return;
        g_array_append_vals(branch->path.steps, &(struct mp_path_step){branch->members->next, is_fork}, 1);
        for (guint i = 0; i < branch->count; i++)
            advance(&branch->members[i]);
    }
}

static int64_t oldest_stack(const struct branch *branch)
{
    int64_t oldest = INT64_MAX;
    for (guint i = 0; i < branch->count; i++)
        oldest = MIN(oldest, branch->members[i].callers_id);
    return oldest;
}

/* Ties must not depend on the order of the totals, which differs between the two tiers. */
static int largest_branch_first(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    return a->path.value != b->path.value ? MP_COMPARE(b->path.value, a->path.value)
                                          : MP_COMPARE(oldest_stack(a), oldest_stack(b));
}

/* `branches` with one of them replaced by its parts, which have no steps yet. */
static GArray *with_split(const GArray *branches, guint index)
{
    GArray *result = g_array_remove_index(g_array_copy((GArray *)branches), index);
    const struct branch *whole = &g_array_index(branches, struct branch, index);
    qsort(whole->members, whole->count, sizeof *whole->members, by_next_function);
    for (guint i = 0; i < whole->count;) {
        struct branch part = {.members = &whole->members[i]};
        for (; i < whole->count && next_function(&whole->members[i]) == next_function(part.members); i++) {
            mp_add(&part.path.value, whole->members[i].value);
            part.count++;
        }
        g_array_append_val(result, part);
    }
    g_array_sort(result, largest_branch_first);
    return result;
}

static double coverage(const GArray *branches)
{
    double sum = 0;
    for (guint i = 0; i < MIN(branches->len, MOST_PATHS); i++)
        sum += (double)g_array_index(branches, struct branch, i).path.value;
    return sum;
}

/* Splits one of the paths shown, the largest that can be. `least` is 0 before the first split. */
static bool split_one(GArray **branches, double *least)
{
    for (guint i = 0; i < MIN((*branches)->len, MOST_PATHS); i++) {
        struct branch *whole = &g_array_index(*branches, struct branch, i);
        if (!whole->path.goes_on || whole->is_final)
            continue;
        g_autoptr(GArray) split = with_split(*branches, i);
        if (coverage(split) < *least) {
            whole->is_final = true;
            continue;
        }
        *least = *least > 0 ? *least : least_coverage * coverage(split);
        for (guint j = 0; j < split->len; j++) {
            struct branch *part = &g_array_index(split, struct branch, j);
            if (!part->path.steps) {
                part->path.steps = g_array_copy(whole->path.steps);
                extend(part, true);
            }
        }
        g_array_unref(whole->path.steps);
        g_array_unref(*branches);
        *branches = g_steal_pointer(&split);
        return true;
    }
    return false;
}

/*
 * Reads the site's frames, up to a run of library frames that goes on beyond them. Returns how many are left.
 */
static guint pass_site(struct member *member, guint frame_count, GArray *steps)
{
    for (advance(member); member->next.count > 0 && member->next.count <= frame_count;) {
        frame_count -= member->next.count;
        if (steps)
            g_array_append_val(steps, member->next);
        if (frame_count > 0)
            member->next.outermost = NULL;
        advance(member);
    }
    return member->next.count > 0 ? frame_count : 0;
}

static int largest_total_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_stack_total *)right)->value,
                      ((const struct mp_stack_total *)left)->value);
}

static void clear_path(void *path)
{
    g_array_unref(((struct mp_caller_path *)path)->steps);
}

mp_caller_paths *mp_caller_paths_find(mp_stacks *stacks, const mp_site_callers *callers, int64_t pool_id,
                                      int64_t stack_id, GError **error)
{
    struct mp_stack_total site = {.pool_id = pool_id, .stack_id = stack_id};
    GArray *totals = callers ? g_hash_table_lookup(callers->sites, &site) : NULL;
    if (totals)
        g_array_sort(totals, largest_total_first);
    mp_caller_paths *paths = g_new0(mp_caller_paths, 1);
    paths->site_steps = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_step));
    guint frame_count = MAX(mp_stacks_frames(stacks, stack_id, error)->len, 1);
    struct branch all = {.count = totals ? totals->len : 1};
    g_autofree struct member *members = all.members = g_new0(struct member, all.count);
    for (guint i = 0; i < all.count; i++) {
        const struct mp_stack_total *total =
            totals ? &g_array_index(totals, struct mp_stack_total, i) : &site;
        members[i].value = total->value;
        members[i].callers_id = total->callers_id;
        members[i].folding =
            mp_folding_begin(mp_stacks_shown(stacks, total->callers_id, total->stack_id, error));
        guint left = pass_site(&members[i], frame_count, i == 0 ? paths->site_steps : NULL);
        if (i == 0) {
            paths->rest_of_site = members[i].next.first;
            paths->frames_left_to_paths = left;
        }
        /* That the callers are unknown makes no path. */
        if (members[i].next.count > 0 && !members[i].next.first->frame->location_id)
            members[i].next.count = 0;
        mp_add(&all.path.value, total->value);
    }
    paths->value = all.path.value;
    all.path.steps = g_array_new(FALSE, FALSE, sizeof(struct mp_path_step));
    extend(&all, false);
    paths->common_count = all.path.steps->len;

    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof all);
    g_array_append_val(branches, all);
    for (double least = 0; split_one(&branches, &least);)
        continue;
    paths->paths = g_array_new(FALSE, FALSE, sizeof(struct mp_caller_path));
    g_array_set_clear_func(paths->paths, clear_path);
    for (guint i = 0; i < branches->len; i++) {
        struct mp_caller_path *path = &g_array_index(branches, struct branch, i).path;
        if (i < MOST_PATHS) {
            g_array_append_vals(paths->paths, path, 1);
        } else {
            mp_add(&paths->other_value, path->value);
            paths->other_count++;
            clear_path(path);
        }
    }
    return paths;
}

void mp_caller_paths_free(mp_caller_paths *paths)
{
    g_array_unref(paths->site_steps);
    g_array_unref(paths->paths);
    g_free(paths);
}
