#include "core/collector/tree.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "core/collector/ledger/problems.h"
#include "wire/segment.h"

enum {
    MAX_RINGS_A_SEGMENT = 1024,
    MAX_COMMAND_BYTES = 16384,
    SPAWN_REPORT_NS = 2000000000, /* the longest that a spawn is reported after its child's hello */
    POPEN_GRACE_NS = 300000000,
    LOADING_NS = 1000000000,
};

/* A pid. It lasts through execs, also into programs that the shim cannot enter. */
struct watch {
    pid_t pid, parent_pid;
    int pidfd;
    struct mp_image *image;
    char *expected; /* the program that it is about to run, or runs unseen */
    uint64_t expected_ns;
};

struct mp_tree {
    struct mp_collector *collector;
    int epoll_fd;
    GHashTable *watches;  /* by pid */
    GHashTable *images;   /* by process id */
    GHashTable *hello_ms; /* by pid */
    GPtrArray *gone;      /* images to stop reading */
    uint32_t process_count, open_images;
    uint64_t empty_since_ns;
};

struct mp_tree *mp_tree_new(struct mp_collector *collector)
{
    struct mp_tree *tree = g_new0(struct mp_tree, 1);
    tree->collector = collector;
    tree->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    tree->watches = g_hash_table_new(NULL, NULL);
    tree->images = g_hash_table_new(NULL, NULL);
    tree->hello_ms = g_hash_table_new(NULL, NULL);
    tree->gone = g_ptr_array_new();
    return tree;
}

struct mp_image *mp_tree_image(const struct mp_tree *tree, uint32_t id)
{
    return g_hash_table_lookup(tree->images, GUINT_TO_POINTER(id));
}

static struct watch *find_watch(const struct mp_tree *tree, pid_t pid)
{
    return g_hash_table_lookup(tree->watches, GINT_TO_POINTER(pid));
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

static struct watch *watch_pid(struct mp_tree *tree, pid_t pid)
{
    struct watch *watch = find_watch(tree, pid);
    if (!watch) {
        watch = g_new0(struct watch, 1);
        watch->pid = pid;
        watch->pidfd = open_pidfd(pid);
        epoll_ctl(tree->epoll_fd, EPOLL_CTL_ADD, watch->pidfd,
                  &(struct epoll_event){.events = EPOLLIN, .data.ptr = watch});
        g_hash_table_insert(tree->watches, GINT_TO_POINTER(pid), watch);
    }
    return watch;
}

static void drop_watch(struct mp_tree *tree, struct watch *watch)
{
    g_hash_table_remove(tree->watches, GINT_TO_POINTER(watch->pid));
    if (watch->pidfd >= 0)
        close(watch->pidfd);
    g_free(watch->expected);
    g_free(watch);
}

/*
 * Whether anything but `exiting` is left. A forked child that has yet to say hello shows as a user of the
 * control segment, as do the collector, observers, and images that are inside exit.
 */
static bool has_others(struct mp_tree *tree, const struct mp_image *exiting)
{
    if (tree->open_images > 0)
        return true;
    long expected_users = 1 + (long)tree->collector->control->observers + (exiting != NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, tree->watches);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const struct watch *watch = value;
        if (!watch->image || watch->expected)
            return true;
        expected_users += watch->image != exiting && mp_segment_users(watch->image->first_segment_id) > 1;
    }
    return mp_segment_users(tree->collector->control_id) > expected_users;
}

bool mp_tree_is_over(struct mp_tree *tree)
{
    if (has_others(tree, NULL)) {
        tree->empty_since_ns = 0;
        return false;
    }
    if (!tree->empty_since_ns)
        tree->empty_since_ns = mp_monotonic_ns();
    return !tree->collector->control->open_pipes || mp_monotonic_ns() - tree->empty_since_ns > POPEN_GRACE_NS;
}

static void end_process(struct mp_image *image, bool inside_exit, uint64_t time_ns)
{
    struct mp_collector *collector = image->tree->collector;
    if (image->over || collector->finished)
        return;
    image->over = true;
    image->tree->open_images--;
    struct mp_process *process = image->process;
    if (process->malloc_replaced && !process->used_malloc && !process->forked) {
        g_autofree char *detail = g_strdup_printf(
            "%.200s has its own malloc, or one preloaded before memprof, so its allocations cannot be seen",
            process->command);
        mp_problem_about(collector->ledger, "own_allocator", time_ns, detail);
        image->message = g_steal_pointer(&detail);
    }
    /* The child of a popen that was never closed may be unknown to us yet, unless it has been and gone. */
    bool last = !has_others(image->tree, inside_exit ? image : NULL) && !collector->control->open_pipes;
    mp_process_end(collector->ledger, process, image->status, last, time_ns);
    if (last)
        mp_collector_finish(collector, NULL, time_ns);
}

