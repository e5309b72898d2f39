#include "core/collector/session/process_watch.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "core/base/seccomp.h"
#include "core/collector/ledger/inheritance.h"
#include "core/collector/session/identify.h"

enum {
    SPAWN_REPORT_NS = 2000000000, /* the longest that a spawn is reported after its child has turned up */
    POPEN_GRACE_NS = 300000000,
    LOADING_NS = 1000000000,
    USUAL_LOADING_NS = 300000000,
};

/* A pid. It lasts through execs, also into programs that the shim cannot enter. */
struct watched_pid {
    pid_t pid; /* negative for a process whose pid is not known */
    pid_t parent_pid;
    int pidfd;
    struct mp_image *image;
    char *expected; /* the program that it is about to run, or runs unseen */
    uint64_t expected_ns;
};

struct mp_process_watch {
    struct mp_recording *recording;
    int epoll_fd;
    GHashTable *pids;        /* by pid */
    GHashTable *images;      /* by process id */
    GHashTable *admitted_ms; /* by pid */
    uint32_t process_count, open_images;
    uint64_t empty_since_ns;
};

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
    int pidfd = MP_UNLESS_FATAL(SYS_pidfd_open, (int)syscall(SYS_pidfd_open, pid, 0));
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

static void set_expected(struct watched_pid *watched, char *program)
{
    g_free(watched->expected);
    watched->expected = program;
    watched->expected_ns = mp_monotonic_ns();
}

struct mp_process_watch *mp_process_watch_new(struct mp_recording *recording, pid_t pid, const char *program)
{
    struct mp_process_watch *watch = g_new0(struct mp_process_watch, 1);
    watch->recording = recording;
    watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    watch->pids = g_hash_table_new(NULL, NULL);
    watch->images = g_hash_table_new(NULL, NULL);
    watch->admitted_ms = g_hash_table_new(NULL, NULL);
    set_expected(watch_pid(watch, pid), g_strdup(program));
    return watch;
}

void mp_process_watch_each_image(struct mp_process_watch *watch,
                                 void (*call)(struct mp_image *image, void *data), void *data)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, watch->images);
    for (void *image; g_hash_table_iter_next(&iterator, NULL, &image);)
        call(image, data);
}

/* Whether there are more than `known` open images, or processes that are no images yet. */
static bool has_more_than(struct mp_process_watch *watch, uint32_t known)
{
    if (watch->open_images > known)
        return true;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, watch->pids);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const struct watched_pid *watched = value;
        if (!watched->image || watched->expected)
            return true;
    }
    /* Such as a forked child that has yet to show itself. */
    return mp_members_any_present(watch->recording->members);
}

bool mp_process_watch_is_settling(const struct mp_process_watch *watch)
{
    uint32_t alive = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, watch->images);
    for (void *image; g_hash_table_iter_next(&iterator, NULL, &image);)
        alive += !((const struct mp_image *)image)->over;
    return watch->open_images > alive;
}

bool mp_process_watch_is_alone(const struct mp_image *image)
{
    return !has_more_than(image->watch, !image->over);
}

bool mp_process_watch_is_over(struct mp_process_watch *watch)
{
    if (has_more_than(watch, 0)) {
        watch->empty_since_ns = 0;
        return false;
    }
    if (!watch->empty_since_ns)
        watch->empty_since_ns = mp_monotonic_ns();
    return !watch->recording->control->open_pipes ||
           mp_monotonic_ns() - watch->empty_since_ns > POPEN_GRACE_NS;
}

static void end_process(struct mp_image *image, uint64_t time_ns)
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
    if (process->linked_facts & MP_LINKED_IS_ONLY_ONE && !process->has_own_blocks &&
        !process->identity.forked && !process->identity.attached)
        mp_problem_about(recording->problems, "own_allocator", time_ns,
                         "the program replaces operator new, and no call of it was seen: if they are "
                         "inlined, its blocks are not counted");
    /* The child of a popen that was never closed may be unknown to us yet, unless it has been and gone. */
    bool last = mp_process_watch_is_alone(image) && !recording->control->open_pipes;
    mp_processes_end(mp_ledger_processes(recording->ledger), process, image->status, last, time_ns);
    if (last)
        mp_recording_finish(recording, NULL, time_ns);
}

void mp_process_watch_note_exit(struct mp_image *image, int code)
{
    image->status = (struct mp_exit_status){MP_ENDING_EXIT, code};
    /* Word of a failed exec may have found no room in its mailbox. */
    set_expected(find_pid(image->watch, image->watched_pid), NULL);
}

