#include "core/collector/session/process_watch.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "wire/segment.h"

enum {
    MAX_RINGS_A_SEGMENT = 1024,
    MAX_COMMAND_BYTES = 16384,
    SPAWN_REPORT_NS = 2000000000, /* the longest that a spawn is reported after its child's hello */
    POPEN_GRACE_NS = 300000000,
    LOADING_NS = 1000000000,
};

/* A pid. It lasts through execs, also into programs that the shim cannot enter. */
struct watched_pid {
    pid_t pid, parent_pid;
    int pidfd;
    struct mp_image *image;
    char *expected; /* the program that it is about to run, or runs unseen */
    uint64_t expected_ns;
};

struct mp_process_watch {
    struct mp_recording *recording;
    int control_id, epoll_fd;
    GHashTable *pids;     /* by pid */
    GHashTable *images;   /* by process id */
    GHashTable *hello_ms; /* by pid */
    uint32_t process_count, open_images;
    uint64_t empty_since_ns;
};

struct mp_process_watch *mp_process_watch_new(struct mp_recording *recording, int control_id)
{
    struct mp_process_watch *watch = g_new0(struct mp_process_watch, 1);
    watch->recording = recording;
    watch->control_id = control_id;
    watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    watch->pids = g_hash_table_new(NULL, NULL);
    watch->images = g_hash_table_new(NULL, NULL);
    watch->hello_ms = g_hash_table_new(NULL, NULL);
    return watch;
}

struct mp_image *mp_process_watch_image(const struct mp_process_watch *watch, uint32_t id)
{
    return g_hash_table_lookup(watch->images, GUINT_TO_POINTER(id));
}

static struct watched_pid *find_pid(const struct mp_process_watch *watch, pid_t pid)
{
    return g_hash_table_lookup(watch->pids, GINT_TO_POINTER(pid));
}

/* -1 once half the descriptors are taken, since reading symbols needs some. Such a pid is polled. */
static int open_pidfd(pid_t pid)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < getdtablesize() / 2)
        return pidfd;
    close(pidfd);
    return -1;
}

static struct watched_pid *watch_pid(struct mp_process_watch *watch, pid_t pid)
{
    struct watched_pid *watched = find_pid(watch, pid);
    if (!watched) {
        watched = g_new0(struct watched_pid, 1);
        watched->pid = pid;
        watched->pidfd = open_pidfd(pid);
        epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, watched->pidfd,
                  &(struct epoll_event){.events = EPOLLIN, .data.ptr = watched});
        g_hash_table_insert(watch->pids, GINT_TO_POINTER(pid), watched);
    }
    return watched;
}

static void drop_pid(struct mp_process_watch *watch, struct watched_pid *watched)
{
    g_hash_table_remove(watch->pids, GINT_TO_POINTER(watched->pid));
    if (watched->pidfd >= 0)
        close(watched->pidfd);
    g_free(watched->expected);
    g_free(watched);
}

/*
 * Whether the session has users that are no images yet. A forked child that has yet to say hello shows as a
 * user of the control segment, as do the collector, observers, and images that are inside exit.
 */
static bool has_other_users(struct mp_process_watch *watch, const struct mp_image *exiting)
{
    long expected_users = 1 + (long)watch->recording->control->observers + (exiting != NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, watch->pids);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const struct watched_pid *watched = value;
        if (!watched->image || watched->expected)
            return true;
        expected_users += watched->image != exiting && mp_segment_users(watched->image->first_segment_id) > 1;
    }
    return mp_segment_users(watch->control_id) > expected_users;
}

static bool has_others(struct mp_process_watch *watch, const struct mp_image *exiting)
{
    return watch->open_images > 0 || has_other_users(watch, exiting);
}

bool mp_process_watch_is_over(struct mp_process_watch *watch)
{
    if (has_others(watch, NULL)) {
        watch->empty_since_ns = 0;
        return false;
    }
    if (!watch->empty_since_ns)
        watch->empty_since_ns = mp_monotonic_ns();
    return !watch->recording->control->open_pipes ||
           mp_monotonic_ns() - watch->empty_since_ns > POPEN_GRACE_NS;
}