void mp_tree_exit(struct mp_image *image, int code, uint64_t time_ns)
{
    image->status = (struct mp_exit_status){MP_ENDING_EXIT, code};
    end_process(image, true, time_ns);
}

static void begin_image_in_order(void *data, uint64_t time_ns)
{
    struct mp_image *image = data;
    if (!image->tree->collector->finished)
        mp_process_start(image->tree->collector->ledger, image->process, time_ns);
}

static void end_image_in_order(void *data, uint64_t time_ns)
{
    struct mp_image *image = data;
    end_process(image, false, time_ns);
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

static void detach_segment(void *memory)
{
    shmdt(memory);
}

static struct mp_image *new_image(struct mp_tree *tree, pid_t pid, struct mp_process *process)
{
    struct mp_image *image = g_new0(struct mp_image, 1);
    image->tree = tree;
    image->pid = pid;
    image->process = process;
    image->segments = g_ptr_array_new_with_free_func(detach_segment);
    image->readers = g_ptr_array_new_with_free_func(free_reader);
    tree->open_images++;
    g_hash_table_insert(tree->images, GUINT_TO_POINTER(process->id), image);
    return image;
}

static void lose_image(struct mp_image *image, struct mp_exit_status status)
{
    if (!image->over)
        image->status = status;
    g_hash_table_remove(image->tree->images, GUINT_TO_POINTER(image->process->id));
    g_ptr_array_add(image->tree->gone, image);
    mp_collector_after_events(image->tree->collector, end_image_in_order, image);
}

void mp_tree_after_pass(struct mp_tree *tree)
{
    for (guint i = 0; i < tree->gone->len; i++) {
        const struct mp_image *image = tree->gone->pdata[i];
        for (guint k = 0; k < image->readers->len; k++)
            mp_intake_remove(tree->collector->intake, image->readers->pdata[k]);
    }
    g_ptr_array_set_size(tree->gone, 0);
}

static void report_unseen_in_order(void *data, uint64_t time_ns)
{
    const struct mp_image *image = data;
    g_autofree char *detail = g_strdup_printf(
        "%s was not recorded: it is static, setuid or built with a sanitizer, runs as another user, or "
        "could not load the shim",
        image->process->command);
    mp_problem_about(image->tree->collector->ledger, "unprofiled", time_ns, detail);
}

/* The program that a pid ran without the shim turning up in it still gets its row. */
static void add_unseen_image(struct mp_tree *tree, const struct watch *watch, struct mp_exit_status status)
{
    struct mp_collector *collector = tree->collector;
    struct mp_process *process = mp_process_new(++tree->process_count, watch->pid, watch->parent_pid,
                                                g_utf8_make_valid(watch->expected, -1), NULL);
    process->leak_scan = "the process was not recorded";
    struct mp_image *image = new_image(tree, watch->pid, process);
    mp_collector_after_events(collector, begin_image_in_order, image);
    bool killed_while_loading = status.ending == MP_ENDING_SIGNAL && process->id > 1 &&
                                mp_monotonic_ns() - watch->expected_ns < LOADING_NS;
    if (!killed_while_loading)
        mp_collector_after_events(collector, report_unseen_in_order, image);
    lose_image(image, status);
}

static void note_death(struct mp_tree *tree, struct watch *watch)
{
    struct mp_exit_status status = {MP_ENDING_UNKNOWN, 0};
    if (!watch->image || !watch->image->over)
        status = mp_exit_status_read(watch->pid, watch->pidfd);
    if (watch->image)
        lose_image(watch->image, watch->expected ? (struct mp_exit_status){MP_ENDING_EXEC, 0} : status);
    if (watch->expected)
        add_unseen_image(tree, watch, status);
    drop_watch(tree, watch);
}

void mp_tree_poll(struct mp_tree *tree)
{
    struct epoll_event events[64];
    for (int count; (count = epoll_wait(tree->epoll_fd, events, G_N_ELEMENTS(events), 0)) > 0;)
        for (int i = 0; i < count; i++)
            note_death(tree, events[i].data.ptr);
}

static void set_expected(struct watch *watch, char *program)
{
    g_free(watch->expected);
    watch->expected = program;
    watch->expected_ns = mp_monotonic_ns();
}

static guint32 now_ms(void)
{
    return (guint32)(mp_monotonic_ns() / 1000000) | 1;
}

static gboolean is_long_ago(void *pid G_GNUC_UNUSED, void *hello_ms, void *unused G_GNUC_UNUSED)
{
    return now_ms() - GPOINTER_TO_UINT(hello_ms) >= SPAWN_REPORT_NS / 1000000;
}

void mp_tree_check_images(struct mp_tree *tree)
{
    g_hash_table_foreach_remove(tree->hello_ms, is_long_ago, NULL);
    g_autoptr(GList) watches = g_hash_table_get_values(tree->watches);
    for (const GList *item = watches; item; item = item->next) {
        struct watch *watch = item->data;
        if (watch->pidfd < 0 && mp_has_exited(watch->pid)) {
            note_death(tree, watch);
        } else if (watch->image && !watch->image->over &&
                   mp_segment_users(watch->image->first_segment_id) == 1) {
            g_autofree char *link = g_strdup_printf("/proc/%d/exe", watch->pid);
            if (!watch->expected)
                set_expected(watch, g_file_read_link(link, NULL));
            /* Without an executable it is dying, and we are about to learn how. */
            if (watch->expected)
                lose_image(g_steal_pointer(&watch->image), (struct mp_exit_status){MP_ENDING_EXEC, 0});
        }
    }
}

void mp_tree_expect(struct mp_tree *tree, const struct mp_request_body *request, const char *program)
{
    const struct mp_image *sender = mp_tree_image(tree, request->process);
    pid_t pid = request->pid;
    /* From another pid namespace, only the sender's own pid can be translated. */
    if (sender && sender->pid != sender->process->pid) {
        if (pid != sender->process->pid)
            return;
        pid = sender->pid;
    }
    void *hello_ms = g_hash_table_lookup(tree->hello_ms, GINT_TO_POINTER(pid));
    bool has_said_hello = find_watch(tree, pid) || (hello_ms && !is_long_ago(NULL, hello_ms, NULL));
    if (pid <= 0 || (request->kind == MP_REQUEST_SPAWNED && has_said_hello))
        return;

    struct watch *watch = watch_pid(tree, pid);
    if (!watch->parent_pid && sender)
        watch->parent_pid = sender->process->pid;
    set_expected(watch, request->kind == MP_REQUEST_EXEC_FAILED ? NULL : g_strdup(program));
    if (!watch->image && !watch->expected)
        drop_watch(tree, watch);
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
        mp_intake_add(image->tree->collector->intake, reader);
    }
}

