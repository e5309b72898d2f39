#include "core/collector/ledger/notes.h"

#include <string.h>

#include "core/collector/ledger/frames.h"
#include "core/collector/ledger/gpu.h"
#include "core/collector/ledger/problems.h"
#include "core/collector/ledger/tracked.h"
#include "core/collector/ledger/zones.h"
#include "core/collector/memory/forks.h"
#include "core/collector/memory/mappings.h"
#include "core/collector/memory/rss.h"

static void add_plot(struct mp_ledger *ledger, const struct mp_process *process, const uint64_t *values,
                     uint64_t time_ns)
{
    double value;
    memcpy(&value, &values[1], sizeof value);
    mp_store_row(ledger->store, "INSERT INTO plots VALUES (?, ?, ?, ?)", "iitf", time_ns,
                 (int64_t)process->pid, mp_name_text(ledger->names, values[0]), value);
}

void mp_notes_apply(struct mp_ledger *ledger, struct mp_source *source, const struct mp_note *note,
                    uint64_t time_ns)
{
    static const char *const problem_kinds[MP_SHIM_PROBLEMS] = {MP_SHIM_PROBLEM_KINDS(MP_PROBLEM_AS_KIND)};
    struct mp_process *process = source->process;
    struct mp_thread *thread = source->thread;
    const uint64_t *values = note->values;
    if (process->ended)
        return;
    switch (note->kind) {
    case MP_NOTE_THREAD:
        mp_process_add_thread(ledger, source, (pid_t)values[0], values[1], note->text, time_ns);
        break;
    case MP_NOTE_THREAD_NAME:
        mp_process_name_thread(ledger, process, values[0] ? (pid_t)values[0] : thread->tid, note->text);
        break;
    case MP_NOTE_RESIZE_FAILED:
        thread->resizing = (struct mp_slot){0};
        break;
    case MP_NOTE_TAG:
        mp_tracked_tag(ledger, thread, mp_accounts_named_pool(ledger, values[1]), values[0], time_ns);
        break;
    case MP_NOTE_TRACK_FREE:
        mp_tracked_free(ledger, thread, mp_accounts_named_pool(ledger, values[1]), values[0], time_ns);
        break;
    case MP_NOTE_TRACK_DISCARD:
        mp_tracked_discard(ledger, thread, mp_accounts_named_pool(ledger, values[0]), time_ns);
        break;
    case MP_NOTE_ZONE_NAME:
    case MP_NOTE_ZONE_TEXT:
    case MP_NOTE_ZONE_VALUE:
    case MP_NOTE_ZONE_COLOR:
        mp_zones_describe(thread, note);
        break;
    case MP_NOTE_FRAME:
        mp_frames_mark(ledger, process, values[0] ? mp_name_text(ledger->names, values[0]) : NULL,
                       (enum memprof_frame_edge)MIN(values[1], MEMPROF_FRAME_END), time_ns);
        break;
    case MP_NOTE_MESSAGE:
        mp_store_row(ledger->store, "INSERT INTO messages VALUES (?, 'message', ?, ?, ?, ?)", "iiitz",
                     time_ns, (int64_t)process->pid, (int64_t)thread->tid, note->text, values[0]);
        break;
    case MP_NOTE_PLOT:
        add_plot(ledger, process, values, time_ns);
        break;
    case MP_NOTE_PROBLEM:
        mp_problem_about(ledger, problem_kinds[values[0] % MP_SHIM_PROBLEMS], time_ns, note->text);
        break;
    case MP_NOTE_GPU_CREATE ... MP_NOTE_GPU_DROP:
        mp_gpu_apply(ledger, thread, note, time_ns);
        break;
    case MP_NOTE_MAP:
        mp_mappings_map(ledger, thread, note);
        break;
    case MP_NOTE_UNMAP:
        mp_mappings_unmap(thread, note);
        break;
    case MP_NOTE_FORKING:
        mp_forks_begin(ledger, process, values[0], time_ns);
        break;
    case MP_NOTE_FORKED:
        mp_forks_inherit(ledger, process, values[0]);
        break;
    case MP_NOTE_ALLOCATOR_STATS:
        mp_rss_note_stats(process, values);
        break;
    case MP_NOTE_SUPPRESSIONS:
    case MP_NOTE_KINDS:
        break;
    }
}
