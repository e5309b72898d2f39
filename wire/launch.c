#include "wire/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "wire/bare_fork.h"
#include "wire/sandbox.h"
#include "wire/text.h"

enum { MAX_VARIABLES = 64 };

struct launch {
    int connection; /* the collector's end */
    char path[PATH_MAX];
    char *arguments[4];
    char *variables[MAX_VARIABLES + 1];
};

/* The program's other settings, LD_PRELOAD and MALLOC_CONF among them, are not meant for the collector. */
static void choose_variables(char **chosen)
{
    static const char *const prefixes[] = {
        "MEMPROF_", "DEBUGINFOD_",   "HOME=",          "XDG_CACHE_HOME=", "TMPDIR=",
        "QEMU_",    "ASAN_OPTIONS=", "UBSAN_OPTIONS=", "TSAN_OPTIONS=",   "G_SLICE="};
    size_t count = 0;
    for (char **entry = environ; entry && *entry; entry++)
        for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
            if (count < MAX_VARIABLES && strncmp(*entry, prefixes[i], strlen(prefixes[i])) == 0)
                chosen[count++] = *entry;
    chosen[count] = NULL;
}

static void explain(char message[MP_MESSAGE_BYTES], const char *path)
{
    const char *cause = errno == EAGAIN ? "the limit on processes (ulimit -u, or the cgroup's) is reached"
                                        : strerrordesc_np(errno);
    mp_join(message, MP_MESSAGE_BYTES,
            (const char *const[]){"cannot start the collector ", path, ": ", cause, NULL});
}

/* Where we cannot ask, we assume so. */
static bool adopts_orphans(void)
{
    int is_subreaper = 1;
    if (getpid() != 1 && mp_sandbox()->allows_prctl)
        syscall(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper;
}

/* Leaves `kept` as MP_LAUNCH_DESCRIPTOR, open across an exec, and no other. */
static void keep_only(int kept)
{
    if (kept != MP_LAUNCH_DESCRIPTOR)
        syscall(SYS_dup3, kept, MP_LAUNCH_DESCRIPTOR, 0);
    syscall(SYS_fcntl, MP_LAUNCH_DESCRIPTOR, F_SETFD, 0);
    bool has_closed_rest =
        mp_sandbox()->allows_close_range && syscall(SYS_close_range, MP_LAUNCH_DESCRIPTOR + 1, ~0U, 0) == 0;
    for (long fd = has_closed_rest ? MP_LAUNCH_DESCRIPTOR : sysconf(_SC_OPEN_MAX); fd-- > 0;)
        if (fd != MP_LAUNCH_DESCRIPTOR)
            syscall(SYS_close, fd);
}

/* Orphans the collector, or, where the program would adopt an orphan, stays as its parent. */
static void run_go_between(struct launch *launch, bool stay)
{
    uint64_t all_signals = ~UINT64_C(0);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, NULL, sizeof all_signals);
    setsid();
    keep_only(launch->connection);
    pid_t collector = mp_bare_fork(SIGCHLD);
    if (collector == 0)
        syscall(SYS_execve, launch->path, launch->arguments, launch->variables);
    if (collector <= 0) {
        struct mp_welcome refusal = {0};
        explain(refusal.failure, launch->path);
        syscall(SYS_write, MP_LAUNCH_DESCRIPTOR, &refusal, sizeof refusal);
    } else if (stay) {
        syscall(SYS_close, MP_LAUNCH_DESCRIPTOR);
        mp_reap(collector);
    }
    syscall(SYS_exit_group, 0);
}

int mp_launch(const char *shim_path, const char *program, pid_t pid, char message[MP_MESSAGE_BYTES])
{
    if (mp_sandbox()->against_recording) {
        mp_join(message, MP_MESSAGE_BYTES, (const char *const[]){mp_sandbox()->against_recording, NULL});
        return -1;
    }
    struct launch launch;
    char *slash = strrchr(MP_JOIN(launch.path, shim_path), '/');
    char *folder_end = slash ? slash + 1 : launch.path;
    mp_join(folder_end, sizeof launch.path - (size_t)(folder_end - launch.path),
            (const char *const[]){"memprof/collector", NULL});
    struct mp_digits pid_digits;
    launch.arguments[0] = launch.path;
    launch.arguments[1] = (char *)program;
    launch.arguments[2] = (char *)mp_decimal(&pid_digits, (uint64_t)pid);
    launch.arguments[3] = NULL;
    choose_variables(launch.variables);

    bool stay = adopts_orphans();
    int ends[2] = {-1, -1};
    pid_t go_between =
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? mp_fork_unseen() : -1;
    launch.connection = ends[1];
    if (go_between == 0)
        run_go_between(&launch, stay);
    if (go_between < 0) {
        explain(message, launch.path);
        mp_close_descriptors(ends, 2);
        return -1;
    }
    mp_close_descriptors(&launch.connection, 1);
    if (!stay)
        mp_reap(go_between);
    return ends[0];
}
