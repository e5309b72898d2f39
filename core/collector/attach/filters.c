#include "core/collector/attach/filters.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "wire/filter.h"

#define CALL(name, ...) \
    { \
#name, SYS_##name, \
        { \
            __VA_ARGS__ \
        } \
    }

/* With the arguments that a filter is likely to look at. */
static const struct system_call {
    const char *name;
    int number;
    uint64_t arguments[6];
} needed[] =
    {
        CALL(mmap, 0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK),
        CALL(mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE),
        CALL(mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS),
        CALL(mmap, 0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED),
        CALL(mprotect, 0, 4096, PROT_READ | PROT_WRITE),
        CALL(madvise, 0, 4096, MADV_WIPEONFORK),
        CALL(madvise, 0, 4096, MADV_DONTFORK),
        CALL(madvise, 0, 4096, MADV_DONTDUMP),
        CALL(madvise, 0, 4096, MADV_DONTNEED),
        CALL(mremap, 0, 4096, 8192, MREMAP_MAYMOVE),
        CALL(munmap, 0),
        CALL(memfd_create, 0, MFD_CLOEXEC),
        CALL(openat, (uint64_t)AT_FDCWD, 0, O_RDONLY | O_CLOEXEC),
        CALL(read, 0),
        CALL(newfstatat, 0),
        CALL(readlinkat, 0),
        CALL(close, 0),
        CALL(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC),
        CALL(sendto, 0),
        CALL(recvmsg, 0),
        CALL(ppoll, 0),
        CALL(futex, 0, FUTEX_WAIT),
        CALL(futex, 0, FUTEX_WAKE),
        CALL(rt_sigprocmask, 0),
        CALL(getpid, 0),
        CALL(getppid, 0),
        CALL(gettid, 0),
        CALL(tgkill, 0),
},
  optional[] = {
      CALL(prctl, PR_GET_NAME),
      CALL(prctl, PR_SET_NAME),
      CALL(prctl, PR_GET_CHILD_SUBREAPER),
      CALL(mincore, 0),
      CALL(rt_sigaction, 0),
      CALL(rt_sigtimedwait, 0),
      CALL(rt_tgsigqueueinfo, 0),
      CALL(clone, 0),
      CALL(close_range, 0),
      CALL(setsid, 0),
      CALL(kill, 0),
      CALL(wait4, 0),
};

char *mp_filters_obstacle(pid_t tid, bool *is_sandboxed)
{
    g_autofree struct sock_filter *program = g_new(struct sock_filter, BPF_MAXINSNS);
    long length;
    for (uintptr_t index = 0; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program)) > 0;
         index++) {
        for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
            if (mp_filter_apply(program, (size_t)length, needed[i].number, needed[i].arguments) !=
                MP_FILTER_ALLOWS)
                return g_strdup_printf("its seccomp filter forbids %s, which the shim needs; allow that "
                                       "call, or start the program under memprof run",
                                       needed[i].name);
        for (size_t i = 0; i < G_N_ELEMENTS(optional); i++)
            *is_sandboxed |= mp_filter_apply(program, (size_t)length, optional[i].number,
                                             optional[i].arguments) == MP_FILTER_MAY_KILL;
    }
    return errno == ENOENT
               ? NULL
               : g_strdup("it has a seccomp filter that may kill it for a call of the shim's, and that only "
                          "root can read; attach as root, from outside any container");
}
