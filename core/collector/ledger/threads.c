#include "core/collector/ledger/threads.h"

#include "core/collector/system/tasks.h"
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
    mp_zones_abandon(threads->zones, &thread->zones, time_ns);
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
