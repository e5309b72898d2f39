#include "query/analysis/resident.h"

#include "query/text/error.h"

/* Of a process's RSS beyond its heap: as much is ordinary, in anonymous memory and with files. */
enum { ORDINARY_ANONYMOUS_BYTES = 8 << 20, ORDINARY_BYTES = 32 << 20 };

const struct mp_resident_part_name mp_resident_part_names[MP_RESIDENT_PARTS] = {
    {"live heap", "heap_bytes", "the resident part of blocks not freed"},
    {"allocator slack", "slack_bytes", "free blocks, padding and bookkeeping"},
    {"other mappings", "mapped_bytes", "the program's own mmap and sbrk"},
    {"stacks and globals", "static_bytes", ""},
    {"files", "file_bytes", "code and mapped files; the kernel can drop these"},
    {"memprof", "memprof_bytes", "not there in an unrecorded run"},
};

const char *mp_resident_part_meaning(int part, bool lacks_blocks)
{
    return part == MP_RESIDENT_SLACK && lacks_blocks
               ? "blocks that were not recorded, free blocks and bookkeeping"
               : mp_resident_part_names[part].meaning;
}

bool mp_resident_allows(const struct mp_criteria *criteria, GError **error)
{
    return !(criteria->pools || criteria->threads || criteria->zones || criteria->functions) ||
           mp_fail(error, "resident memory belongs to a whole process: only --process and a window apply");
}

/* A damaged capture may hold any number, and sums of these must not overflow. */
static int64_t next_number(mp_statement *row, int *column)
{
    int64_t number = sqlite3_column_int64(row, (*column)++);
    return CLAMP(number, -1, INT64_C(1) << 56);
}

static GArray *read_points(mp_statement *row, int64_t process_id, GError **error)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(struct mp_resident_point));
    sqlite3_bind_int64(row, 1, process_id);
    while (mp_sql_next(row, error)) {
        struct mp_resident_point point;
        int column = 0;
        point.is_split = next_number(row, &column);
        for (int part = 0; part < MP_RESIDENT_PARTS; part++)
            point.part_bytes[part] = next_number(row, &column);
        int64_t *const others[] = {
            &point.time_ns,         &point.rss_bytes,           &point.live_bytes,
            &point.peak_rss_bytes,  &point.swap_bytes,          &point.allocated_bytes,
            &point.active_bytes,    &point.resident_bytes,      &point.retained_bytes,
            &point.unseen_bytes,    &point.static_arena_bytes,  &point.unmeasured_bytes,
            &point.collector_bytes, &point.collector_peak_bytes};
        for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
            *others[i] = next_number(row, &column);
        g_array_append_val(points, point);
    }
    sqlite3_reset(row);
    return points;
}

/* A high-water mark belongs to the window if it rose after the last point before it. */
static void apply_window(struct mp_resident_process *process, const mp_scope *scope)
{
    guint count = process->points->len;
    while (process->first < count && mp_resident_point(process, process->first)->time_ns < scope->from_ns)
        process->first++;
    process->end = process->highest = process->first;
    for (; process->end < count; process->end++) {
        const struct mp_resident_point *point = mp_resident_point(process, process->end);
        if (point->time_ns >= scope->to_ns)
            break;
        process->heap_bytes = MAX(process->heap_bytes, point->live_bytes);
        if (point->rss_bytes >= process->peak_rss_bytes) {
            process->peak_rss_bytes = point->rss_bytes;
            process->highest = process->end;
        }
    }
    if (process->first == process->end)
        return;
    const struct mp_resident_point *last = mp_resident_point(process, process->end - 1);
    if (process->first == 0 ||
        last->peak_rss_bytes > mp_resident_point(process, process->first - 1)->peak_rss_bytes) {
        process->peak_rss_bytes = MAX(process->peak_rss_bytes, last->peak_rss_bytes);
        process->unmeasured_mapped_bytes = last->unmeasured_bytes;
    }
}

static void clear_process(void *element)
{
    struct mp_resident_process *process = element;
    g_free(process->command);
    g_array_unref(process->points);
}