bool mp_tree_add_rings(struct mp_image *image, struct mp_ring_segment segment)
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

struct mp_image *mp_tree_hello(struct mp_tree *tree, const struct mp_request_body *hello, const char *program)
{
    struct mp_ring_segment segment = hello->hello.rings;
    struct shmid_ds status;
    char *memory = shmctl(segment.id, IPC_STAT, &status) == 0 ? attach_rings(segment) : NULL;
    if (!memory)
        return NULL;
    /* The kernel gives the segment's maker by its pid in our namespace. */
    struct watch *watch = watch_pid(tree, status.shm_cpid);
    g_hash_table_insert(tree->hello_ms, GINT_TO_POINTER(watch->pid), GUINT_TO_POINTER(now_ms()));
    if (watch->image)
        lose_image(watch->image, (struct mp_exit_status){MP_ENDING_EXEC, 0});
    set_expected(watch, NULL);
    if (!watch->parent_pid)
        watch->parent_pid = hello->hello.parent_pid;

    g_autofree char *allocator = g_strndup(hello->hello.allocator, sizeof hello->hello.allocator);
    struct mp_process *process =
        mp_process_new(++tree->process_count, hello->pid, watch->parent_pid, command_of(watch->pid, program),
                       g_utf8_make_valid(allocator, -1));
    process->proc_pid = watch->pid;
    process->forked = hello->hello.forked;
    process->malloc_replaced = hello->hello.malloc_replaced;
    watch->image = new_image(tree, watch->pid, process);
    watch->image->first_segment_id = segment.id;
    read_rings(watch->image, segment, memory);
    mp_collector_after_events(tree->collector, begin_image_in_order, watch->image);
    return watch->image;
}
