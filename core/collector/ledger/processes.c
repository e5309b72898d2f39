#include "core/collector/ledger/processes.h"

#include "core/collector/ledger/gpu.h"
#include "core/collector/ledger/heap.h"
#include "core/collector/ledger/tracked.h"
#include "core/collector/ledger/zones.h"
#include "core/collector/memory/forks.h"
#include "core/collector/memory/mappings.h"
#include "core/collector/memory/rss.h"
#include "core/collector/system/tasks.h"

static void free_thread(void *data)
{
    struct mp_thread *thread = data;
    g_free(thread->zones);
    g_free(thread);
}

struct mp_process *mp_process_new(uint32_t id, pid_t pid, pid_t parent_pid, char *command, char *allocator)
{
    struct mp_process *process = g_new0(struct mp_process, 1);
    process->id = id;
    process->pid = pid;
    process->parent_pid = parent_pid;
    process->command = command;
    process->allocator = allocator;
    mp_blocks_init(&process->blocks);
    process->tracked = g_hash_table_new_full(NULL, NULL, NULL, mp_tracked_pool_free);
    process->threads = g_hash_table_new_full(NULL, NULL, free_thread, NULL);
    process->threads_by_tid = g_hash_table_new(NULL, NULL);
    process->frame_sets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    process->early_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    process->places = g_ptr_array_new();
    process->mappings = mp_mappings_new();
    process->heritage = mp_heritage_new();
    process->rss = mp_rss_new();
    return process;
}

void mp_process_free(struct mp_process *process)
{
    mp_blocks_destroy(&process->blocks);
    g_hash_table_destroy(process->tracked);
    g_hash_table_destroy(process->threads);
    g_hash_table_destroy(process->threads_by_tid);
    g_hash_table_destroy(process->frame_sets);
    g_hash_table_destroy(process->early_names);
    g_ptr_array_free(process->places, true);
    mp_mappings_free(process->mappings);
    mp_heritage_free(process->heritage);
    mp_rss_free(process->rss);
    g_free(process->command);
    g_free(process->allocator);
    g_free(process);
}

static void write_process(struct mp_ledger *ledger, struct mp_process *process)
{
    const struct mp_exit_status *status = &process->status;
    /* An image that the shim never entered has no figures, rather than zeros. */
    int64_t unseen = process->allocator ? 0 : -1;
    process->count_written = process->total.count;
    process->held_written = process->held;
    mp_store_row(
        ledger->store, "REPLACE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "iizttiztnznnnnt", (int64_t)process->id, (int64_t)process->pid, (int64_t)process->parent_pid,
        process->command, process->allocator, process->start_ns, process->end_ns,
        mp_ending_name(status->ending), (int64_t)(status->ending == MP_ENDING_EXIT ? status->number : -1),
        (int64_t)(status->ending == MP_ENDING_SIGNAL ? status->number : 0),
        (int64_t)MAX(process->peak, process->held) | unseen, (int64_t)process->held | unseen,
        (int64_t)process->total.bytes | unseen, (int64_t)process->total.count | unseen, process->leak_scan);
}

void mp_process_start(struct mp_ledger *ledger, struct mp_process *process, uint64_t time_ns)
{
    process->start_ns = time_ns;
    g_ptr_array_add(ledger->processes, process);
    write_process(ledger, process);
    if (process->id == 1)
        mp_store_row(ledger->store, "UPDATE capture_info SET command = ?", "t", process->command);
}

void mp_process_stop(struct mp_ledger *ledger, struct mp_process *process, uint64_t time_ns)
{
    if (process->ended)
        return;
    process->ended = true;
    mp_tracked_settle(ledger, process, time_ns);
    mp_gpu_stop(ledger, process, time_ns);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->threads);
    for (void *thread; g_hash_table_iter_next(&iterator, &thread, NULL);)
        mp_zones_abandon(ledger, thread, time_ns);
}

static const char *why_no_scan(enum mp_ending ending)
{
    if (ending == MP_ENDING_SIGNAL)
        return "a signal ended the process";
    if (ending == MP_ENDING_EXEC)
        return "the process ran another program";
    return ending == MP_ENDING_NONE ? "recording stopped before the process did"
                                    : "the process did not end through exit";
}

