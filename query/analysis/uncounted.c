#include "query/analysis/uncounted.h"

#include <string.h>

#include "query/text/units.h"

enum {
    LEAST_BYTES = 16 << 20,
    LEAST_OF_A_PROCESS = 1 << 20, /* in a sum, which a large number of small processes must not make */
};

/* At a point: how much there is of each source. */
struct source_amounts {
    int64_t source_bytes[MP_UNCOUNTED_SOURCES];
};

/* Only the last point tells an arena from a table that was still being filled. */
static struct source_amounts amounts_at(const struct mp_resident_process *process, guint index)
{
    const struct mp_resident_point *point = mp_resident_point(process, index);
    int64_t arena_bytes = mp_resident_point(process, process->points->len - 1)->static_arena_bytes;
    return (struct source_amounts){
        {[MP_UNCOUNTED_MAPPINGS] = point->part_bytes[MP_RESIDENT_MAPPED],
         [MP_UNCOUNTED_MALLOC] = point->unseen_bytes,
         [MP_UNCOUNTED_GLOBALS] = MIN(arena_bytes, point->part_bytes[MP_RESIDENT_STATIC])}};
}

static int64_t sum_of(struct source_amounts amounts)
{
    int64_t bytes = 0;
    for (int source = 0; source < MP_UNCOUNTED_SOURCES; source++)
        bytes += amounts.source_bytes[source];
    return bytes;
}

/* The points that bear on the window: what was there before it may have stayed into it. */
static guint first_bearing(const struct mp_resident_process *process)
{
    return process->first - (process->first > 0 && process->first == process->end);
}

static struct mp_uncounted most_of_process(const struct mp_resident_process *process)
{
    struct source_amounts most = {0};
    int64_t heap_bytes = process->heap_bytes;
    for (guint i = first_bearing(process); i < process->end; i++) {
        if (sum_of(amounts_at(process, i)) >= sum_of(most))
            most = amounts_at(process, i);
        heap_bytes = MAX(heap_bytes, mp_resident_point(process, i)->live_bytes);
    }
    struct mp_uncounted found = {.bytes = MAX(sum_of(most), process->unmeasured_mapped_bytes),
                                 .heap_bytes = heap_bytes,
                                 .process = process};
    /* A spike is taken to be more of what was measured, unless little was. */
    most.source_bytes[MP_UNCOUNTED_SPIKE] = process->unmeasured_mapped_bytes / 4;
    for (int source = 0; source < MP_UNCOUNTED_SOURCES; source++)
        if (most.source_bytes[source] > most.source_bytes[found.source])
            found.source = source;
    return found;
}

struct uncounted_change {
    int64_t time_ns, bytes;
};

/*
 * A point stands for the time before it, since a short process has only the one at its exit. What a forked
 * child has at first, and has not mapped itself, is its parent's and counts there.
 */
static void add_changes(const struct mp_resident_process *process, GArray *changes)
{
    int64_t inherited_bytes =
        process->is_forked ? MAX(sum_of(amounts_at(process, 0)) - process->own_mapped_bytes, 0) : 0;
    int64_t before_bytes = 0, time_ns = process->start_ns;
    for (guint i = first_bearing(process); i < process->end; i++) {
        int64_t bytes = sum_of(amounts_at(process, i)) - inherited_bytes;
        bytes = bytes < LEAST_OF_A_PROCESS ? 0 : bytes;
        struct uncounted_change change = {time_ns, bytes - before_bytes};
        g_array_append_vals(changes, &change, change.bytes != 0);
        before_bytes = bytes;
        time_ns = mp_resident_point(process, i)->time_ns;
    }
    struct uncounted_change end = {process->end_ns, -before_bytes};
    g_array_append_vals(changes, &end, end.bytes != 0);
}

static int earliest_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct uncounted_change *)left)->time_ns,
                      ((const struct uncounted_change *)right)->time_ns);
}