static void end_process(struct mp_image *image, bool inside_exit, uint64_t time_ns)
{
    struct mp_recording *recording = image->watch->recording;
    if (image->over || recording->finished)
        return;
    image->over = true;
    image->watch->open_images--;
    struct mp_process *process = image->process;
    if (process->identity.malloc_replaced && !process->used_malloc && !process->identity.forked) {
        g_autofree char *detail = g_strdup_printf(
            "%.200s has its own malloc, or one preloaded before memprof, so its allocations cannot be seen",
            process->identity.command);
        mp_problem_about(recording->problems, "own_allocator", time_ns, detail);
        image->message = g_steal_pointer(&detail);
    }
    /* The child of a popen that was never closed may be unknown to us yet, unless it has been and gone. */
    bool last = !has_others(image->watch, inside_exit ? image : NULL) && !recording->control->open_pipes;
    mp_processes_end(mp_ledger_processes(recording->ledger), process, image->status, last, time_ns);
    if (last)
        mp_recording_finish(recording, NULL, time_ns);
}

void mp_process_watch_exit(struct mp_image *image, int code, uint64_t time_ns)
{
    image->status = (struct mp_exit_status){MP_ENDING_EXIT, code};
    end_process(image, true, time_ns);
}

static void begin_image_in_order(void *data, uint64_t time_ns)
{
    struct mp_image *image = data;
    if (!image->watch->recording->finished)
        mp_processes_begin(mp_ledger_processes(image->watch->recording->ledger), image->process, time_ns);
}

/* The parent in daemon(3) dies without passing a hook, often before its child has said that it is one. */
static bool awaits_child(struct mp_image *image, uint64_t time_ns)
{
    struct mp_process_watch *watch = image->watch;
    if (image->over || image->status.ending == MP_ENDING_EXEC || watch->recording->finished ||
        !mp_ledger_awaits_child(watch->recording->ledger, image->process, time_ns))
        return false;
    return watch->open_images > 1 || has_other_users(watch, NULL);
}

static void end_image_in_order(void *data, uint64_t time_ns)
{
    struct mp_image *image = data;
    if (awaits_child(image, time_ns)) {
        mp_intake_after_events(image->watch->recording->intake, end_image_in_order, image);
        return;
    }
    end_process(image, false, time_ns);
    for (guint i = 0; i < image->readers->len; i++)
        mp_intake_remove(image->watch->recording->intake, image->readers->pdata[i]);
    mp_process_free(image->process);
    g_ptr_array_free(image->readers, true);
    g_ptr_array_free(image->segments, true);
    g_free(image->message);
    g_free(image);
}

static void free_reader(void *reader)
{
    mp_ring_reader_destroy(reader);
    g_free(reader);
}

static struct mp_image *new_image(struct mp_process_watch *watch, pid_t pid, struct mp_process *process)
{
    struct mp_image *image = g_new0(struct mp_image, 1);
    image->watch = watch;
    image->pid = pid;
    image->process = process;
    image->segments = g_ptr_array_new_with_free_func(mp_segment_detach);
    image->readers = g_ptr_array_new_with_free_func(free_reader);
    watch->open_images++;
    g_hash_table_insert(watch->images, GUINT_TO_POINTER(process->identity.id), image);
    return image;
}

static void lose_image(struct mp_image *image, struct mp_exit_status status)
{
    if (!image->over)
        image->status = status;
    g_hash_table_remove(image->watch->images, GUINT_TO_POINTER(image->process->identity.id));
    mp_intake_after_events(image->watch->recording->intake, end_image_in_order, image);
}

static void report_unseen_in_order(void *data, uint64_t time_ns)
{
    const struct mp_image *image = data;
    g_autofree char *detail = g_strdup_printf(
        "%s was not recorded: it is static, setuid or built with a sanitizer, runs as another user, or "
        "could not load the shim",
        image->process->identity.command);
    mp_problem_about(image->watch->recording->problems, "unprofiled", time_ns, detail);
}

