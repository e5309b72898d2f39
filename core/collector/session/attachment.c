#include "core/collector/session/attachment.h"

#include "core/collector/attach/attach.h"
#include "core/collector/system/exit_status.h"
#include "core/collector/system/tasks.h"
#include "core/store/schema/capture.h"
#include "wire/handshake.h"

struct mp_attachment {
    pid_t pid;
    int lock;
    struct mp_recording *recording;
    struct mp_listener *listener;
    struct mp_request *request;
    GThread *thread; /* while it begins */
    char *failure;
};

static void refuse(GError **error, pid_t pid, const char *reason)
{
    /* One that ends meanwhile seems to lack whatever was being read. */
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot attach to process %d: %s", pid,
                mp_has_exited(pid) ? "it has ended" : reason);
}

struct mp_attachment *mp_attachment_new(pid_t pid, const GPtrArray *named_functions, GError **error)
{
    struct mp_attachment attachment = {.pid = pid};
    g_autofree char *failure = mp_attach_lock(pid, &attachment.lock);
    if (!failure && (failure = mp_attach_prepare(pid, named_functions)))
        g_free(mp_detach(pid));
    if (failure)
        refuse(error, pid, failure);
    return failure ? NULL : g_memdup2(&attachment, sizeof attachment);
}

static void write_past(struct mp_store *store, pid_t pid)
{
    enum { START_TIME_FIELD = 19 };
    g_autofree char *status = mp_tasks_read(pid, pid, "status");
    g_autofree char *state = mp_tasks_read_state(pid, pid);
    g_auto(GStrv) fields = g_strsplit(state ? state : "", " ", -1);
    int64_t start_ticks =
        g_strv_length(fields) > START_TIME_FIELD ? g_ascii_strtoll(fields[START_TIME_FIELD], NULL, 10) : 0;
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    MP_STORE(store, capture_attach,
             .attached_after_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec -
                                  start_ticks * (1000000000 / sysconf(_SC_CLK_TCK)),
             .attached_bytes =
                 (mp_tasks_number(status, "\nRssAnon:", 10) + mp_tasks_number(status, "\nVmSwap:", 10))
                 << 10);
}

static void answer_in_order(void *data, uint64_t time_ns)
{
    struct mp_attachment *attachment = data;
    g_autoptr(GError) error = NULL;
    g_clear_pointer(&attachment->thread, g_thread_join);
    if (attachment->failure) {
        refuse(&error, attachment->pid, attachment->failure);
        mp_recording_finish(attachment->recording, error->message, time_ns);
    }
    mp_request_answer(attachment->request, !error, error ? error->message : NULL);
}

static void adopt(void *listener, int connection)
{
    mp_listener_adopt(listener, connection);
}

static void *begin(void *data)
{
    struct mp_attachment *attachment = data;
    attachment->failure = mp_attach_begin(attachment->pid, adopt, attachment->listener);
    mp_intake_at_this_moment(attachment->recording->intake, answer_in_order, attachment);
    mp_collector_wake(attachment->recording->control);
    return NULL;
}

void mp_attachment_begin(struct mp_attachment *attachment, struct mp_recording *recording,
                         struct mp_listener *listener, struct mp_request *request)
{
    if (attachment->request) {
        mp_request_answer(request, false, NULL);
        return;
    }
    g_autoptr(GError) error = NULL;
    attachment->recording = recording;
    attachment->listener = listener;
    attachment->request = request;
    write_past(recording->store, attachment->pid);
    if ((attachment->thread = mp_start_thread("memprof-begin", begin, attachment, &error)))
        return;
    attachment->failure = g_strdup(error->message);
    mp_intake_after_events(recording->intake, answer_in_order, attachment);
}

bool mp_attachment_is_beginning(const struct mp_attachment *attachment)
{
    return attachment->thread != NULL;
}

static bool has_arena(pid_t pid, uint64_t inode)
{
    g_autoptr(GArray) maps = mp_maps_read(pid);
    for (guint i = 0; i < maps->len; i++) {
        const struct mp_mapping *mapping = &g_array_index(maps, struct mp_mapping, i);
        if (mapping->inode == inode && mp_mapping_is_memprofs(mapping))
            return true;
    }
    return false;
}

/* A process that has ended or exec'd meanwhile needs nothing. */
static void detach(GString *trouble, pid_t pid, uint64_t inode)
{
    g_autofree char *failure = mp_detach(pid);
    if (failure && has_arena(pid, inode) && !trouble->len)
        g_string_printf(trouble, "process %d keeps some of memprof's memory until the next attach: %s", pid,
                        failure);
}

/* A child may be too young to have shown itself, and may fork again. True if there were any not yet in
 * `seen`. */
static bool detach_forks(GString *trouble, GHashTable *seen, uint64_t inode)
{
    guint seen_count = g_hash_table_size(seen);
    g_autoptr(GArray) pids = mp_tasks_list_processes();
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        if (pid != getpid() && has_arena(pid, inode) && g_hash_table_add(seen, GINT_TO_POINTER(pid)))
            detach(trouble, pid, inode);
    }
    return g_hash_table_size(seen) > seen_count;
}

char *mp_attachment_end(struct mp_attachment *attachment)
{
    g_clear_pointer(&attachment->thread, g_thread_join);
    struct mp_known_arena *arena =
        attachment->listener ? mp_listener_first_arena(attachment->listener) : NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GString *trouble = g_string_new(NULL);
    g_hash_table_add(seen, GINT_TO_POINTER(attachment->pid));
    detach(trouble, attachment->pid, arena ? arena->inode : 0);
    while (arena && !mp_known_arena_is_deserted(arena) && detach_forks(trouble, seen, arena->inode)) {
    }
    mp_close_descriptors(&attachment->lock, 1);
    return g_string_free(trouble, trouble->len == 0);
}
