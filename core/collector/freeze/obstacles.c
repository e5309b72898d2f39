#include "core/collector/freeze/obstacles.h"

#include <stdio.h>
#include <sys/stat.h>

#include "core/base/seccomp.h"
#include "core/collector/freeze/tracer.h"
#include "core/collector/system/access.h"
#include "core/collector/system/tasks.h"

#define ENDED "it has ended or runs another program"

char *mp_obstacle_to_read(pid_t tid)
{
    g_autofree char *maps = mp_tasks_read(tid, tid, "maps");
    bool is_readable = maps && !mp_seccomp_kills(SYS_process_vm_readv) &&
                       (mp_tracer_read(tid, 0, &(char){0}, 1) || errno == EFAULT || errno == ESRCH);
    bool is_gone = kill(tid, 0) != 0 && errno == ESRCH;
    return g_strdup(is_readable || is_gone ? ENDED : mp_access_explain(tid));
}

char *mp_obstacle_to_stop(const char *status, int cause)
{
    uint64_t tracer = mp_tasks_number(status, "\nTracerPid:", 10);
    if (cause == ETIMEDOUT)
        return g_strdup("one of its threads did not stop; it may be waiting for a disk or a server");
    if (cause == ESRCH)
        return g_strdup(ENDED);
    if (tracer && !mp_tasks_is_own((pid_t)tracer))
        return g_strdup_printf("a debugger or tracer (pid %" G_GUINT64_FORMAT ") is attached to it", tracer);
    return g_strdup("a seccomp filter or a security module forbids ptrace");
}

static char *explain_shortage(const char *what, uint64_t needed_bytes, struct mp_headroom headroom)
{
    if (headroom.bytes >= needed_bytes + MP_RESERVE_BYTES)
        return NULL;
    g_autofree char *needed = g_format_size_full(needed_bytes + MP_RESERVE_BYTES, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *left = g_format_size_full(headroom.bytes, G_FORMAT_SIZE_IEC_UNITS);
    return g_strdup_printf("too little memory: %s may need %s, and %s are left %s", what, needed, left,
                           headroom.limit);
}

char *mp_obstacle_to_scan(struct mp_headroom headroom, uint64_t scan_bytes)
{
    return explain_shortage("the scan", scan_bytes, headroom);
}

/* A filter that the collector is under too has been tried. */
bool mp_may_run_errand(const char *status, bool is_sandboxed)
{
    static const char count[] = "\nSeccomp_filters:";
    if (!mp_tasks_number(status, "\nSeccomp:", 10))
        return true;
    g_autofree char *own = mp_tasks_read(getpid(), getpid(), "status");
    if (mp_tasks_number(status, "\nSeccomp:", 10) != mp_tasks_number(own, "\nSeccomp:", 10))
        return false;
    /* Before Linux 5.9 they are not counted. */
    return mp_tasks_number(own, count, 10)
               ? mp_tasks_number(status, count, 10) == mp_tasks_number(own, count, 10)
               : !is_sandboxed;
}

/* 0 if it is not known. */
static ino_t namespace_of(pid_t pid, const char *name)
{
    struct stat link;
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", pid, name);
    return stat(path, &link) == 0 ? link.st_ino : 0;
}

char *mp_obstacle_to_copy(pid_t tid, const struct mp_uncopied *uncopied)
{
    if (!MP_HAS_ERRANDS || mp_seccomp_kills(SYS_process_vm_writev))
        return g_strdup(MP_HAS_ERRANDS ? "a seccomp filter forbids process_vm_writev"
                                       : "memprof cannot copy a running process on this processor");
    if (namespace_of(tid, "pid") != namespace_of(tid, "pid_for_children"))
        return g_strdup("a copy would be born into the pid namespace that it has made for its children");
    if (uncopied->has_fault_handler)
        return g_strdup("it handles its own page faults (userfaultfd), so it cannot be copied");
    if (!mp_uncopied_is_too_large(uncopied))
        return NULL;
    g_autofree char *size = g_format_size_full(uncopied->missing_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return g_strdup_printf("a copy would lack %s of its memory (MADV_DONTFORK or MADV_WIPEONFORK)", size);
}

/* Each page that the process writes while the copy lives is doubled. */
uint64_t mp_copy_cost_bytes(const char *status, bool is_dying)
{
    uint64_t doubled = mp_tasks_number(status, "\nRssAnon:", 10) + mp_tasks_number(status, "\nVmSwap:", 10);
    return (mp_tasks_number(status, "\nVmPTE:", 10) + (is_dying ? 0 : doubled)) * 1024;
}

char *mp_obstacle_in_memory(const char *status, struct mp_headroom headroom, uint64_t needed_bytes)
{
    char *reason = explain_shortage("a copy and its scan", needed_bytes, headroom);
    uint64_t promised =
        (mp_tasks_number(status, "\nVmData:", 10) + mp_tasks_number(status, "\nVmStk:", 10)) * 1024;
    return reason
               ? reason
               : explain_shortage("a copy and its scan", needed_bytes + promised, mp_headroom_read_commit());
}

char *mp_obstacle_of_clone(pid_t pid, int cause)
{
    if (cause != EAGAIN)
        return g_strconcat("cannot start a copy of it: ", g_strerror(cause), NULL);
    /* A server may have lowered its own. */
    g_autofree char *limits = mp_tasks_read(pid, pid, "limits");
    const char *line = limits ? strstr(limits, "Max processes") : NULL;
    char limit[24] = "unknown";
    if (line)
        sscanf(line, "Max processes %23s", limit);
    return g_strdup_printf("cannot start a copy of it: a limit is reached; raise its own ulimit -u (now %s) "
                           "or its cgroup's pids.max",
                           limit);
}

bool mp_has_system_init(pid_t pid)
{
    static const ino_t first_pid_namespace = 0xeffffffc;
    return namespace_of(pid, "pid") == first_pid_namespace;
}