/* The program that a pid ran without the shim turning up in it still gets its row. */
static void add_unseen_image(struct mp_process_watch *watch, const struct watched_pid *watched,
                             struct mp_exit_status status)
{
    struct mp_recording *recording = watch->recording;
    struct mp_process *process =
        mp_process_new(&(struct mp_process_identity){.id = ++watch->process_count,
                                                     .pid = watched->pid,
                                                     .parent_pid = watched->parent_pid,
                                                     .command = g_utf8_make_valid(watched->expected, -1)});
    process->leak_scan = "the process was not recorded";
    struct mp_image *image = new_image(watch, watched->pid, process);
    mp_intake_after_events(recording->intake, begin_image_in_order, image);
    bool killed_while_loading = status.ending == MP_ENDING_SIGNAL && process->identity.id > 1 &&
                                mp_monotonic_ns() - watched->expected_ns < LOADING_NS;
    if (!killed_while_loading)
        mp_intake_after_events(recording->intake, report_unseen_in_order, image);
    lose_image(image, status);
}

static void note_death(struct mp_process_watch *watch, struct watched_pid *watched)
{
    struct mp_exit_status status = {MP_ENDING_UNKNOWN, 0};
    if (!watched->image || !watched->image->over)
        status = mp_exit_status_read(watched->pid, watched->pidfd);
    if (watched->image)
        lose_image(watched->image, watched->expected ? (struct mp_exit_status){MP_ENDING_EXEC, 0} : status);
    if (watched->expected)
        add_unseen_image(watch, watched, status);
    drop_pid(watch, watched);
}

void mp_process_watch_poll(struct mp_process_watch *watch)
{
    struct epoll_event events[64];
    for (int count; (count = epoll_wait(watch->epoll_fd, events, G_N_ELEMENTS(events), 0)) > 0;)
        for (int i = 0; i < count; i++)
            note_death(watch, events[i].data.ptr);
}

static void set_expected(struct watched_pid *watched, char *program)
{
    g_free(watched->expected);
    watched->expected = program;
    watched->expected_ns = mp_monotonic_ns();
}

static guint32 now_ms(void)
{
    return (guint32)(mp_monotonic_ns() / 1000000) | 1;
}

static gboolean is_long_ago(void *pid G_GNUC_UNUSED, void *hello_ms, void *unused G_GNUC_UNUSED)
{
    return now_ms() - GPOINTER_TO_UINT(hello_ms) >= SPAWN_REPORT_NS / 1000000;
}

/* NULL if it is dying or may not be looked at. */
static char *executable_of(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    return g_file_read_link(link, NULL);
}

void mp_process_watch_check_images(struct mp_process_watch *watch)
{
    g_hash_table_foreach_remove(watch->hello_ms, is_long_ago, NULL);
    g_autoptr(GList) pids = g_hash_table_get_values(watch->pids);
    for (const GList *item = pids; item; item = item->next) {
        struct watched_pid *watched = item->data;
        if (watched->pidfd < 0 && mp_has_exited(watched->pid)) {
            note_death(watch, watched);
        } else if (watched->image && !watched->image->over &&
                   mp_segment_users(watched->image->first_segment_id) == 1) {
            if (!watched->expected)
                set_expected(watched, executable_of(watched->pid));
            /* Without an executable it is dying, and we are about to learn how. */
            if (watched->expected)
                lose_image(g_steal_pointer(&watched->image), (struct mp_exit_status){MP_ENDING_EXEC, 0});
        }
    }
}

