#include "core/collector/system/access.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/seccomp.h"
#include "core/collector/system/tasks.h"

#define REFUSED "the system does not let memprof read its memory"

/* What mp_access_end goes back to. */
static __thread struct {
    bool is_changed;
    gid_t real_group, group;
} own;

static bool is_refused(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd < 0 && (errno == EACCES || errno == EPERM);
}

/* The C library's wrappers would change every thread. The saved user stays root, for the way back. */
void mp_access_begin(pid_t pid)
{
    if (getuid() != 0 || geteuid() != 0 || !is_refused(pid) || mp_seccomp_kills(SYS_setresuid) ||
        mp_seccomp_kills(SYS_setresgid))
        return;
    g_autofree char *status = mp_tasks_read(pid, pid, "status");
    guint64 user = mp_tasks_number(status, "\nUid:", 10), group = mp_tasks_number(status, "\nGid:", 10);
    own.real_group = getgid();
    own.group = getegid();
    own.is_changed = status && syscall(SYS_setresgid, group, group, -1) == 0;
    if (own.is_changed)
        syscall(SYS_setresuid, user, user, 0);
}

void mp_access_end(void)
{
    if (own.is_changed) {
        syscall(SYS_setresuid, 0, 0, -1);
        syscall(SYS_setresgid, own.real_group, own.group, -1);
    }
    own.is_changed = false;
}

bool mp_access_is_dying(pid_t pid)
{
    g_autofree char *status = mp_tasks_read(pid, pid, "status");
    guint64 pending = mp_tasks_number(status, "\nSigPnd:", 16) | mp_tasks_number(status, "\nShdPnd:", 16);
    return !status || !strstr(status, "\nVmSize:") || pending >> (SIGKILL - 1) & 1;
}

const char *mp_access_why_no_proc(void)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    if (!self && access("/proc/version", F_OK) != 0)
        return "/proc is not mounted";
    return self && g_ascii_strtoll(self, NULL, 10) == getpid() ? NULL
                                                               : "/proc is that of another pid namespace";
}

const char *mp_access_explain(pid_t pid)
{
    const char *useless = mp_access_why_no_proc();
    if (useless)
        return useless;
    if (pid <= 0)
        return "it is in a pid namespace in which memprof could not find it";
    g_autofree char *status = mp_tasks_read(pid, pid, "status"), *yama = NULL;
    if (!status && (kill(pid, 0) == 0 || errno == EPERM))
        return "/proc hides the processes of other users";
    if (mp_access_is_dying(pid))
        return "the process was killed during the leak scan";

    /* The kernel gives root the files of a process that is not dumpable. */
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    struct stat file;
    uid_t user = (uid_t)mp_tasks_number(status, "\nUid:", 10);
    if (stat(path, &file) == 0 && file.st_uid != user)
        return REFUSED ": it changed its user or cleared PR_SET_DUMPABLE, and memprof lacks CAP_SYS_PTRACE";
    if (user != getuid())
        return REFUSED ": it runs as another user, and memprof lacks CAP_SYS_PTRACE";
    if (is_refused(pid))
        return REFUSED ": it has rights that memprof lacks, or cleared PR_SET_DUMPABLE";
    g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &yama, NULL, NULL);
    g_autofree char *own_status = mp_tasks_read(getpid(), getpid(), "status");
    bool has_yama = yama && *yama != '0', has_filter = mp_tasks_number(own_status, "\nSeccomp:", 10);
    if (has_filter && (!has_yama || *yama == '1'))
        return REFUSED ": a seccomp filter forbids process_vm_readv";
    return has_yama ? REFUSED ": Yama's ptrace_scope forbids it" : REFUSED;
}