static struct mp_uncounted most_of_all(const mp_scope *scope, const GArray *processes, GError **error)
{
    struct mp_uncounted most = {0};
    int64_t heaps_bytes = 0, bytes = 0;
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct uncounted_change));
    for (guint i = 0; i < processes->len; i++) {
        struct mp_uncounted own = most_of_process(&g_array_index(processes, struct mp_resident_process, i));
        most = own.bytes > most.bytes ? own : most;
        mp_add(&heaps_bytes, own.heap_bytes);
        add_changes(own.process, changes);
    }
    g_array_sort(changes, earliest_first);
    most.bytes = 0;
    for (guint i = 0; i < changes->len; i++) {
        mp_add(&bytes, g_array_index(changes, struct uncounted_change, i).bytes);
        most.bytes = MAX(most.bytes, bytes);
    }
    int64_t peak_bytes = mp_sql_integer(scope->db, error, "SELECT peak_bytes FROM capture");
    most.heap_bytes = MIN(heaps_bytes, peak_bytes);
    most.is_sum = true;
    return most;
}

/* Gives `most`, or `found` if that counts and is more. */
static struct mp_uncounted weigh(struct mp_uncounted most, struct mp_uncounted found, int64_t tracked_bytes)
{
    found.bytes -= MIN(tracked_bytes, found.bytes);
    return found.bytes > MAX(MAX(found.heap_bytes, LEAST_BYTES), most.bytes) ? found : most;
}

static struct mp_uncounted find_beyond(int64_t tracked_bytes, const mp_scope *scope, const GArray *processes,
                                       GError **error)
{
    struct mp_uncounted most = {0};
    for (guint i = 0; i < processes->len; i++)
        most = weigh(most, most_of_process(&g_array_index(processes, struct mp_resident_process, i)),
                     tracked_bytes);
    if (most.bytes == 0 && processes->len > 1)
        most = weigh(most, most_of_all(scope, processes, error), tracked_bytes);
    return most;
}

struct mp_uncounted mp_uncounted_find(const mp_scope *scope, const GArray *processes, GError **error)
{
    /* Looking for tracked blocks visits every site, and is seldom needed. */
    if (find_beyond(0, scope, processes, error).bytes == 0)
        return (struct mp_uncounted){0};
    int64_t tracked_bytes =
        mp_sql_integer(scope->db, error,
                       "SELECT max(total(peak_bytes), 0) FROM peak_moments"
                       " WHERE pool_id IN (SELECT pool_id FROM site_totals WHERE tracked)");
    return find_beyond(tracked_bytes, scope, processes, error);
}

const struct mp_resident_process *mp_resident_unexplained(const mp_scope *scope, const GArray *processes,
                                                          GError **error)
{
    const struct mp_resident_process *process = mp_uncounted_find(scope, processes, error).process;
    if (process && process->first < process->end)
        return process;
    process = mp_resident_largest(processes);
    return process && !mp_resident_is_explained(process) ? process : NULL;
}

char *mp_describe_uncounted(const mp_scope *scope, GError **error)
{
    static const char *const whereabouts[MP_UNCOUNTED_SOURCES] = {
        "lies in the program's own mappings", "came from calls of malloc that were not seen",
        "lies in a global that is used like an arena", "was mapped for a moment between two measurements"};
    g_autoptr(GArray) processes = mp_resident_read(scope, error);
    struct mp_uncounted found = mp_uncounted_find(scope, processes, error);
    if (found.bytes == 0 || *error)
        return NULL;
    const struct mp_resident_process *process = found.process;
    g_autofree char *program = g_strndup(process->command, strcspn(process->command, " :"));
    g_autofree char *name = g_path_get_basename(program);
    g_autofree char *whose = processes->len == 1 ? g_strdup("")
                             : found.is_sum
                                 ? g_strdup(" in several processes")
                                 : g_strdup_printf(" in %s (pid %" G_GINT64_FORMAT ")", name, process->pid);
    return g_strdup_printf("%s of resident memory%s is not counted, beside a heap of %s: it %s",
                           mp_bytes(found.bytes).text, whose, mp_bytes(found.heap_bytes).text,
                           whereabouts[found.source]);
}

char *mp_describe_unseen(const mp_scope *scope, GError **error)
{
    return mp_sql_string(scope->db, error,
                         "SELECT coalesce(detail, kind) FROM problem_counts"
                         " WHERE kind IN ('unseen_library', 'own_allocator', 'unprofiled') ORDER BY id");
}

char *mp_describe_blind_spot(const mp_scope *scope, GError **error)
{
    char *uncounted = mp_describe_uncounted(scope, error);
    return uncounted ? uncounted : mp_describe_unseen(scope, error);
}
