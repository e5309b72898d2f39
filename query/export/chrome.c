/* Chrome's trace event JSON, for Perfetto and chrome://tracing. */
#include <math.h>

#include "query/analysis/fibers.h"
#include "query/analysis/frames.h"
#include "query/analysis/ids.h"
#include "query/analysis/intervals.h"
#include "query/analysis/messages.h"
#include "query/analysis/notices.h"
#include "query/analysis/processes.h"
#include "query/analysis/zone_calls.h"
#include "query/analysis/zone_nodes.h"
#include "query/export/export.h"
#include "query/export/trace_writer.h"
#include "query/text/error.h"
#include "query/text/terminal.h"

/* Tracks that are not the program's get ids above the largest that the kernel gives out. */
enum { MEMORY_PID = 1 << 22, FIRST_EXTRA_TID };

struct chrome {
    struct mp_trace trace;
    const mp_scope *scope;
    const GArray *processes, *threads; /* the chosen ones */
    const mp_tracked_blocks *left_out;
    int64_t next_tid;
    const GArray *fibers;
    struct mp_track *fiber_tracks; /* in the same order; zero until they are used */
};

static bool can_write(const struct chrome *chrome)
{
    return !ferror(chrome->trace.out);
}

static struct mp_track add_track(struct chrome *chrome, int64_t pid, const char *name)
{
    struct mp_track track = {pid, chrome->next_tid++};
    mp_trace_name(&chrome->trace, track, name);
    return track;
}

/* A track lasts across exec, so the latest name for it is the one to write. */
static void name_once(struct chrome *chrome, GHashTable *named, struct mp_track track, const char *name)
{
    if (g_hash_table_add(named, g_bytes_new(&track, sizeof track)))
        mp_trace_name(&chrome->trace, track, name);
}

static void write_names(struct chrome *chrome)
{
    g_autoptr(GHashTable) named =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (guint i = chrome->processes->len; i-- > 0;) {
        const struct mp_process_info *process = &g_array_index(chrome->processes, struct mp_process_info, i);
        name_once(chrome, named, (struct mp_track){process->pid, 0}, process->command);
    }
    for (guint i = chrome->threads->len; i-- > 0;) {
        const struct mp_thread_info *thread = &g_array_index(chrome->threads, struct mp_thread_info, i);
        if (thread->name && *thread->name)
            name_once(chrome, named, (struct mp_track){thread->pid, thread->thread}, thread->name);
    }
}

/* Where and under what name the calls of a zone node are written. */
struct zone_slot {
    struct mp_track track;
    char *quoted_name;
    int depth;
};

static void free_slot(void *slot)
{
    g_free(((struct zone_slot *)slot)->quoted_name);
    g_free(slot);
}

/* For the chosen zone nodes, by id. */
static GHashTable *make_slots(const struct chrome *chrome, GError **error)
{
    GHashTable *slots = g_hash_table_new_full(NULL, NULL, NULL, free_slot);
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(chrome->scope->db, error);
    g_autoptr(GHashTable) chosen = mp_id_set_new(chrome->scope->zone_node_ids);
    for (guint i = 0; i < nodes->rows->len; i++) {
        const struct mp_zone_node_info *node = &g_array_index(nodes->rows, struct mp_zone_node_info, i);
        const struct mp_thread_info *thread = mp_thread_with_id(chrome->threads, node->thread_id);
        if (!thread || !mp_id_set_has(chosen, node->id))
            continue;
        struct zone_slot slot = {
            {thread->pid, thread->thread}, mp_trace_quote(node->zone->label, -1), node->depth};
        g_hash_table_insert(slots, GSIZE_TO_POINTER(node->id), g_memdup2(&slot, sizeof slot));
    }
    return slots;
}

static char *quote_attached(struct mp_text text)
{
    return text.length > 0 ? mp_trace_quote(text.bytes, text.length) : NULL;
}

/* Its fiber's, if it has one. */
static struct mp_track track_of(struct chrome *chrome, struct mp_scan *scan, uint32_t row,
                                const struct zone_slot *slot)
{
    uint64_t fiber_id = mp_scan_column(scan, MP_ZONE_FIBER_ID)[row];
    const struct mp_fiber_info *fiber = fiber_id ? mp_fiber_with_id(chrome->fibers, (int64_t)fiber_id) : NULL;
    if (!fiber)
        return slot->track;
    struct mp_track *track =
        &chrome->fiber_tracks[fiber - (const struct mp_fiber_info *)chrome->fibers->data];
    if (!track->tid) {
        g_autofree char *title = g_strconcat(fiber->is_shared ? "" : "Fiber: ", fiber->name, NULL);
        *track = add_track(chrome, fiber->pid, title);
    }
    return *track;
}

