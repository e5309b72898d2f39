#include "core/collector/ledger/frames.h"

#include "core/collector/ledger/heap.h"
#include "core/collector/ledger/problems.h"

struct frame_set {
    uint64_t frame, start_ns;
    struct mp_amount allocated_before;
    bool running;
};

static struct frame_set *find_set(struct mp_process *process, const char *name, enum memprof_frame_edge edge)
{
    struct frame_set *set = g_hash_table_lookup(process->frame_sets, name);
    if (!set) {
        /* The first boundary ends a frame that began with the process. */
        set = g_new0(struct frame_set, 1);
        set->running = edge == MEMPROF_FRAME_BOUNDARY;
        set->start_ns = process->start_ns;
        g_hash_table_insert(process->frame_sets, (char *)name, set);
    }
    return set;
}

void mp_frames_mark(struct mp_ledger *ledger, struct mp_process *process, const char *name,
                    enum memprof_frame_edge edge, uint64_t time_ns)
{
    struct frame_set *set = find_set(process, name, edge);
    struct mp_amount allocated = process->total;
    mp_amount_add(&allocated, process->tracked_total);

    if (edge != MEMPROF_FRAME_BOUNDARY && set->running != (edge == MEMPROF_FRAME_END) &&
        !ledger->resumed_ns) {
        g_autofree char *detail =
            g_strdup_printf("the starts and ends of frame set '%s' do not pair up", name ? name : "");
        mp_problem_about(ledger, "unbalanced_frame", time_ns, detail);
    }
    if (set->running && edge != MEMPROF_FRAME_START) {
        /* Across a pause, the marks in between were not seen. */
        if (set->start_ns > ledger->resumed_ns)
            mp_store_row(ledger->store, "INSERT INTO all_frames VALUES (?, ?, ?, ?, ?, ?, ?)", "tiiiiii",
                         name ? name : "", (int64_t)process->id, set->frame, set->start_ns,
                         time_ns - set->start_ns, allocated.count - set->allocated_before.count,
                         allocated.bytes - set->allocated_before.bytes);
        set->frame++;
    }
    set->running = edge != MEMPROF_FRAME_END;
    set->start_ns = time_ns;
    set->allocated_before = allocated;
    if (!name) {
        process->frame = set->frame;
        ledger->context_epoch++;
    }
}