void mp_process_watch_exit(struct mp_image *image, int code, uint64_t time_ns)
{
    image->status = (struct mp_exit_status){MP_ENDING_EXIT, code};
    end_process(image, time_ns);
}

static void begin_image_in_order(void *data, uint64_t time_ns)
{
    struct mp_image *image = data;
    if (image->watch->recording->finished)
        return;
    mp_processes_begin(mp_ledger_processes(image->watch->recording->ledger), image->process, time_ns);
    if (image->member)
        mp_member_start_reading(image->member, image->process);
}

/* It goes on only now, so that none of its events comes before the end of a process that it saw die. */
static void give_id_in_order(void *data, uint64_t time_ns G_GNUC_UNUSED)
{
    const struct mp_image *image = data;
    image->member->record->id = image->process->identity.id;
    mp_futex_wake(&image->member->record->id);
}

/* The parent in daemon(3) dies without passing a hook, often before its child has said that it is one. */
static bool awaits_child(struct mp_image *image, uint64_t time_ns)
{
    struct mp_process_watch *watch = image->watch;
    if (image->over || image->status.ending == MP_ENDING_EXEC || watch->recording->finished ||
        !mp_ledger_awaits_child(watch->recording->ledger, image->process, time_ns))
        return false;
    return has_more_than(watch, 1);
}

static void free_image_in_order(void *data, uint64_t time_ns G_GNUC_UNUSED)
{
    struct mp_image *image = data;
    g_clear_pointer(&image->member, mp_member_free);
    mp_process_free(image->process);
    g_free(image->message);
    g_free(image);
}

/* A process may die during its own scan, or its parent's. */
static bool awaits_scan(const struct mp_image *image)
{
    const struct mp_recording *recording = image->watch->recording;
    const struct mp_process *process = image->process;
    if (image->over || recording->finished)
        return false;
    if (image->status.ending == MP_ENDING_EXEC)
        return process->is_being_scanned;
    process->inheritance->is_dying |= mp_ledger_awaits_verdicts(process);
    if (mp_ledger_awaits_verdicts(process) && mp_process_watch_is_alone(image))
        mp_relay_drain(recording->scans);
    return mp_ledger_awaits_verdicts(process) || mp_ledger_awaits_parent(process);
}

static void end_image_in_order(void *data, uint64_t time_ns)
{
    struct mp_image *image = data;
    if (awaits_child(image, time_ns) || awaits_scan(image)) {
        mp_intake_after_events(image->watch->recording->intake, end_image_in_order, image);
        return;
    }
    end_process(image, time_ns);
    /* An exec ends it in mid-pass, when calls that wait for the end of the pass may still refer to it. */
    mp_intake_after_events(image->watch->recording->intake, free_image_in_order, image);
}

static struct mp_image *new_image(struct mp_process_watch *watch, pid_t pid, struct mp_process *process)
{
    struct mp_image *image = g_new0(struct mp_image, 1);
    image->watch = watch;
    image->watched_pid = pid;
    image->process = process;
    watch->open_images++;
    g_hash_table_insert(watch->images, GUINT_TO_POINTER(process->identity.id), image);
    return image;
}

static void forget_image(struct mp_image *image, struct mp_exit_status status)
{
    if (!image->over && image->status.ending != MP_ENDING_EXIT)
        image->status = status;
    g_hash_table_remove(image->watch->images, GUINT_TO_POINTER(image->process->identity.id));
}

static void lose_image(struct mp_image *image, struct mp_exit_status status)
{
    forget_image(image, status);
    mp_intake_after_events(image->watch->recording->intake, end_image_in_order, image);
}

static void report_unseen(const struct mp_process_watch *watch, const char *program, uint64_t time_ns)
{
    g_autofree char *detail =
        g_strdup_printf("%s was not recorded: it is static, setuid or built with a sanitizer, or it could "
                        "not load the shim or reach the collector",
                        program);
    mp_problem_about(watch->recording->problems, "unprofiled", time_ns, detail);
}

static void report_unseen_in_order(void *data, uint64_t time_ns)
{
    const struct mp_image *image = data;
    report_unseen(image->watch, image->process->identity.command, time_ns);
}

