/* Starts the collector as a process that the program cannot see, holding nothing of the program's. */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "wire/clock.h"
#include "wire/control.h"
#include "wire/futex.h"
#include "wire/segment.h"
#include "wire/text.h"

enum { MAX_VARIABLES = 64, START_TIMEOUT_S = 30 };

struct launch {
    struct mp_control *control;
    char path[PATH_MAX];
    char *arguments[5];
    char *variables[MAX_VARIABLES + 1];
};

/* The program's other settings, LD_PRELOAD and MALLOC_CONF among them, are not meant for the collector. */
static void choose_variables(char **chosen)
{
    static const char *const prefixes[] = {"MEMPROF_",        "DEBUGINFOD_",    "HOME=",
                                           "XDG_CACHE_HOME=", "TMPDIR=",        "QEMU_",
                                           "ASAN_OPTIONS=",   "UBSAN_OPTIONS=", "TSAN_OPTIONS="};
    size_t count = 0;
    for (char **entry = environ; entry && *entry; entry++)
        for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
            if (count < MAX_VARIABLES && strncmp(*entry, prefixes[i], strlen(prefixes[i])) == 0)
                chosen[count++] = *entry;
    chosen[count] = NULL;
}

static void fail(struct mp_control *control, const char *what, const char *path)
{
    MP_JOIN(control->failure, what, path, ": ", strerrordesc_np(errno));
    control->state = MP_SESSION_FAILED;
    mp_futex_wake(&control->state);
}

/* Unlike fork, it runs none of the program's handlers. With no exit signal, wait() does not see the child. */
static pid_t bare_fork(int exit_signal)
{
    return (pid_t)syscall(SYS_clone, exit_signal, 0, 0, 0, 0);
}

static void reap(pid_t child)
{
    while (syscall(SYS_wait4, child, NULL, __WALL, NULL) < 0 && errno == EINTR) {
    }
}

static void close_descriptors(void)
{
    if (syscall(SYS_close_range, 0, ~0U, 0) == 0)
        return;
    for (long fd = sysconf(_SC_OPEN_MAX); fd-- > 0;)
        syscall(SYS_close, fd);
}

/* Orphans the collector, or, where the program would adopt an orphan, stays as its parent. */
static void run_go_between(struct launch *launch, bool stay)
{
    uint64_t all_signals = ~UINT64_C(0);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, NULL, sizeof all_signals);
    setsid();
    close_descriptors();
    pid_t collector = bare_fork(SIGCHLD);
    if (collector == 0)
        syscall(SYS_execve, launch->path, launch->arguments, launch->variables);
    if (collector <= 0) {
        fail(launch->control, "cannot run the collector ", launch->path);
    } else {
        launch->control->collector_pid = collector;
        mp_segment_detach(launch->control);
        if (stay)
            reap(collector);
    }
    syscall(SYS_exit_group, 0);
}

static void await_collector(struct launch *launch)
{
    struct mp_control *control = launch->control;
    uint64_t deadline_ns = mp_monotonic_ns() + START_TIMEOUT_S * UINT64_C(1000000000);
    while (control->state == MP_SESSION_STARTING) {
        mp_futex_wait(&control->state, MP_SESSION_STARTING, MP_PATIENCE_US);
        bool gone = control->collector_pid && kill(control->collector_pid, 0) != 0;
        if (control->state == MP_SESSION_STARTING && (gone || mp_monotonic_ns() > deadline_ns)) {
            MP_JOIN(control->failure, "the collector did not start; run ", launch->path, " to see why");
            control->state = MP_SESSION_FAILED;
        }
    }
}

static void run_collector(struct launch *launch)
{
    int subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
    bool adopts_orphans = subreaper || getpid() == 1;
    pid_t go_between = bare_fork(0);
    /* Emulators know only the ordinary kind of child. */
    if (go_between < 0 && errno == EINVAL)
        go_between = bare_fork(SIGCHLD);
    if (go_between == 0)
        run_go_between(launch, adopts_orphans);
    if (go_between < 0)
        fail(launch->control, "cannot start the collector ", launch->path);
    else if (!adopts_orphans)
        reap(go_between);
    await_collector(launch);
}

struct mp_control *mp_session_start(const char *shim_path, const char *program, pid_t pid,
                                    char message[MP_MESSAGE_BYTES])
{
    int id;
    struct mp_control *control = mp_segment_create(sizeof *control, &id);
    if (!control) {
        const char *parts[] = {"cannot get System V shared memory: ", strerrordesc_np(errno), NULL};
        mp_join(message, MP_MESSAGE_BYTES, parts);
        return NULL;
    }
    struct mp_digits id_digits, serial_digits, pid_digits;
    MP_JOIN(control->name, mp_decimal(&id_digits, (uint64_t)id), ".",
            mp_decimal(&serial_digits, mp_monotonic_ns()));
    control->version = MP_WIRE_VERSION;

    struct launch launch = {.control = control};
    char *slash = strrchr(MP_JOIN(launch.path, shim_path), '/');
    char *folder_end = slash ? slash + 1 : launch.path;
    mp_join(folder_end, sizeof launch.path - (size_t)(folder_end - launch.path),
            (const char *const[]){"memprof/collector", NULL});
    launch.arguments[0] = launch.path;
    launch.arguments[1] = control->name;
    launch.arguments[2] = (char *)program;
    launch.arguments[3] = (char *)mp_decimal(&pid_digits, (uint64_t)pid);
    choose_variables(launch.variables);
    run_collector(&launch);

    if (control->state == MP_SESSION_RUNNING)
        return control;
    mp_join(message, MP_MESSAGE_BYTES, (const char *const[]){control->failure, NULL});
    mp_segment_detach(control);
    return NULL;
}