GArray *mp_resident_read(const mp_scope *scope, GError **error)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct mp_resident_process));
    g_array_set_clear_func(processes, clear_process);
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "id", scope->process_ids);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, error,
        "SELECT id, pid, coalesce(end_ns, (SELECT duration_ns FROM capture_info)) AS until_ns, command,"
        " (parent_pid, command) IN (SELECT pid, command FROM processes), min(max(peak_bytes, 0), 1 << 56),"
        " start_ns, min(max(mapped_bytes, 0), 1 << 56) FROM processes LEFT JOIN"
        " (SELECT process_id, total(site_peak_resident_bytes) AS mapped_bytes FROM mapping_totals"
        "  WHERE kind != 'file' GROUP BY process_id) ON process_id = id"
        " WHERE id IN (SELECT process_id FROM rss_points) AND start_ns < %lld AND until_ns >= %lld%s"
        " ORDER BY id",
        (long long)scope->to_ns, (long long)scope->from_ns, chosen->str);
    g_autoptr(mp_statement) point = mp_sql_prepare(
        scope->db, error,
        "SELECT heap_bytes NOT NULL, heap_bytes, slack_bytes, mapped_bytes, static_bytes, file_bytes,"
        " memprof_bytes, time_ns, rss_bytes, live_bytes, peak_rss_bytes, swap_bytes,"
        " coalesce(allocated_bytes, -1), coalesce(active_bytes, -1), coalesce(resident_bytes, -1),"
        " coalesce(retained_bytes, -1), unseen_bytes, static_arena_bytes, unmeasured_bytes,"
        " collector_bytes, collector_peak_bytes"
        " FROM rss_points WHERE process_id = ? ORDER BY time_ns");
    while (mp_sql_next(row, error)) {
        struct mp_resident_process process = {
            .id = sqlite3_column_int64(row, 0),
            .pid = sqlite3_column_int64(row, 1),
            .end_ns = sqlite3_column_int64(row, 2),
            .command = g_strdup(mp_sql_text(row, 3)),
            .start_ns = sqlite3_column_int64(row, 6),
            .own_mapped_bytes = sqlite3_column_int64(row, 7),
            .is_forked = sqlite3_column_int(row, 4),
            .heap_bytes = mp_scope_has_window(scope) ? 0 : sqlite3_column_int64(row, 5),
        };
        process.points = read_points(point, process.id, error);
        apply_window(&process, scope);
        g_array_append_val(processes, process);
        if (process.points->len == 0)
            g_array_remove_index(processes, processes->len - 1);
    }
    return processes;
}

const struct mp_resident_process *mp_resident_largest(const GArray *processes)
{
    const struct mp_resident_process *largest = NULL;
    for (guint i = 0; i < processes->len; i++) {
        const struct mp_resident_process *process = &g_array_index(processes, struct mp_resident_process, i);
        if (process->first < process->end && (!largest || process->peak_rss_bytes > largest->peak_rss_bytes))
            largest = process;
    }
    return largest;
}

char *mp_resident_why_unmeasured(const mp_scope *scope, GError **error)
{
    char *reason = mp_sql_string(scope->db, error, "SELECT detail FROM problems WHERE kind = 'no_proc'");
    return reason ? reason : g_strdup("no process lived long enough");
}

bool mp_resident_is_explained(const struct mp_resident_process *process)
{
    const int64_t *part_bytes = mp_resident_point(process, process->highest)->part_bytes;
    int64_t beyond_bytes = process->peak_rss_bytes - part_bytes[MP_RESIDENT_MEMPROF] - process->heap_bytes;
    return beyond_bytes <= process->heap_bytes / 2 ||
           (beyond_bytes <= ORDINARY_BYTES &&
            beyond_bytes - part_bytes[MP_RESIDENT_FILES] <= ORDINARY_ANONYMOUS_BYTES);
}

GPtrArray *mp_resident_course(const struct mp_resident_process *process, guint count)
{
    GPtrArray *course = g_ptr_array_new();
    int64_t start_ns = mp_resident_point(process, process->first)->time_ns;
    int64_t step_ns = (mp_resident_point(process, process->end - 1)->time_ns - start_ns) / count + 1;
    for (guint i = process->first; i < process->end; i++) {
        const struct mp_resident_point *point = mp_resident_point(process, i);
        const struct mp_resident_point *last = course->len ? course->pdata[course->len - 1] : NULL;
        if (!last || (last->time_ns - start_ns) / step_ns != (point->time_ns - start_ns) / step_ns)
            g_ptr_array_add(course, (void *)point);
        else if (point->rss_bytes > last->rss_bytes)
            course->pdata[course->len - 1] = (void *)point;
    }
    return course;
}

mp_statement *mp_resident_rows(const mp_scope *scope, int64_t limit, GError **error)
{
    g_autoptr(GString) chosen = g_string_new(NULL);
    mp_where_in(chosen, "process_id", scope->process_ids);
    mp_where_window(chosen, scope, "time_ns");
    return mp_sql_prepare(scope->db, error, "SELECT * FROM rss WHERE 1%s ORDER BY time_ns LIMIT %lld",
                          chosen->str, (long long)limit);
}
