#include "core/collector/system/exit_status.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/collector/system/tasks.h"

/* struct pidfd_info, which the headers of current distributions lack. */
struct process_info {
    uint64_t mask, cgroup_id;
    uint32_t ids[11];
    int32_t exit_code;
};

#define GET_PROCESS_INFO _IOWR(0xff, 11, struct process_info)

enum { INFO_EXIT = 1 << 3, STAT_STATE_FIELD = 3, STAT_EXIT_CODE_FIELD = 52 };

static bool read_reaped(int pidfd, int *wait_status)
{
    struct process_info info = {.mask = INFO_EXIT};
    if (ioctl(pidfd, GET_PROCESS_INFO, &info) != 0 || !(info.mask & INFO_EXIT))
        return false;
    *wait_status = info.exit_code;
    return true;
}

static bool read_zombie(pid_t pid, int *wait_status)
{
    g_autofree char *state = mp_tasks_read_state(pid, pid);
    if (!state || *state != 'Z')
        return false;
    g_auto(GStrv) fields = g_strsplit(state, " ", -1);
    if (g_strv_length(fields) <= STAT_EXIT_CODE_FIELD - STAT_STATE_FIELD)
        return false;
    *wait_status = (int)g_ascii_strtoll(fields[STAT_EXIT_CODE_FIELD - STAT_STATE_FIELD], NULL, 10);
    return true;
}

/* A process whose main thread has ended looks like a zombie while other threads run on. */
static bool has_threads(pid_t pid)
{
    g_autoptr(GArray) tids = mp_tasks_list(pid);
    return tids->len > 1;
}

bool mp_has_exited(pid_t pid)
{
    int wait_status;
    return (kill(pid, 0) != 0 && errno == ESRCH) || (read_zombie(pid, &wait_status) && !has_threads(pid));
}

struct mp_exit_status mp_exit_status_read(pid_t pid, int pidfd)
{
    int wait_status = 0;
    /* In this order, since the parent may reap it at any moment. */
    bool known = read_zombie(pid, &wait_status);
    known |= read_reaped(pidfd, &wait_status);
    if (!known)
        return (struct mp_exit_status){.ending = MP_ENDING_UNKNOWN};
    if (WIFSIGNALED(wait_status))
        return (struct mp_exit_status){MP_ENDING_SIGNAL, WTERMSIG(wait_status)};
    return (struct mp_exit_status){MP_ENDING_EXIT, WEXITSTATUS(wait_status)};
}

const char *mp_ending_name(enum mp_ending ending)
{
    static const char *const names[] = {NULL, "exit", "signal", "exec", "unknown"};
    return names[ending];
}