/* It can end with all the zones around it, so it is cut shorter than any. */
static void write_suspension(struct chrome *chrome, struct mp_scan *scan, uint32_t row,
                             const struct zone_slot *slot)
{
    mp_trace_begin_slice(&chrome->trace, track_of(chrome, scan, row, slot), "suspension", "\"(suspended)\"",
                         mp_scan_column(scan, MP_ZONE_START_NS)[row],
                         mp_scan_column(scan, MP_ZONE_DURATION_NS)[row], slot->depth + 1);
    mp_trace_end(&chrome->trace);
}

static void write_zone(struct chrome *chrome, struct mp_scan *scan, uint32_t row,
                       const struct zone_slot *slot)
{
    struct mp_trace *trace = &chrome->trace;
    g_autofree char *name = quote_attached(mp_scan_zone_name(scan, row));
    g_autofree char *text = quote_attached(mp_scan_zone_text(scan, row));
    g_autofree char *fiber = quote_attached(mp_scan_zone_fiber_name(scan, row));
    uint64_t suspended_ns = mp_scan_column(scan, MP_ZONE_SUSPENDED_NS)[row];
    uint64_t flags = mp_scan_column(scan, MP_ZONE_FLAGS)[row];
    struct mp_amount allocated = mp_zone_call_allocated(scan, row, chrome->left_out);
    mp_trace_begin_slice(trace, track_of(chrome, scan, row, slot), "zone", name ? name : slot->quoted_name,
                         mp_scan_column(scan, MP_ZONE_START_NS)[row],
                         mp_scan_column(scan, MP_ZONE_DURATION_NS)[row],
                         flags & (MP_ZONE_OPEN | MP_ZONE_CUT) ? mp_scan_column(scan, MP_ZONE_DEPTH)[row] : 0);
    if (allocated.count > 0) {
        mp_trace_integer(trace, "alloc_count", allocated.count);
        mp_trace_integer(trace, "alloc_bytes", allocated.bytes);
    }
    if (text)
        mp_trace_json(trace, "text", text);
    if (flags & MP_ZONE_HAS_VALUE)
        mp_trace_integer(trace, "value", mp_scan_column(scan, MP_ZONE_VALUE)[row]);
    if (flags & MP_ZONE_OPEN)
        mp_trace_json(trace, "open", "true");
    if (flags & MP_ZONE_CUT)
        mp_trace_json(trace, "cut", "true");
    if (suspended_ns > 0) {
        mp_trace_integer(trace, "running_ns", mp_scan_column(scan, MP_ZONE_DURATION_NS)[row] - suspended_ns);
        mp_trace_integer(trace, "suspended_ns", suspended_ns);
    }
    if (mp_scan_column(scan, MP_ZONE_FIBER_ID)[row])
        mp_trace_integer(trace, "thread", slot->track.tid);
    if (fiber)
        mp_trace_json(trace, "fiber", fiber);
    mp_trace_end(trace);
}

static void write_zones(struct chrome *chrome, GError **error)
{
    const mp_scope *scope = chrome->scope;
    g_autoptr(GHashTable) slots = make_slots(chrome, error);
    if (*error || g_hash_table_size(slots) == 0)
        return;
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ZONE_START_NS, 0, scope->to_ns - 1);
    mp_filter_narrow(&filter, MP_ZONE_END_NS, scope->from_ns + 1, MP_NEVER_NS);
    struct mp_scan *scan = mp_scan_zones_and_suspensions(mp_capture_events(scope->capture), &filter);
    for (struct mp_selection found; can_write(chrome) && mp_scan_next(scan, &found);) {
        const uint64_t *node_ids = mp_scan_column(scan, MP_ZONE_NODE_ID);
        for (uint32_t i = 0; i < found.count; i++) {
            uint32_t row = found.rows[i];
            uint64_t node_id = node_ids[row] ? node_ids[row] : mp_scan_column(scan, MP_ZONE_VALUE)[row];
            const struct zone_slot *slot = g_hash_table_lookup(slots, GSIZE_TO_POINTER(node_id));
            if (slot)
                (node_ids[row] ? write_zone : write_suspension)(chrome, scan, row, slot);
        }
        mp_progress("Writing zones", -1);
    }
    mp_scan_finish(scan, error);
}