void mp_process_watch_report_awaited(const struct mp_process_watch *watch, uint64_t time_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, watch->pids);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const struct watched_pid *watched = value;
        g_autofree char *program = watched->expected ? g_utf8_make_valid(watched->expected, -1) : NULL;
        if (program && mp_monotonic_ns() - watched->expected_ns > USUAL_LOADING_NS)
            report_unseen(watch, program, time_ns);
    }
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

static guint32 now_ms(void)
{
    return (guint32)(mp_monotonic_ns() / 1000000) | 1;
}

static gboolean is_long_ago(void *pid G_GNUC_UNUSED, void *admitted_ms, void *unused G_GNUC_UNUSED)
{
    return now_ms() - GPOINTER_TO_UINT(admitted_ms) >= SPAWN_REPORT_NS / 1000000;
}

static bool is_gone(const struct watched_pid *watched)
{
    if (watched->pid < 0)
        return mp_known_arena_is_deserted(watched->image->member->segment->arena);
    return watched->pidfd < 0 && mp_has_exited(watched->pid);
}

void mp_process_watch_check_images(struct mp_process_watch *watch)
{
    mp_members_tidy(watch->recording->members);
    g_hash_table_foreach_remove(watch->admitted_ms, is_long_ago, NULL);
    g_autoptr(GList) pids = g_hash_table_get_values(watch->pids);
    for (const GList *item = pids; item; item = item->next) {
        struct watched_pid *watched = item->data;
        const struct mp_image *image = watched->image;
        if (is_gone(watched)) {
            note_death(watch, watched);
        } else if (image && !image->over && image->pid && mp_identify_is_another(image->member, image->pid)) {
            if (!watched->expected)
                set_expected(watched, mp_identify_executable(watched->pid));
            /* Without an executable it is dying, and we are about to learn how. */
            if (watched->expected)
                lose_image(g_steal_pointer(&watched->image), (struct mp_exit_status){MP_ENDING_EXEC, 0});
        }
    }
}

void mp_process_watch_expect(const struct mp_image *sender, const struct mp_request_body *request,
                             const char *program)
{
    struct mp_process_watch *watch = sender->watch;
    pid_t own_pid = sender->process->identity.pid;
    pid_t pid = request->pid == own_pid ? sender->watched_pid : request->pid;
    /* From another pid namespace, only the sender's own pid can be translated. */
    if (pid <= 0 || (sender->watched_pid != own_pid && request->pid != own_pid))
        return;
    void *admitted_ms = g_hash_table_lookup(watch->admitted_ms, GINT_TO_POINTER(pid));
    bool has_turned_up = find_pid(watch, pid) || (admitted_ms && !is_long_ago(NULL, admitted_ms, NULL));
    if (request->kind == MP_REQUEST_SPAWNED && has_turned_up)
        return;

    struct watched_pid *watched = watch_pid(watch, pid);
    if (!watched->parent_pid)
        watched->parent_pid = own_pid;
    set_expected(watched, request->kind == MP_REQUEST_EXEC_FAILED ? NULL : g_strdup(program));
    if (!watched->image && !watched->expected)
        drop_pid(watch, watched);
}

struct mp_image *mp_process_watch_admit(struct mp_process_watch *watch, struct mp_member *member)
{
    struct mp_intake *intake = watch->recording->intake;
    uint32_t id = ++watch->process_count;
    pid_t pid = mp_identify_pid(member);
    member->pid = pid && !mp_identify_is_another(member, pid) ? pid : 0;
    struct watched_pid *watched = watch_pid(watch, pid ? pid : -(pid_t)(id & INT32_MAX));
    g_hash_table_insert(watch->admitted_ms, GINT_TO_POINTER(watched->pid), GUINT_TO_POINTER(now_ms()));
    if (watched->image) {
        forget_image(watched->image, (struct mp_exit_status){MP_ENDING_EXEC, 0});
        mp_intake_at(intake, member->facts.start_stamp - 1, end_image_in_order, watched->image);
    }
    set_expected(watched, NULL);
    if (!watched->parent_pid)
        watched->parent_pid = member->facts.parent_pid;

    struct mp_process_identity identity = mp_identify(member);
    identity.id = id;
    identity.parent_pid = watched->parent_pid;
    struct mp_image *image = watched->image = new_image(watch, watched->pid, mp_process_new(&identity));
    image->member = member;
    image->pid = member->pid;
    mp_intake_at(intake, member->facts.start_stamp, begin_image_in_order, image);
    mp_intake_after_events(intake, give_id_in_order, image);
    return image;
}