void mp_process_end(struct mp_ledger *ledger, struct mp_process *process, struct mp_exit_status status,
                    bool ends_capture, uint64_t time_ns)
{
    mp_process_stop(ledger, process, time_ns);
    process->status = status;
    process->end_ns = status.ending == MP_ENDING_NONE ? 0 : time_ns;
    if (!process->leak_scan)
        process->leak_scan = why_no_scan(status.ending);
    write_process(ledger, process);
    mp_mappings_write(ledger, process);
    g_ptr_array_remove_fast(ledger->processes, process);
    if (ends_capture)
        return;
    g_ptr_array_extend(ledger->orphaned_places, process->places, NULL, NULL);
    g_ptr_array_set_size(process->places, 0);
    MP_BLOCKS_EACH (&process->blocks, walk)
        mp_heap_retire(ledger, walk.block, time_ns);
    mp_tracked_retire(ledger, process, time_ns);
}

static void end_thread(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    mp_zones_abandon(ledger, thread, time_ns);
    if (g_hash_table_lookup(process->threads_by_tid, GINT_TO_POINTER(thread->tid)) == thread)
        g_hash_table_remove(process->threads_by_tid, GINT_TO_POINTER(thread->tid));
    g_hash_table_remove(process->threads, thread);
}

static struct mp_thread *new_thread(struct mp_ledger *ledger, struct mp_process *process, pid_t tid,
                                    const char *name, uint64_t time_ns)
{
    struct mp_thread *thread = g_new(struct mp_thread, 1);
    *thread = (struct mp_thread){.process = process, .id = ++ledger->thread_count, .tid = tid};
    mp_zones_init_thread(thread);
    g_hash_table_add(process->threads, thread);
    g_hash_table_insert(process->threads_by_tid, GINT_TO_POINTER(tid), thread);
    const char *given_name = g_hash_table_lookup(process->early_names, GINT_TO_POINTER(tid));
    mp_store_row(ledger->store, "INSERT INTO threads VALUES (?, ?, ?, ?, ?)", "iiiti", (int64_t)thread->id,
                 (int64_t)process->id, (int64_t)tid, given_name ? given_name : name, time_ns);
    g_hash_table_remove(process->early_names, GINT_TO_POINTER(tid));
    return thread;
}

void mp_process_add_thread(struct mp_ledger *ledger, struct mp_source *source, pid_t tid, bool interrupting,
                           const char *name, uint64_t time_ns)
{
    struct mp_process *process = source->process;
    if (source->thread && --source->thread->ring_count == 0)
        end_thread(ledger, source->thread, time_ns);
    /* One without a ring has so far only been sampled. */
    struct mp_thread *thread = g_hash_table_lookup(process->threads_by_tid, GINT_TO_POINTER(tid));
    if (!thread || (!interrupting && thread->ring_count > 0))
        thread = new_thread(ledger, process, tid, name, time_ns);
    thread->ring_count++;
    source->thread = thread;
}

struct mp_thread *mp_process_thread(struct mp_ledger *ledger, struct mp_process *process, pid_t tid,
                                    uint64_t time_ns)
{
    struct mp_thread *thread = g_hash_table_lookup(process->threads_by_tid, GINT_TO_POINTER(tid));
    if (thread)
        return thread;
    g_autofree char *bytes = mp_tasks_read(process->proc_pid, tid, "comm");
    g_autofree char *name = bytes ? g_utf8_make_valid(g_strchomp(bytes), -1) : NULL;
    return new_thread(ledger, process, tid, name, time_ns);
}

void mp_process_name_thread(struct mp_ledger *ledger, struct mp_process *process, pid_t tid, const char *name)
{
    const struct mp_thread *thread = g_hash_table_lookup(process->threads_by_tid, GINT_TO_POINTER(tid));
    if (thread)
        mp_store_row(ledger->store, "UPDATE threads SET name = ? WHERE id = ?", "ti", name,
                     (int64_t)thread->id);
    else
        g_hash_table_insert(process->early_names, GINT_TO_POINTER(tid), g_strdup(name));
}

void mp_processes_write(struct mp_ledger *ledger)
{
    for (guint i = 0; i < ledger->processes->len; i++) {
        struct mp_process *process = ledger->processes->pdata[i];
        mp_mappings_write(ledger, process);
        if (process->total.count != process->count_written || process->held != process->held_written) {
            write_process(ledger, process);
            mp_blocks_trim(&process->blocks);
        }
    }
}
