/* Single calls of CPU and GPU zones. A statement is NULL on failure. */
#ifndef MP_ANALYSIS_ZONE_CALLS_H
#define MP_ANALYSIS_ZONE_CALLS_H

#include "core/base/table.h"
#include "query/analysis/tracked.h"
#include "query/analysis/zone_nodes.h"

enum mp_zone_device { MP_ZONE_ON_CPU, MP_ZONE_ON_GPU };

/*
 * The call with that id, if it has ended: id, parent_id, name, start_ns, duration_ns, self_ns, frame, thread,
 * thread_name, thread_id and depth. On the CPU also place_id, open, text, value, process_id, suspended_ns,
 * fiber, fiber_id and cut; on the GPU, the other columns of `gpu_zones`.
 */
mp_statement *mp_zone_call_select(sqlite3 *db, enum mp_zone_device device, int64_t id, GError **error);

/*
 * The calls directly inside one, summed for each zone, the most time first: name, place_id, calls,
 * duration_ns, and the id and longest_ns of the longest.
 */
mp_statement *mp_zone_children_select(sqlite3 *db, enum mp_zone_device device, int64_t id, int64_t start_ns,
                                      int64_t duration_ns, GError **error);

/* What a row of a scan of zones allocated while it was the innermost zone. */
struct mp_amount mp_zone_call_allocated(struct mp_scan *scan, uint32_t row,
                                        const mp_tracked_blocks *left_out);

/*
 * For sums over the calls inside each one. A scan gives calls as they end, with those of fibers interleaved,
 * so `sums` goes by the id of a call. Take each row's sum, so that it holds only those still running.
 */
void mp_zone_call_add_to_parent(struct mp_table *sums, struct mp_scan *scan, uint32_t row, int64_t value);
int64_t mp_zone_call_take_inner(struct mp_table *sums, struct mp_scan *scan, uint32_t row);

struct mp_zone_self_time {
    const struct mp_zone_identity *zone;
    int64_t self_ns;
};

/*
 * A GArray of those, the most first: the self time that lies within the window, of the calls that start there
 * and of those that a fiber goes on with. A thread that has long been in one zone is mostly waiting.
 */
GArray *mp_zone_self_times(const mp_scope *scope, const mp_zone_nodes *nodes, GError **error);

/* Strings last until the next row is read. */
struct mp_gpu_call {
    int64_t context_id, pid, thread;
    const char *context, *name;
    int64_t start_ns, duration_ns, submit_ns;
    int64_t frame; /* negative if the process has no frames */
};

/* Those that the scope's threads and zones issued and that overlap its window: by context, then by start. */
mp_statement *mp_gpu_calls_begin(const mp_scope *scope, GError **error);
bool mp_gpu_calls_next(mp_statement *rows, struct mp_gpu_call *call, GError **error);

#endif
