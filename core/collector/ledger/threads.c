#include "core/collector/ledger/threads.h"

#include "core/collector/system/tasks.h"
#include "core/collector/timing/stray_zones.h"
#include "core/store/schema/capture.h"

void mp_thread_free(void *thread)
{
    g_free(((struct mp_thread *)thread)->zones.bottom);
    g_free(((struct mp_thread *)thread)->name);
    g_free(thread);
}

static struct mp_thread *with_tid(const struct mp_process *process, pid_t tid)
{
    return g_hash_table_lookup(process->threads_by_tid, GINT_TO_POINTER(tid));
}

static void end_thread(struct mp_threads *threads, struct mp_thread *thread, uint64_t time_ns)
{
    struct mp_process *process = thread->process;
    mp_fibers_end_thread(threads->zones, &thread->runner, time_ns);
    MP_STORE(threads->store, thread_end, .end_ns = time_ns, .id = thread->context.row.thread_id);
    if (with_tid(process, thread->tid) == thread)
        g_hash_table_remove(process->threads_by_tid, GINT_TO_POINTER(thread->tid));
    g_hash_table_remove(process->threads, thread);
}

char *mp_threads_read_name(pid_t pid, pid_t tid)
{
    g_autofree char *bytes = mp_tasks_read(pid, tid, "comm");
    return bytes ? g_utf8_make_valid(g_strchomp(bytes), -1) : NULL;
}

/* `name` is empty if the thread could not tell it, as under a seccomp filter. */
static char *find_name(const struct mp_process *process, pid_t tid, const char *name)
{
    const char *given_name = g_hash_table_lookup(process->early_names, GINT_TO_POINTER(tid));
    if (given_name || (name && *name))
        return g_strdup(given_name ? given_name : name);
    const struct mp_process_identity *identity = &process->identity;
    return identity->proc_pid == identity->pid ? mp_threads_read_name(identity->pid, tid) : NULL;
}

static struct mp_thread *new_thread(struct mp_threads *threads, struct mp_process *process, pid_t tid,
                                    const char *name, uint64_t time_ns)
{
    uint32_t id = ++threads->count;
    struct mp_thread *thread = g_new(struct mp_thread, 1);
    *thread = (struct mp_thread){
        .process = process, .context.row.thread_id = id, .tid = tid, .name = find_name(process, tid, name)};
    mp_zone_stack_init(&thread->zones, &process->zones, id);
    thread->runner.stack = &thread->zones;
    mp_thread_update_context(thread);
    g_hash_table_add(process->threads, thread);
    g_hash_table_insert(process->threads_by_tid, GINT_TO_POINTER(tid), thread);

    MP_STORE(threads->store, thread, .id = id, .process_id = process->identity.id, .thread = tid,
             .name = thread->name, .start_ns = time_ns);
    g_hash_table_remove(process->early_names, GINT_TO_POINTER(tid));
    return thread;
}

void mp_threads_add(struct mp_threads *threads, struct mp_event_source *source, pid_t tid, bool interrupting,
                    const char *name, uint64_t time_ns)
{
    if (source->thread && --source->thread->ring_count == 0)
        end_thread(threads, source->thread, time_ns);
    /* One without a ring has so far only been sampled. */
    struct mp_thread *thread = with_tid(source->process, tid);
    if (!thread || (!interrupting && thread->ring_count > 0))
        thread = new_thread(threads, source->process, tid, name, time_ns);
    thread->ring_count++;
    source->thread = thread;
}

struct mp_thread *mp_threads_find(struct mp_threads *threads, struct mp_process *process, pid_t tid,
                                  uint64_t time_ns)
{
    struct mp_thread *thread = with_tid(process, tid);
    return thread ? thread : new_thread(threads, process, tid, NULL, time_ns);
}

void mp_threads_name(struct mp_threads *threads, struct mp_process *process, pid_t tid, const char *name)
{
    struct mp_thread *thread = with_tid(process, tid);
    if (!thread) {
        g_hash_table_insert(process->early_names, GINT_TO_POINTER(tid), g_strdup(name));
        return;
    }
    g_free(thread->name);
    thread->name = g_strdup(name);
    MP_STORE(threads->store, thread_name, .name = name, .id = thread->context.row.thread_id);
}

void mp_threads_switch_fiber(struct mp_zones *zones, struct mp_thread *thread, const struct mp_note *note,
                             uint64_t time_ns)
{
    struct mp_runner *robbed = mp_fibers_switch(zones, &thread->runner, note, time_ns);
    if (robbed)
        mp_thread_update_context((void *)((char *)robbed - offsetof(struct mp_thread, runner)));
    mp_thread_update_context(thread);
}

static bool end_on_other_thread(struct mp_zones *zones, const struct mp_thread *ender, uint64_t token,
                                uint64_t time_ns)
{
    MP_THREADS_EACH (ender->process, thread) {
        if (thread != ender && mp_stray_zones_end_on(zones, &thread->zones, token, true, time_ns)) {
            mp_thread_update_context(thread);
            return true;
        }
    }
    return false;
}

void mp_threads_end_zone_out_of_turn(struct mp_zones *zones, struct mp_thread *thread, uint64_t token,
                                     uint64_t time_ns)
{
    struct mp_zone_stack *stack = &thread->zones;
    if (mp_stray_zones_end(zones, stack, token, time_ns) ||
        mp_stray_zones_end_on(zones, stack, token, false, time_ns))
        return;
    if (stack->skipped)
        stack->skipped--;
    else if (!end_on_other_thread(zones, thread, token, time_ns) &&
             !mp_fibers_end_suspended_zone(zones, stack->process, token, time_ns) &&
             !stack->process->began_unseen)
        mp_problem_about(zones->problems, "unbalanced_zone", time_ns,
                         "a zone was ended that was not running");
}

GHashTable *mp_threads_copy_names(const struct mp_process *process)
{
    GHashTable *names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->early_names);
    for (void *tid, *name; g_hash_table_iter_next(&iterator, &tid, &name);)
        g_hash_table_insert(names, tid, g_strdup(name));
    MP_THREADS_EACH (process, thread)
        if (with_tid(process, thread->tid) == thread)
            g_hash_table_insert(names, GINT_TO_POINTER(thread->tid), g_strdup(thread->name));
    return names;
}