void mp_process_watch_expect(struct mp_process_watch *watch, const struct mp_request_body *request,
                             const char *program)
{
    const struct mp_image *sender = mp_process_watch_image(watch, request->process);
    pid_t pid = request->pid;
    /* From another pid namespace, only the sender's own pid can be translated. */
    if (sender && sender->pid != sender->process->identity.pid) {
        if (pid != sender->process->identity.pid)
            return;
        pid = sender->pid;
    }
    void *hello_ms = g_hash_table_lookup(watch->hello_ms, GINT_TO_POINTER(pid));
    bool has_said_hello = find_pid(watch, pid) || (hello_ms && !is_long_ago(NULL, hello_ms, NULL));
    if (pid <= 0 || (request->kind == MP_REQUEST_SPAWNED && has_said_hello))
        return;

    struct watched_pid *watched = watch_pid(watch, pid);
    if (!watched->parent_pid && sender)
        watched->parent_pid = sender->process->identity.pid;
    set_expected(watched, request->kind == MP_REQUEST_EXEC_FAILED ? NULL : g_strdup(program));
    if (!watched->image && !watched->expected)
        drop_pid(watch, watched);
}

static char *attach_rings(struct mp_ring_segment segment)
{
    if (segment.ring_count - 1 >= MAX_RINGS_A_SEGMENT || segment.ring_bytes % 64 ||
        segment.ring_bytes > INT32_MAX || segment.slot_count - 1 >= (1 << MP_SLOT_BITS) - 1)
        return NULL;
    return mp_segment_attach(segment.id, segment.ring_count * mp_ring_stride(segment.ring_bytes));
}

static void read_rings(struct mp_image *image, struct mp_ring_segment segment, char *memory)
{
    g_ptr_array_add(image->segments, memory);
    for (size_t i = 0; i < segment.ring_count; i++) {
        struct mp_ring_reader *reader = g_new(struct mp_ring_reader, 1);
        mp_ring_reader_init(reader, image->process,
                            (struct mp_ring *)(memory + i * mp_ring_stride(segment.ring_bytes)),
                            segment.ring_bytes, segment.slot_count);
        g_ptr_array_add(image->readers, reader);
        mp_intake_add(image->watch->recording->intake, reader);
    }
}

bool mp_process_watch_add_rings(struct mp_image *image, struct mp_ring_segment segment)
{
    char *memory = attach_rings(segment);
    if (memory)
        read_rings(image, segment, memory);
    return memory != NULL;
}

static char *command_of(pid_t pid, const char *program)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid);
    g_autofree char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &text, &length, NULL) || !length)
        return g_utf8_make_valid(program, -1);
    length = MIN(length, (gsize)MAX_COMMAND_BYTES);
    for (gsize i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return g_strchomp(g_utf8_make_valid(text, (gssize)length));
}

struct mp_image *mp_process_watch_hello(struct mp_process_watch *watch, const struct mp_request_body *hello,
                                        const char *program)
{
    struct mp_ring_segment segment = hello->hello.rings;
    pid_t pid = mp_segment_maker(segment.id);
    char *memory = pid >= 0 ? attach_rings(segment) : NULL;
    if (!memory)
        return NULL;
    struct watched_pid *watched = watch_pid(watch, pid);
    g_hash_table_insert(watch->hello_ms, GINT_TO_POINTER(watched->pid), GUINT_TO_POINTER(now_ms()));
    if (watched->image)
        lose_image(watched->image, (struct mp_exit_status){MP_ENDING_EXEC, 0});
    set_expected(watched, NULL);
    if (!watched->parent_pid)
        watched->parent_pid = hello->hello.parent_pid;

    g_autofree char *allocator = g_strndup(hello->hello.allocator, sizeof hello->hello.allocator);
    g_autofree char *executable = executable_of(watched->pid);
    struct mp_process *process = mp_process_new(
        &(struct mp_process_identity){.id = ++watch->process_count,
                                      .pid = hello->pid,
                                      .parent_pid = watched->parent_pid,
                                      .proc_pid = watched->pid,
                                      .command = command_of(watched->pid, program),
                                      .executable = g_utf8_make_valid(executable ? executable : program, -1),
                                      .allocator = g_utf8_make_valid(allocator, -1),
                                      .forked = hello->hello.forked,
                                      .malloc_replaced = hello->hello.malloc_replaced});
    watched->image = new_image(watch, watched->pid, process);
    watched->image->first_segment_id = segment.id;
    read_rings(watched->image, segment, memory);
    mp_intake_after_events(watch->recording->intake, begin_image_in_order, watched->image);
    return watched->image;
}