enum { MAX_LANES = 32, MAX_LANE_DEPTH = 64 };

/* Slices on one track must nest, but a GPU may overlap its work. So a context has as many as it needs. */
struct lane {
    struct mp_track track;
    int depth;
    int64_t open_ends_ns[MAX_LANE_DEPTH];
};

/* Slices come in order of start. */
static bool lane_takes(struct lane *lane, int64_t start_ns, int64_t end_ns)
{
    while (lane->depth > 0 && lane->open_ends_ns[lane->depth - 1] <= start_ns)
        lane->depth--;
    if (lane->depth > 0 && end_ns > lane->open_ends_ns[lane->depth - 1])
        return false;
    if (lane->depth < MAX_LANE_DEPTH)
        lane->open_ends_ns[lane->depth++] = end_ns;
    return true;
}

static void write_gpu_call(struct mp_trace *trace, const struct lane *lane, const struct mp_gpu_call *call)
{
    g_autofree char *name = mp_trace_quote(call->name, -1);
    mp_trace_begin_slice(trace, lane->track, "gpu", name, call->start_ns, call->duration_ns, lane->depth);
    mp_trace_integer(trace, "submit_ns", call->submit_ns);
    mp_trace_integer(trace, "thread", call->thread);
    if (call->frame >= 0)
        mp_trace_integer(trace, "frame", call->frame);
    mp_trace_end(trace);
}

static void write_gpu_zones(struct chrome *chrome, GError **error)
{
    g_autoptr(mp_statement) rows = mp_gpu_calls_begin(chrome->scope, error);
    struct lane lanes[MAX_LANES];
    int lane_count = 0;
    struct mp_gpu_call call;
    for (int64_t context_id = 0; can_write(chrome) && mp_gpu_calls_next(rows, &call, error);
         context_id = call.context_id) {
        if (call.context_id != context_id)
            lane_count = 0;
        int64_t end_ns = call.start_ns;
        mp_add(&end_ns, call.duration_ns);
        int lane = 0;
        for (;; lane++) {
            if (lane == lane_count) {
                g_autofree char *title = g_strconcat("GPU: ", call.context, NULL);
                lanes[lane_count++] = (struct lane){.track = add_track(chrome, call.pid, title)};
            }
            if (lane_takes(&lanes[lane], call.start_ns, end_ns) || lane == MAX_LANES - 1)
                break;
        }
        write_gpu_call(&chrome->trace, &lanes[lane], &call);
    }
}

static struct mp_track add_frame_track(struct chrome *chrome, const struct mp_stored_frame *first)
{
    const struct mp_process_info *process = mp_process_with_id(chrome->processes, first->process_id);
    g_autofree char *title = g_strconcat("Frames", *first->set ? ": " : "", first->set, NULL);
    return add_track(chrome, process ? process->pid : 0, title);
}

static void write_frames(struct chrome *chrome, GError **error)
{
    g_autoptr(mp_statement) rows = mp_stored_frames_begin(chrome->scope, error);
    g_autoptr(GString) set = g_string_new(NULL);
    struct mp_track track = {0};
    struct mp_stored_frame stored;
    for (int64_t process_id = 0; can_write(chrome) && mp_stored_frames_next(rows, &stored, error);
         process_id = stored.process_id) {
        if (stored.process_id != process_id || !g_str_equal(set->str, stored.set)) {
            g_string_assign(set, stored.set);
            track = add_frame_track(chrome, &stored);
        }
        const struct mp_frame *frame = &stored.frame;
        struct mp_amount allocated = mp_window_without(chrome->left_out, frame->allocated, stored.process_id,
                                                       frame->start_ns, mp_frame_end_ns(frame));
        g_autofree char *name = mp_trace_quote(*stored.set ? stored.set : "frame", -1);
        mp_trace_begin_slice(&chrome->trace, track, "frame", name, frame->start_ns, frame->duration_ns, 1);
        mp_trace_integer(&chrome->trace, "frame", frame->number);
        mp_trace_integer(&chrome->trace, "alloc_count", allocated.count);
        mp_trace_integer(&chrome->trace, "alloc_bytes", allocated.bytes);
        mp_trace_end(&chrome->trace);
    }
}

static void write_pools(struct chrome *chrome, GError **error)
{
    static const char *const labels[] = {[MP_TRACKED_NONE] = "",
                                         [MP_TRACKED_SOME] = " (with tracked blocks)",
                                         [MP_TRACKED_ALL] = " (tracked)"};
    g_autoptr(mp_statement) rows = mp_pool_intervals_begin(chrome->scope, error);
    g_autoptr(GHashTable) tracked_pools = mp_tracked_pools(chrome->scope->db, error);
    mp_trace_name(&chrome->trace, (struct mp_track){MEMORY_PID, 0}, "Pools of all processes");
    for (struct mp_pool_interval interval;
         can_write(chrome) && mp_pool_intervals_next(rows, &interval, error);) {
        enum mp_tracked_share share = mp_tracked_share_of(tracked_pools, interval.pool_id);
        if (share == MP_TRACKED_ALL && chrome->scope->untracked)
            continue;
        g_autofree char *title =
            g_strconcat(interval.pool_id ? interval.pool : "(whole heap)", labels[share], NULL);
        g_autofree char *name = mp_trace_quote(title, -1);
        mp_trace_begin_counter(&chrome->trace, MEMORY_PID, name, interval.end_ns);
        mp_trace_integer(&chrome->trace, "live_bytes", interval.live_bytes);
        mp_trace_integer(&chrome->trace, "peak_bytes", interval.peak_bytes);
        mp_trace_end(&chrome->trace);
    }
}

static void write_plots(struct chrome *chrome, GError **error)
{
    g_autoptr(mp_statement) rows = mp_plot_samples_begin(chrome->scope, error);
    for (struct mp_plot_sample sample; can_write(chrome) && mp_plot_samples_next(rows, &sample, error);) {
        if (!isfinite(sample.value))
            continue;
        char digits[G_ASCII_DTOSTR_BUF_SIZE];
        g_autofree char *name = mp_trace_quote(sample.name, -1);
        mp_trace_begin_counter(&chrome->trace, sample.pid, name, sample.time_ns);
        mp_trace_json(&chrome->trace, "value", g_ascii_dtostr(digits, sizeof digits, sample.value));
        mp_trace_end(&chrome->trace);
    }
}

static void write_messages(struct chrome *chrome, GError **error)
{
    g_autoptr(mp_statement) rows = mp_messages_begin(chrome->scope, error);
    for (struct mp_message_info message; can_write(chrome) && mp_messages_next(rows, &message, error);) {
        bool from_program = g_str_equal(message.kind, "message");
        struct mp_track track = {MEMORY_PID, 0};
        if (from_program)
            track = (struct mp_track){message.pid, message.thread};
        g_autofree char *text = mp_trace_quote(message.text, -1);
        mp_trace_begin_instant(&chrome->trace, track, from_program ? "message" : "mark", text,
                               message.time_ns);
        mp_trace_end(&chrome->trace);
    }
}

void mp_export_chrome(const struct mp_export *export, GError **error)
{
    if (export->scope->functions) {
        mp_fail(error, "a trace holds no call stacks, so --function does not apply");
        return;
    }
    const mp_scope *scope = export->scope;
    g_autoptr(GArray) processes = mp_processes_read(scope->db, scope->process_ids, error);
    g_autoptr(GArray) threads = mp_threads_read(scope->db, scope->thread_ids, error);
    g_autoptr(mp_tracked_blocks) left_out = mp_tracked_blocks_left_out(scope, error);
    g_autoptr(GArray) fibers = mp_fibers_read(scope->db, error);
    g_autofree struct mp_track *fiber_tracks = g_new0(struct mp_track, fibers->len + 1);
    struct chrome chrome = {.scope = scope,
                            .processes = processes,
                            .threads = threads,
                            .left_out = left_out,
                            .next_tid = FIRST_EXTRA_TID,
                            .fibers = fibers,
                            .fiber_tracks = fiber_tracks};
    mp_trace_open(&chrome.trace, export->out);
    write_names(&chrome);
    write_frames(&chrome, error);
    write_zones(&chrome, error);
    write_gpu_zones(&chrome, error);
    write_pools(&chrome, error);
    write_plots(&chrome, error);
    write_messages(&chrome, error);
    g_autoptr(GPtrArray) notices = mp_capture_notices(export->scope->db, error);
    mp_trace_close(&chrome.trace, notices);
}
